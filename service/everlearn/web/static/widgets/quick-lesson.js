// Teaching the one example that is being tried.

import { go, path, to } from "../core/address.js";
import { call, formData } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { named } from "../core/files.js";
import { KINDS } from "../core/words.js";
import { field, form, select, submit, suggesting } from "./forms.js";
import { card } from "./layout.js";
import { liveEdit } from "./progress.js";
import { mediaField } from "./prediction.js";

/** As a manifest, since a label may be text that no folder can be called. */
function lesson(model, file, question, target) {
  const row = { [mediaField(file)]: file.name, question, [KINDS[model.kind].target]: target };
  return formData({ file: [named(JSON.stringify(row), "train.jsonl"), file] });
}

/** `likely` is the task that the example seems to belong to. */
export function quickLesson({ model, tasks, likely, file, question, signal }) {
  const { target } = KINDS[model.kind];
  const byName = new Map(tasks.map((task) => [task.name, task]));
  const task = select(
    { name: "name" },
    tasks.map(({ name }) => [name, name]),
    likely,
  );

  async function teach(values) {
    const job = await call("POST", path`models/${model.name}/tasks`, {
      query: { name: values.name, mode: "append" },
      body: lesson(model, file, question, values.target.trim()),
    });
    fill(
      element,
      liveEdit(job, signal, () => go(to.model(model, "try"))),
    );
  }

  const known = () => byName.get(task.value).labels;
  const element = h(
    "div",
    card(
      "Not right?",
      `Give the right ${target}, and the model learns from this example.`,
      form(
        teach,
        h(
          "div.columns",
          field(`The right ${target}`, suggesting({ name: "target", required: true }, known)),
          field("In task", task),
        ),
        h("div.actions", submit("Correct it")),
      ),
    ),
  );
  return element;
}
