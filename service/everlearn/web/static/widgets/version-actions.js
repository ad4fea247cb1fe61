// Taking a version away, and giving it a name.

import { path, reload } from "../core/address.js";
import { call, download } from "../core/api.js";
import { h } from "../core/dom.js";
import { ask } from "./dialog.js";
import { choices, field, suggesting } from "./forms.js";

const FORMATS = {
  classifier: [
    ["onnx", "ONNX", "One graph from pixels to label scores. Runs almost anywhere."],
    ["open_clip", "open_clip", "A folder that open_clip loads, for labels given as text."],
  ],
  vqa: [["transformers", "transformers", "A folder that from_pretrained loads."]],
};

export function exportVersion(model, { number }) {
  ask({
    title: `Export version ${number}`,
    body: [
      choices("Format", "format", FORMATS[model.kind]),
      h("p.muted", "The first export of a version can take a few minutes."),
    ],
    confirm: "Download",
    act: ({ format }) =>
      download(
        path`models/${model.name}/versions/${number}/export`,
        { format },
        `${model.name}-v${number}-${format}.zip`,
      ),
  });
}

export function nameVersion(model, { number }) {
  ask({
    title: `Give version ${number} an alias`,
    body: field(
      "Alias",
      suggesting({ name: "alias", required: true, placeholder: "approved" }, () =>
        Object.keys(model.aliases),
      ),
      "Programs can ask for an alias instead of a number. One that is in use moves here.",
    ),
    confirm: "Save",
    async act({ alias }) {
      await call("PUT", path`models/${model.name}/aliases/${alias}`, { json: { version: number } });
      reload();
    },
  });
}
