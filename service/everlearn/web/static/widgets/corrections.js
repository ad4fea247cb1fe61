// Corrections to a task's examples. They gather until saved, so that many make one version.

import { path, reload } from "../core/address.js";
import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { KINDS, count } from "../core/words.js";
import { ask } from "./dialog.js";
import { button, checkbox, field, suggesting } from "./forms.js";
import { liveEdit } from "./progress.js";
import { thumbnail } from "./thumbnail.js";

const REMOVE = Symbol("remove");

// By task, then by example id: the right target, or REMOVE. It outlives a change of page.
const unsaved = new Map();

export function corrections(model, task, signal) {
  const route = path`models/${model.name}/tasks/${task.name}/examples`;
  if (!unsaved.has(route)) unsaved.set(route, new Map());
  const changes = unsaved.get(route);
  const { target } = KINDS[model.kind];
  const saveBar = h("div.save-bar.slot");

  async function save() {
    const ids = [...changes.keys()].filter((id) => changes.get(id) === REMOVE);
    const targets = [...changes].filter(([, change]) => change !== REMOVE);
    let job;
    if (targets.length) {
      job = await call("PATCH", route, { json: { targets: Object.fromEntries(targets) } });
      for (const [id] of targets) changes.delete(id);
    }
    if (ids.length) job = await call("DELETE", route, { query: { id: ids } });
    changes.clear();
    fill(saveBar, liveEdit(job, signal));
  }

  function discard() {
    changes.clear();
    reload();
  }

  const drawSaveBar = () =>
    fill(
      saveBar,
      changes.size > 0 &&
        h(
          "div.card.heading",
          h("strong", `${count(changes.size, "change")} not saved yet`),
          h("div.actions", button("Discard", discard), button("Save changes", save, "primary")),
        ),
    );

  function footer(example) {
    const pending = h("span.pending.slot");
    const toggle = button("", () => (changes.has(example.id) ? set(null) : edit()), "small");
    function draw() {
      const change = changes.get(example.id);
      fill(pending, change && (change === REMOVE ? "To be removed" : `→ ${change}`));
      fill(toggle, change ? "Undo" : `Change ${target}`);
    }
    function set(change) {
      if (change && change !== example.target) changes.set(example.id, change);
      else changes.delete(example.id);
      draw();
      drawSaveBar();
    }
    const edit = () =>
      ask({
        title: "Correct this example",
        body: [
          thumbnail(model, example),
          example.question && h("p", example.question),
          field(
            `The right ${target}`,
            suggesting(
              { name: "target", required: true, value: example.predicted ?? example.target },
              () => task.labels,
            ),
            `Its ${target} is “${example.target}” now.`,
          ),
          checkbox({ name: "remove" }, "Remove this example instead"),
        ],
        confirm: "Done",
        act: (values) => set(values.remove ? REMOVE : values.target.trim()),
      });
    draw();
    return h("footer", pending, toggle);
  }

  drawSaveBar();
  return { saveBar, footer };
}
