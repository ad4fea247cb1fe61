// A version's scores, beside its parent's.

import { to } from "../core/address.js";
import { h } from "../core/dom.js";
import { scoresOf } from "../core/lineage.js";
import { number, score } from "../core/words.js";
import { bar, figures, table } from "./layout.js";
import { paged } from "./pager.js";

export function difference(before, after) {
  if (before == null || after == null) return h("span.muted", "–");
  const size = score(Math.abs(after - before));
  if (size === score(0)) return h("span.muted", size);
  return after > before ? h("span.up", `+${size}`) : h("span.down", `−${size}`);
}

export const scoreBar = (value, range) =>
  h("span.scored", h("strong", score(value)), bar(value / 100, range));

export const headline = ({ tasks, metrics }) =>
  figures(
    ["Average score", score(metrics.average), "Out of 100, on held-out examples"],
    ["Forgetting", score(metrics.forgetting), "Points that earlier tasks have lost"],
    ["Backward transfer", score(metrics.backward_transfer), "Their change since being taught"],
    ["Tasks", number(tasks.length)],
  );

/** The score that stands beside a task's own, for each kind: [name, field]. */
export const SECOND_SCORE = {
  classifier: ["Among all labels", "score_all_labels"],
  vqa: ["Without the image", "blind_baseline"],
};

export function scoreTable(model, version, parent) {
  const [secondName, second] = SECOND_SCORE[model.kind];
  const now = (task) => scoresOf(version, task) ?? {};
  const query = { version: version.number === model.head ? null : version.number };
  const change = (task) =>
    difference(now(task).before ?? scoresOf(parent, task)?.score, now(task).score);
  return paged(version.tasks, 20, (tasks) =>
    table(
      tasks,
      ["Task", (task) => h("a", { href: to.task(model, task, query) }, task)],
      ["Score", (task) => scoreBar(now(task).score), "third"],
      [`Since v${parent.number}`, change, "number"],
      [secondName, (task) => score(now(task)[second]), "number wide-only"],
      ["Held out", (task) => number(now(task).examples ?? 0), "number wide-only"],
    ),
  );
}
