// Examples as cards, with what a version said about them.

import { h } from "../core/dom.js";
import { KINDS, capital, percent } from "../core/words.js";
import { paged } from "./pager.js";
import { thumbnail } from "./thumbnail.js";

export const EXAMPLES_A_PAGE = 12;

export const exampleCard = (model, example, footer) =>
  h(
    "li",
    thumbnail(model, example),
    h(
      "div",
      example.question && h("p", example.question),
      h(
        "dl",
        h("dt", capital(KINDS[model.kind].target)),
        h("dd", example.target),
        example.predicted != null && [
          h("dt", `Model, ${percent(example.confidence)} sure`),
          h(example.credit < 1 ? "dd.down" : "dd.up", example.predicted),
        ],
      ),
    ),
    footer,
  );

/** `footer` gives what stands under an example, if anything does. */
export const exampleGrid = (model, examples, footer) =>
  h(
    "ul.examples",
    examples.map((example) => exampleCard(model, example, footer?.(example))),
  );

export const pagedExamples = (model, examples, footer) =>
  paged(examples, EXAMPLES_A_PAGE, (shown) => exampleGrid(model, shown, footer));
