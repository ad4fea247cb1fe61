// What was found in an upload, before or after learning from it.

import { h } from "../core/dom.js";
import { KINDS, capital, count, duration, number, someOf } from "../core/words.js";
import { bar, disclosure, figures, heading, table } from "./layout.js";
import { notice } from "./notices.js";
import { paged, searchable } from "./pager.js";
import { thumbnail } from "./thumbnail.js";

function labelCounts(labels, target) {
  const most = labels.reduce((most, label) => Math.max(most, label.train + label.test), 1);
  return searchable(labels, 10, (rows) =>
    table(
      rows,
      labels[0].task != null && ["Task", (row) => row.task],
      [capital(target), (row) => row.label],
      ["Share", (row) => bar((row.train + row.test) / most), "wide-only third"],
      ["To learn", (row) => number(row.train), "number"],
      ["Held out", (row) => number(row.test), "number"],
    ),
  );
}

const samples = (model, shown) =>
  h(
    "ul.samples",
    shown.map((sample) =>
      h(
        "li",
        thumbnail(model, sample),
        sample.question && h("span.hint", sample.question),
        h("span", sample.target),
      ),
    ),
  );

const finding = ({ message, sources }) =>
  notice("warn", message, sources.length > 0 && h("p.hint", someOf(sources, 4)));

const skippedFiles = (rows) =>
  table(rows, ["File or row", (row) => row.source], ["Why", (row) => row.reason]);

export function dataReport(model, { data, cost }) {
  const { target } = KINDS[model.kind];
  return h(
    "section.card",
    heading("h3", "Data report", cost && `Learning this should take ${duration(cost.seconds)}.`),
    figures(
      ["To learn from", number(data.train)],
      ["Held out", number(data.test), "For scoring"],
      [`${capital(target)}s`, number(data.labels.length)],
      ["Skipped", number(data.skipped.length)],
    ),
    data.findings.length > 0 &&
      paged(data.findings, 4, (shown) => h("div.stack", shown.map(finding))),
    data.skipped.length > 0 &&
      disclosure(
        `Why ${count(data.skipped.length, "item")} could not be used`,
        paged(data.skipped, 10, skippedFiles),
      ),
    data.samples.length > 0 && [h("h4", "What the model sees"), samples(model, data.samples)],
    data.labels.length > 0 && labelCounts(data.labels, target),
  );
}
