// Collects an upload: one archive, or any number of folders and of images labelled on the spot.

import { formData } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { isArchive, isImage, named, stem, totalSize } from "../core/files.js";
import { bytes, count, someOf } from "../core/words.js";
import { dropzone } from "./dropzone.js";
import { button, input } from "./forms.js";

const HINTS = {
  classifier:
    "Put each label's images in a folder named after it, or add a few images and name their label here. A spreadsheet of file names and labels works too.",
  vqa: "Include the images or videos, and a spreadsheet or JSONL file with the columns image, question and answer.",
};

function batchOf(files, kind) {
  const tops = [...new Set(files.map((file) => file.name.split("/")[0]))];
  const loose = files.every((file) => isImage(file) && !file.name.includes("/"));
  const archive = files.length === 1 && isArchive(files[0]);
  const label =
    loose &&
    kind === "classifier" &&
    input({
      required: true,
      pattern: "[^\\/\\\\]+",
      title: "A label without slashes",
      placeholder: "What do these show?",
      "aria-label": "Label of these images",
    });
  const name = archive ? stem(tops[0]) : tops.length === 1 && !loose ? tops[0] : "";
  return { files, tops, archive, label, name };
}

/** `onChange` is called whenever the files change. */
export function datasetPicker(kind, onChange) {
  let batches = [];
  let changes = 0;
  const list = h("ul.batches.slot");

  function set(changed) {
    batches = changed;
    changes += 1;
    fill(list, batches.map(row));
    onChange?.();
  }

  const row = (batch) =>
    h(
      "li",
      h(
        "div",
        h("strong", someOf(batch.tops, 3)),
        h("p.hint", `${count(batch.files.length, "file")} · ${bytes(totalSize(batch.files))}`),
      ),
      batch.label,
      button("Remove", () => set(batches.filter((other) => other !== batch)), "small"),
    );

  function add(files) {
    const batch = batchOf(files, kind);
    set(batch.archive ? [batch] : [...batches.filter((other) => !other.archive), batch]);
    if (batch.label) batch.label.focus();
  }

  // The number keeps two batches' IMG_0001.jpg apart.
  const labelled = ({ files, label }, index) =>
    label
      ? files.map((file) => named(file, `${label.value.trim()}/${index + 1}-${file.name}`))
      : files;

  const zone = dropzone({
    content: [h("strong", "Drop a folder or an archive here"), h("p.hint", HINTS[kind])],
    pickers: [
      ["Choose a folder", { webkitdirectory: true }],
      ["Choose files", { multiple: true }],
    ],
    onFiles: add,
  });

  return {
    element: h("div.stack", zone, list),
    suggestedName: () => (batches.length === 1 ? batches[0].name : ""),
    size: () => totalSize(batches.flatMap((batch) => batch.files)),
    /** Differs whenever `body` would. */
    state: () => [changes, batches.map(({ label }) => label.value)],
    body() {
      if (!batches.length) throw new Error("Add a folder, an archive or some images first.");
      return batches[0].archive
        ? batches[0].files[0]
        : formData({ file: batches.flatMap(labelled) });
    },
  };
}
