// Asking one version about one image or video, and showing what it said.

import { path } from "../core/address.js";
import { call, formData } from "../core/api.js";
import { h } from "../core/dom.js";
import { isVideo } from "../core/files.js";
import { percent } from "../core/words.js";
import { bar } from "./layout.js";
import { notice } from "./notices.js";

export const mediaField = (file) => (isVideo(file) ? "video" : "image");

/** Resolves to a classification or an answer. */
export async function predict(model, version, file, fields, signal) {
  const verb = model.kind === "vqa" ? "answer" : "classify";
  const body = formData({ [mediaField(file)]: file, version, ...fields });
  const { results } = await call("POST", path`models/${model.name}/${verb}`, { body, signal });
  return results[0];
}

const candidate = ({ label, task, score }) =>
  h("li", h("span", { title: task }, label), h("span.muted", percent(score)), bar(score));

export const predictionView = (result) => [
  h(
    "div",
    h("p.figure", result.label ?? result.answer),
    h("p.muted", `${percent(result.score)} sure`, result.task && ` · ${result.task}`),
  ),
  result.unknown && notice("warn", "This looks unlike anything it was taught"),
  result.top && h("ol.candidates", result.top.map(candidate)),
];
