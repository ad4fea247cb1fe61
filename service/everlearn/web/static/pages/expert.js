import { path } from "../core/address.js";
import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { stem } from "../core/files.js";
import { bytes } from "../core/words.js";
import { dropzone } from "../widgets/dropzone.js";
import { checkbox, field, form, input, lines, submit } from "../widgets/forms.js";
import { disclosure, heading } from "../widgets/layout.js";
import { openJob, upload } from "../widgets/progress.js";
import { stagingField, taskFields } from "../widgets/task-fields.js";

const FORMS = {
  classifier: "An expert downloaded from another everlearn site, or a GeoStack checkpoint.",
  vqa: "An expert downloaded from another everlearn site, a zipped model folder or a LoRA adapter.",
};

const optionsFor = (kind) =>
  kind === "classifier"
    ? field(
        "Labels",
        h("textarea", { name: "labels", rows: 4 }),
        "One a line, if the file does not name them.",
      )
    : [
        field(
          "Strength",
          input({ name: "strength", type: "number", min: 0, max: 1, step: "any" }),
          "From 0, the most careful merge, to 1, the expert's own weights.",
        ),
        checkbox(
          { name: "drop_image_tower", value: "true" },
          "Ignore its changes to the image tower",
        ),
      ];

export async function expertPage({ model, signal }) {
  const head = await get(path`models/${model.name}/versions/${model.head}`);
  const task = taskFields(head.tasks);
  const title = h("strong", "Drop the expert's file here");
  const progress = h("div.slot");
  let body = null;

  function choose([file]) {
    body = file;
    fill(title, `${file.name} · ${bytes(file.size)}`);
    task.suggest(stem(file.name));
  }

  async function send(values) {
    if (!body) throw new Error("Choose the expert's file first.");
    const query = { ...values, labels: lines(values.labels) };
    openJob(
      await upload(progress, "Uploading", path`models/${model.name}/experts`, { query, body }),
      signal,
    );
  }

  return [
    heading(
      "h2",
      "Upload an expert",
      "Weights for one task, trained elsewhere on the same backbone.",
    ),
    h(
      "section.card",
      form(
        send,
        dropzone({
          content: [title, h("p.hint", FORMS[model.kind])],
          pickers: [["Choose a file", {}]],
          onFiles: choose,
        }),
        task.elements,
        disclosure("More options", stagingField(), optionsFor(model.kind)),
        progress,
        h("div.actions", submit("Add the expert")),
      ),
    ),
  ];
}
