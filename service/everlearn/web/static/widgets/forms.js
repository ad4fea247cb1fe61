// Controls that show when they are busy, and forms that show why they failed.

import { fill, h } from "../core/dom.js";
import { notice } from "./notices.js";

// `disabled` would take the keyboard's focus away.
async function whileBusy(control, work) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await work();
  } finally {
    control.ariaBusy = null;
  }
}

export const button = (text, work, style = "") =>
  h(
    `button.button${style && `.${style}`}`,
    { type: "button", onclick: (event) => whileBusy(event.currentTarget, work) },
    text,
  );

export const link = (text, href, style = "") =>
  h(`a.button${style && `.${style}`}`, { href }, text);

export const submit = (text, style = "primary") =>
  h(`button.button.${style}`, { type: "submit" }, text);

export const failure = (error) =>
  error.name !== "AbortError" && notice("bad", "That did not work", h("p", error.message));

/** `send` gets the fields' values by name. What it throws is shown above the last child. */
export function form(send, ...children) {
  const problem = h("div.slot");
  async function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    const values = Object.fromEntries(new FormData(event.target));
    await whileBusy(event.target.querySelector("[type=submit]"), () => send(values)).catch(
      (error) => fill(problem, failure(error)),
    );
  }
  return h("form.stack", { onsubmit }, children.toSpliced(-1, 0, problem));
}

let ids = 0;
export const freshId = () => `id-${++ids}`;

/** `content` is a control, or an element that holds one. */
export function field(name, content, hint) {
  const control = content.querySelector("input") ?? content;
  const note = hint && h("p.hint", { id: freshId() }, hint);
  control.id = freshId();
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, name), content, note);
}

export const input = (attributes) => h("input", { autocomplete: "off", ...attributes });

export const option = (value, text, selected) => h("option", { value, selected }, text);

/** Each option is [value, text]. */
export const select = (attributes, options, chosen) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => option(value, text, value === chosen)),
  );

export const checkbox = (attributes, text) =>
  h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", text));

/** Each choice is [value, title, description]; the first is chosen. */
export const choices = (legend, name, items) =>
  h(
    "fieldset.choices",
    h("legend", legend),
    items.map(([value, title, text], index) =>
      h(
        "label",
        h("input", { type: "radio", name, value, checked: index === 0 }),
        h("span", h("strong", title), h("span.hint", text)),
      ),
    ),
  );

const SUGGESTIONS = 20;

/** A text box that suggests the few of `known()` that match, however many there are. */
export function suggesting(attributes, known) {
  const list = h("datalist", { id: freshId() });
  function suggest({ target }) {
    const typed = target.value.toLowerCase();
    const matches = known().filter((text) => text.toLowerCase().includes(typed));
    fill(
      list,
      matches.slice(0, SUGGESTIONS).map((text) => option(text)),
    );
  }
  return h(
    "div",
    input({ ...attributes, list: list.id, onfocus: suggest, oninput: suggest }),
    list,
  );
}

/** Text with one entry a line, so that an entry may hold commas. */
export const lines = (text = "") =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
