// Ways of telling the user something.

import { fill, h } from "../core/dom.js";

const TOAST_MILLISECONDS = 7000;
let toastTimer;

/** Tones here and in `badge`: good, warn, bad, plain. */
export const notice = (tone, title, ...body) =>
  h(`div.notice.${tone}`, { role: tone === "bad" && "alert" }, h("strong", title), body);

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const empty = (title, text, ...actions) =>
  h("div.empty", h("h3", title), h("p", text), actions.length > 0 && h("div.actions", actions));

export const bullets = (lines) =>
  h(
    "ul.bullets",
    lines.map((line) => h("li", line)),
  );

export function toast(text, tone = "plain") {
  const region = document.getElementById("toast");
  fill(region, h(`p.${tone}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(region), TOAST_MILLISECONDS);
}
