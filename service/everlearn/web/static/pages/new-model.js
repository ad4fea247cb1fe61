import { go, to } from "../core/address.js";
import { call, get, getAll } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { choices, field, form, input, select, submit, suggesting } from "../widgets/forms.js";
import { disclosure, heading } from "../widgets/layout.js";

const PURPOSES = [
  ["classifier", "Sort images", "Gives each image a label, such as a kind of defect or a species."],
  ["vqa", "Answer questions", "Answers questions about an image or a video in a few words."],
];

const FRAMINGS = [
  ["", "Keep the whole frame, stretched to a square"],
  ["pad", "Keep the whole frame, with borders"],
  ["crop", "Crop to the centre"],
];

async function create({ name, kind, backbone, method, resize, size }) {
  const settings = { resize: resize || undefined, image_size: size ? Number(size) : undefined };
  const json = { name, kind, backbone: backbone.trim() || undefined, method, settings };
  go(to.model(await call("POST", "models", { json }), "teach"));
}

export async function newModelPage() {
  const [backbones, methods] = await Promise.all([getAll("backbones"), get("methods")]);
  const kinds = choices("What should it do?", "kind", PURPOSES);
  const byKind = h("div.stack");

  function showKind(kind) {
    const tested = backbones.filter((backbone) => backbone.kind === kind);
    const placeholder = tested.find((backbone) => backbone.default)?.name;
    fill(
      byKind,
      field(
        "Backbone",
        suggesting({ name: "backbone", placeholder }, () => tested.map(({ name }) => name)),
        "The pretrained model to start from: a Hugging Face name, or a folder on the server.",
      ),
      field(
        "Method",
        select(
          { name: "method" },
          methods[kind].map((method) => [method, method]),
        ),
      ),
    );
  }
  kinds.addEventListener("change", ({ target }) => showKind(target.value));
  showKind("classifier");

  return h(
    "section.card.narrow",
    heading("h1", "Create a model"),
    form(
      create,
      field(
        "Name",
        input({
          name: "name",
          required: true,
          pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
          title: "Letters, digits, dots, dashes and underscores",
          placeholder: "inspection",
        }),
        "Letters, digits and dashes, with no spaces.",
      ),
      kinds,
      disclosure(
        "More options",
        byKind,
        field("Framing", select({ name: "resize" }, FRAMINGS)),
        field(
          "Image size",
          input({ name: "size", type: "number", min: 16, placeholder: "The backbone's own" }),
          "In pixels. Framing and size cannot be changed later.",
        ),
      ),
      h(
        "div.actions",
        submit("Create model"),
        h("span.hint", "A backbone is downloaded on first use, which can take minutes."),
      ),
    ),
  );
}
