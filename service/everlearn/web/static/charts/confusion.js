// The confusion matrix. With many labels it keeps to those that are confused most.

import { h } from "../core/dom.js";
import { count, number } from "../core/words.js";

const MOST_LABELS = 16;

function shownLabels(cells) {
  const mistakenFirst = (cell) => (cell.target === cell.predicted ? 0 : cell.count);
  const ranked = cells.toSorted((a, b) => mistakenFirst(b) - mistakenFirst(a));
  const all = [...new Set(ranked.flatMap((cell) => [cell.target, cell.predicted]))];
  return { labels: all.slice(0, MOST_LABELS).sort(), total: all.length };
}

/** `onPick` gets the cell of mistakes that the user chose. */
export function confusionMatrix(cells, onPick) {
  const { labels, total } = shownLabels(cells);
  const rows = Map.groupBy(cells, (cell) => cell.target);

  function row(target) {
    const filled = rows.get(target) ?? [];
    const examples = filled.reduce((sum, cell) => sum + cell.count, 0);
    const entry = (predicted) => {
      const cell = filled.find((cell) => cell.predicted === predicted);
      if (!cell) return h("td.absent");
      const level = cell.count / examples;
      if (predicted === target) return h("td.kept", { "--level": level ** 2 }, cell.count);
      const title = `${count(cell.count, "example")} of “${target}” taken for “${predicted}”`;
      return h(
        "td.lost",
        { "--level": Math.min(1, level * 2) },
        h(
          "button",
          { type: "button", title, "aria-label": title, onclick: () => onPick(cell) },
          cell.count,
        ),
      );
    };
    return h("tr", h("th", { scope: "row", title: target }, target), labels.map(entry));
  }

  const columns = labels.map((label) => h("th", { scope: "col", title: label }, h("span", label)));
  return [
    h(
      "div.scroller",
      h(
        "table.heat-map.confusion",
        h("thead", h("tr", h("td"), columns)),
        h("tbody", labels.map(row)),
      ),
    ),
    total > labels.length &&
      h("p.hint", `These are the ${labels.length} that are confused most, of ${number(total)}.`),
  ];
}
