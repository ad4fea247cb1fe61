// Axes for a chart that is drawn at its real width, so that its text keeps its size on a phone.

import { fill, h, svg } from "../core/dom.js";

const HEIGHT = 190;
const [TOP, RIGHT, BOTTOM, LEFT] = [10, 10, 26, 44];

/**
 * `slots` items stand side by side over a scale from the first of `ticks` to the last.
 * Under them stand their `names`, or else the two `ends`.
 * `draw` gets x(index), y(value) and the frame; `describe(index)` captions the item pointed at.
 */
export function plot({ label, slots, ticks, names, ends, draw, describe }) {
  const holder = h("div.plot");
  const caption = h("figcaption.hint", { "aria-live": "polite" }, label);
  const [low, high] = [ticks[0], ticks.at(-1)];
  let pointed = slots;

  function render(width) {
    const frame = { left: LEFT, right: width - RIGHT, step: (width - LEFT - RIGHT) / slots };
    const x = (index) => LEFT + (index + 0.5) * frame.step;
    const y = (value) => TOP + ((high - value) / (high - low)) * (HEIGHT - TOP - BOTTOM);
    const cursor = svg("line.cursor", { y1: TOP, y2: y(low), visibility: "hidden" });
    function point(index) {
      pointed = Math.max(0, Math.min(slots - 1, index));
      cursor.setAttribute("transform", `translate(${x(pointed)})`);
      cursor.removeAttribute("visibility");
      fill(caption, describe(pointed));
    }
    function onkeydown({ key }) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) point(pointed + step);
    }
    const onpointermove = ({ offsetX }) => point(Math.floor((offsetX - LEFT) / frame.step));
    return svg(
      "svg",
      {
        width,
        height: HEIGHT,
        role: "img",
        "aria-label": label,
        tabindex: 0,
        onkeydown,
        onpointermove,
      },
      ticks.map((tick) => [
        svg("line.grid", { x1: LEFT, x2: frame.right, y1: y(tick), y2: y(tick) }),
        svg("text.end", { x: LEFT - 8, y: y(tick) + 4 }, tick),
      ]),
      names
        ? names.map((name, index) => svg("text.middle", { x: x(index), y: HEIGHT - 6 }, name))
        : [
            svg("text", { x: LEFT, y: HEIGHT - 6 }, ends[0]),
            svg("text.end", { x: frame.right, y: HEIGHT - 6 }, ends[1]),
          ],
      draw(x, y, frame),
      cursor,
    );
  }

  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width) fill(holder, render(contentRect.width));
  }).observe(holder);
  return h("figure", { "--height": `${HEIGHT}px` }, holder, caption);
}

/** Each entry is [a swatch's class, what it means]. */
export const legend = (...entries) =>
  h(
    "ul.legend",
    entries.map(([style, text]) => h("li", h(`span.swatch.${style}`), text)),
  );
