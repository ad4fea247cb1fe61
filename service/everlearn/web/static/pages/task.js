// One task in one version: its mistakes, its labels and its examples.

import { confusionMatrix } from "../charts/confusion.js";
import { path, to } from "../core/address.js";
import { ApiError, get, getAll } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { scoresOf } from "../core/lineage.js";
import { KINDS, capital, count, number, score } from "../core/words.js";
import { corrections } from "../widgets/corrections.js";
import { EXAMPLES_A_PAGE, exampleGrid, pagedExamples } from "../widgets/examples.js";
import { button, link } from "../widgets/forms.js";
import { card, figures, heading, table, tabs } from "../widgets/layout.js";
import { empty, notice } from "../widgets/notices.js";
import { pagedRoute, searchable } from "../widgets/pager.js";
import { SECOND_SCORE, scoreBar } from "../widgets/scores.js";
import { downloadExpert, forgetTask, renameLabel } from "../widgets/task-actions.js";

const detailsOf = ({ model, version, task }) =>
  get(path`models/${model.name}/versions/${version.number}/tasks/${task.name}`);

async function mistakesView(visit) {
  const { model, task, editor } = visit;
  if (!task.test) {
    return empty(
      "Nothing to score this task on",
      "It has no held-out examples. With five or more images of a label, some are held out.",
    );
  }
  const { mistakes, confusion } = await detailsOf(visit);
  const list = h("section.card");

  function show(cell) {
    const matches = ({ target, predicted }) =>
      target === cell.target && predicted === cell.predicted;
    const shown = cell ? mistakes.filter(matches) : mistakes;
    const hint = cell
      ? `${number(shown.length)} of these ${number(cell.count)} are among the worst mistakes.`
      : "Where the model was surest and wrong. Sometimes it is the example that is wrong.";
    fill(
      list,
      heading(
        "h3",
        cell ? `“${cell.target}” taken for “${cell.predicted}”` : "Worst mistakes",
        shown.length !== cell?.count && hint,
        cell && button("Show all", () => show(), "small"),
      ),
      pagedExamples(model, shown, editor?.footer),
    );
    if (cell) list.scrollIntoView({ block: "nearest" });
  }

  show();
  return [
    mistakes.length ? list : empty("No mistakes", "It got every held-out example right."),
    card(
      "Confusion matrix",
      "Rows are the truth, and columns what the model said. Choose an orange cell to see its examples.",
      confusionMatrix(confusion, show),
    ),
  ];
}

async function labelsView(visit) {
  const { model, task, editor, here } = visit;
  const scored = new Map((await detailsOf(visit)).labels.map((row) => [row.label, row]));
  const rows = [...new Set([...scored.keys(), ...task.labels])]
    .map((label) => scored.get(label) ?? { label, examples: 0 })
    .sort((a, b) => (a.score ?? Infinity) - (b.score ?? Infinity));
  const rename = ({ label }) => button("Rename", () => renameLabel(model, task, label), "small");
  const draw = (shown) =>
    table(
      shown,
      ["Name", ({ label }) => h("a", { href: here({ view: "examples", label }) }, label)],
      [
        "Score",
        (row) => scoreBar(row.score, row.examples > 0 && [row.low / 100, row.high / 100]),
        "third",
      ],
      [
        "95% interval",
        (row) => row.examples > 0 && `${score(row.low)} to ${score(row.high)}`,
        "number wide-only",
      ],
      ["Held out", (row) => number(row.examples), "number wide-only"],
      editor && ["Edit", rename, "number"],
    );
  return card(
    "Weakest first",
    "More examples help most where the score is low.",
    searchable(rows, 20, draw),
  );
}

async function examplesView({ model, version, task, editor, here, query }) {
  const { label, split } = query;
  const splits = [["All"], ["To learn from", "train"], ["Held out", "test"]].map(
    ([name, value]) => [name, here({ view: "examples", label, split: value }), value === split],
  );
  return h(
    "section.card",
    heading(
      "h3",
      label ? `Examples of “${label}”` : "All examples",
      null,
      tabs("segments", "Split", splits),
    ),
    await pagedRoute(
      path`models/${model.name}/tasks/${task.name}/examples`,
      { version: version.number, label, split, limit: 2 * EXAMPLES_A_PAGE },
      (examples) =>
        examples.length
          ? exampleGrid(model, examples, editor?.footer)
          : h("p.muted", "There are none."),
    ),
  );
}

function summary(model, version, task) {
  const scores = scoresOf(version, task.name) ?? {};
  const [secondName, second] = SECOND_SCORE[model.kind];
  return figures(
    ["Score", score(scores.score)],
    [secondName, score(scores[second])],
    scores.novel_composition != null && ["New combinations", score(scores.novel_composition)],
    ["Learned from", number(task.train)],
    ["Held out", number(task.test)],
  );
}

export async function taskPage({ model, item, query, signal }) {
  const version = await get(path`models/${model.name}/versions/${query.version ?? model.head}`);
  const tasks = await getAll(path`models/${model.name}/tasks`, { version: version.number });
  const task = tasks.find(({ name }) => name === item);
  if (!task)
    throw new ApiError(404, { message: `Version ${version.number} has no task “${item}”.` });

  const editor = version.number === model.head ? corrections(model, task, signal) : null;
  const here = (more) => to.task(model, item, { version: query.version, ...more });
  const views = [
    ["mistakes", "Mistakes", mistakesView],
    ["labels", `${capital(KINDS[model.kind].target)}s`, labelsView],
    ["examples", "Examples", examplesView],
  ];
  const [current, , draw] = views.find(([view]) => view === query.view) ?? views[0];
  return [
    heading(
      "h2",
      item,
      `${count(task.lessons, "lesson")}${task.uploaded_expert ? ", with an uploaded expert" : ""}`,
      editor && button("Forget", () => forgetTask(model, task)),
      !version.pruned &&
        button("Download expert", () => downloadExpert(model, task, version.number)),
      editor &&
        link("Add or replace examples", to.model(model, "teach", { task: item }), "primary"),
    ),
    !editor &&
      notice(
        "plain",
        `As it is in version ${version.number}`,
        h("p", "Only the serving version can be edited."),
      ),
    h("section.card", summary(model, version, task)),
    tabs(
      "segments",
      "Task",
      views.map(([view, name]) => [name, here({ view }), view === current]),
    ),
    await draw({ model, version, task, editor, here, query }),
    editor?.saveBar,
  ];
}
