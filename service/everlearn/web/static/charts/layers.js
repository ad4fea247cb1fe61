// SCoT's latest consolidation, layer by layer.

import { h, svg } from "../core/dom.js";
import { legend, plot } from "./plot.js";

/** The smallest round number that is no less than any of the sizes, up to 1. */
const ceiling = (values) =>
  [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((top) =>
    values.every((value) => Math.abs(value) <= top),
  ) ?? 1;

function bars(layers, measure, label, ticks) {
  // One path for each colour, however many layers there are.
  const draw = (x, y, { step }) =>
    [false, true].map((projected) =>
      svg(projected ? "path.bars.conflict" : "path.bars", {
        "stroke-width": Math.min(18, step > 4 ? step * 0.7 : step),
        d: layers
          .map((layer, index) =>
            layer.projected === projected ? `M${x(index)} ${y(0)}V${y(layer[measure])}` : "",
          )
          .join(""),
      }),
    );
  function describe(index) {
    const { name, cosine, alpha, projected } = layers[index];
    return `${name}: cosine ${cosine.toFixed(3)}, α ${alpha.toFixed(3)}${projected ? ", projected" : ""}`;
  }
  return plot({
    label,
    slots: layers.length,
    ticks,
    ends: ["First layer", "Last layer"],
    draw,
    describe,
  });
}

export function layerCharts(layers) {
  const cosine = ceiling(layers.map((layer) => layer.cosine));
  const alpha = ceiling(layers.map((layer) => layer.alpha));
  return [
    h(
      "div.columns",
      h(
        "div",
        h("h4", "Cosine by layer"),
        bars(layers, "cosine", "How far the new task agrees with what was known.", [
          -cosine,
          0,
          cosine,
        ]),
      ),
      h(
        "div",
        h("h4", "α by layer"),
        bars(layers, "alpha", "How much of the new task each layer took in.", [
          0,
          alpha / 2,
          alpha,
        ]),
      ),
    ),
    legend(["merged", "Merged as it was"], ["lost", "In conflict, so projected first"]),
  ];
}
