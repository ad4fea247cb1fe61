// Edits of a whole task.

import { go, path, to } from "../core/address.js";
import { call, download } from "../core/api.js";
import { h } from "../core/dom.js";
import { KINDS, count, duration, someOf } from "../core/words.js";
import { ask } from "./dialog.js";
import { field, suggesting } from "./forms.js";

const routeOf = (model, task) => path`models/${model.name}/tasks/${task.name}`;

export function renameLabel(model, task, label) {
  const { target } = KINDS[model.kind];
  ask({
    title: `Rename “${label}”`,
    body: field(
      "New name",
      suggesting({ name: "name", required: true, value: label }, () => task.labels),
      `Give it the name of another ${target} to merge the two.`,
    ),
    confirm: "Rename",
    async act({ name }) {
      const json = { labels: { [label]: name.trim() } };
      go(to.job(await call("PATCH", routeOf(model, task), { json })));
    },
  });
}

export async function forgetTask(model, task) {
  const preview = await call("DELETE", routeOf(model, task), { query: { dry_run: true } });
  if (preview.error) throw new Error(preview.error.message);
  const { tasks, examples, seconds } = preview.report.cost;
  const relearning = tasks.length
    ? `It has to learn ${someOf([...new Set(tasks)], 5)} again, from ${count(examples, "example")}.`
    : "Nothing has to be learned again.";
  ask({
    title: `Forget “${task.name}”?`,
    body: [
      h("p", "The new version will be as if this task had never been taught."),
      h("p", `${relearning} That should take ${duration(seconds)}.`),
      h("p.muted", "Earlier versions keep the task and its examples, so you can roll back."),
    ],
    confirm: "Forget the task",
    danger: true,
    act: async () => go(to.job(await call("DELETE", routeOf(model, task)))),
  });
}

export const downloadExpert = (model, task, version) =>
  download(
    path`models/${model.name}/experts/${task.name}`,
    { version },
    `${model.name}-v${version}-${task.name}.safetensors`,
  );
