import { go, path, reload, to } from "../core/address.js";
import { call, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/words.js";
import { ask } from "../widgets/dialog.js";
import { button, checkbox, field, form, input, select, submit } from "../widgets/forms.js";
import { card, table } from "../widgets/layout.js";
import { toast } from "../widgets/notices.js";
import { paged } from "../widgets/pager.js";

function learningForm(model, methods) {
  const classifier = model.kind === "classifier";
  async function save({ enabled, drop, stealing, method }) {
    const scope = classifier ? (stealing ? "all" : "task") : model.gate.scope;
    const gate = { enabled: Boolean(enabled), max_drop: Number(drop), scope };
    await call("PATCH", path`models/${model.name}`, { json: { gate, method } });
    toast("Saved. It applies from the next version on.");
  }
  return form(
    save,
    checkbox({ name: "enabled", checked: model.gate.enabled }, "Hold back a version that forgets"),
    classifier &&
      checkbox(
        { name: "stealing", checked: model.gate.scope === "all" },
        "Also when a new task's labels take over an old task's images",
      ),
    h(
      "div.columns",
      field(
        "Points that a task may lose",
        input({
          name: "drop",
          type: "number",
          required: true,
          min: 0,
          max: 100,
          step: "any",
          value: model.gate.max_drop,
        }),
      ),
      field(
        "Method",
        select(
          { name: "method" },
          methods.map((name) => [name, name]),
          model.method,
        ),
      ),
    ),
    h("div.actions", submit("Save")),
  );
}

function aliases(model) {
  const entries = Object.entries(model.aliases);
  if (!entries.length) return h("p.muted", "None yet. Add one from a version's page.");
  async function remove(name) {
    await call("DELETE", path`models/${model.name}/aliases/${name}`);
    reload();
  }
  return paged(entries, 20, (rows) =>
    table(
      rows,
      ["Alias", ([name]) => name],
      ["Version", ([, number]) => h("a", { href: to.version(model, number) }, `v${number}`)],
      ["Edit", ([name]) => button("Remove", () => remove(name), "small"), "number"],
    ),
  );
}

function deleteModel(model) {
  ask({
    title: `Delete ${model.name}?`,
    body: [
      h("p", "Every version goes with it. This cannot be undone."),
      field("Type its name to confirm", input({ name: "name", required: true })),
    ],
    confirm: "Delete for good",
    danger: true,
    async act({ name }) {
      if (name !== model.name) throw new Error(`That is not its name, which is ${model.name}.`);
      await call("DELETE", path`models/${model.name}`);
      go("#/");
    },
  });
}

export async function settingsPage({ model }) {
  const [methods, disk] = await Promise.all([get("methods"), get(path`models/${model.name}/disk`)]);
  return [
    h("h2.unseen", "Settings"),
    card(
      "Learning",
      "A gate checks each new version against the earlier ones before it is served.",
      learningForm(model, methods[model.kind]),
    ),
    card(
      "Aliases",
      "Names that programs can ask for instead of a version's number.",
      aliases(model),
    ),
    card(
      "Storage",
      `This model's versions and examples take ${bytes(disk.bytes)}.`,
      h(
        "div.actions",
        button("Delete this model", () => deleteModel(model), "danger"),
      ),
    ),
  ];
}
