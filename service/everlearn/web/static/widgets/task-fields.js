// The fields that say where an upload goes: the task's name, and what to do if it is taken.

import { fill, h } from "../core/dom.js";
import { checkbox, choices, field, suggesting } from "./forms.js";

const MODES = [
  ["append", "Add to it", "Keep what the task has, and learn from this too."],
  ["replace", "Replace it", "Drop what the task has, and start it over from this."],
];

export function taskFields(taken, initial) {
  const box = suggesting(
    { name: "name", required: true, maxlength: 200, value: initial, placeholder: "steel-defects" },
    () => taken,
  );
  const name = box.querySelector("input");
  let suggested = "";
  const modes = choices("This task exists already", "mode", MODES);
  const slot = h("div.slot");
  const update = () => fill(slot, taken.includes(name.value) && modes);
  name.addEventListener("input", update);
  update();
  return {
    elements: [field("Task name", box, "A task can be added to or forgotten later."), slot],
    /** Never over a name that the user chose. */
    suggest(text) {
      if (name.value === suggested || !name.value) name.value = suggested = text;
      update();
    },
  };
}

export const stagingField = () =>
  checkbox(
    { name: "promote", value: "false" },
    "Do not serve the new version until I have looked at it",
  );
