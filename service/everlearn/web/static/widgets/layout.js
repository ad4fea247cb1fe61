// The pieces that pages are laid out with.

import { h } from "../core/dom.js";

export const heading = (tag, title, hint, ...actions) =>
  h(
    "div.heading",
    h("div", h(tag, title), hint && h("p.muted", hint)),
    actions.some(Boolean) && h("div.actions", actions),
  );

export const card = (title, hint, ...body) => h("section.card", heading("h3", title, hint), body);

export const disclosure = (summary, ...body) =>
  h("details", h("summary", summary), h("div.stack", body));

/** Each figure is [name, value, what it means]. */
export const figures = (...items) =>
  h(
    "dl.figures",
    items
      .filter(Boolean)
      .map(([name, value, hint]) =>
        h("div", h("dt", name), h("dd.figure", value), hint && h("dd.hint", hint)),
      ),
  );

/** Each tab is [name, address, whether it is the current one]. */
export const tabs = (style, label, items) =>
  h(
    `nav.${style}`,
    { "aria-label": label },
    items.map(([name, href, current]) => h("a", { href, "aria-current": current && "page" }, name)),
  );

/** Each column is [heading, the cell for a row, a class for both]. */
export function table(rows, ...columns) {
  const shown = columns.filter(Boolean);
  const cells = (row) => shown.map(([, cell, style]) => h("td", { class: style }, cell(row)));
  const headings = shown.map(([name, , style]) => h("th", { scope: "col", class: style }, name));
  return h(
    "table.list",
    h("thead", h("tr", headings)),
    h(
      "tbody",
      rows.map((row) => h("tr", cells(row))),
    ),
  );
}

/** A bar that fills `fraction` of its track, with an optional [low, high] range marked on it. */
export const bar = (fraction, range) =>
  h(
    "span.bar",
    { "--fraction": fraction ?? 0, "aria-hidden": "true" },
    range && h("span.range", { "--low": range[0], "--high": range[1] }),
  );
