import { path, to } from "../core/address.js";
import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { can } from "../core/site.js";
import { KINDS, count, score, someOf } from "../core/words.js";
import { link } from "../widgets/forms.js";
import { heading } from "../widgets/layout.js";
import { badge, empty } from "../widgets/notices.js";
import { pagedRoute } from "../widgets/pager.js";

const STEPS = [
  ["Teach", "Drop in a folder of labelled images, or questions with their answers."],
  ["Check", "Try it on new images, look through its mistakes and correct them."],
  ["Keep going", "Add tasks whenever you like. Each change is a version that you can return to."],
];

function welcome() {
  if (!can("admin")) return empty("No models yet", "Ask someone with an admin key to create one.");
  return h(
    "section.welcome",
    h("h1", "Teach a model new things, and keep what it knows"),
    h("p.muted", "There are no models here yet. A handful of images is enough to start."),
    link("Create a model", "#/new", "primary"),
    h(
      "ol",
      STEPS.map(([title, text]) => h("li.card", h("strong", title), h("p.muted", text))),
    ),
  );
}

function knowledge({ tasks, metrics }) {
  if (!tasks.length) return h("p.muted", "Nothing taught yet");
  return [
    h(
      "p",
      h("span.figure", score(metrics.average)),
      h("span.muted", ` on ${count(tasks.length, "task")}`),
    ),
    h("p.hint", someOf(tasks, 3)),
  ];
}

function modelCard(model) {
  const summary = h("div.knowledge");
  if (can("teach")) {
    get(path`models/${model.name}/versions/${model.head}`).then((head) =>
      fill(summary, knowledge(head)),
    );
  }
  return h(
    "a.card",
    { href: to.model(model) },
    h(
      "div",
      h("div.title", h("strong.name", model.name), badge("plain", `v${model.head}`)),
      h("p.hint", KINDS[model.kind].name),
    ),
    summary,
  );
}

export const modelsPage = () =>
  pagedRoute("models", { limit: 24 }, (models) =>
    models.length
      ? h(
          "div.stack.roomy",
          heading("h1", "Models", null, can("admin") && link("Create a model", "#/new", "primary")),
          h("div.models", models.map(modelCard)),
        )
      : welcome(),
  );
