// Where a version stands: served, held back, or set aside; and the gate's verdict on it.

import { h } from "../core/dom.js";
import { changeOf, count } from "../core/words.js";
import { select } from "./forms.js";
import { disclosure } from "./layout.js";
import { badge, bullets, notice } from "./notices.js";
import { paged } from "./pager.js";

export const isHeld = (lineage, version) =>
  !version.gate.passed && !lineage.servedLine.has(version);

export function badges(model, lineage, version) {
  const aliases = Object.keys(model.aliases).filter(
    (name) => model.aliases[name] === version.number,
  );
  return [
    version === lineage.head && badge("good", "Serving"),
    isHeld(lineage, version) && badge("warn", "Held back"),
    version.gate.passed && !lineage.servedLine.has(version) && badge("plain", "Not in use"),
    version.pruned && badge("plain", "Pruned"),
    aliases.map((name) => badge("plain", `@${name}`)),
  ];
}

export const heldNotice = (title, gate, ...actions) =>
  notice(
    "warn",
    title,
    paged(gate.reasons, 5, bullets),
    actions.length > 0 && h("div.actions", actions),
  );

export const unchecked = (gate) =>
  gate.unchecked.length > 0 &&
  disclosure(
    `${count(gate.unchecked.length, "thing")} that the gate could not check`,
    paged(gate.unchecked, 10, bullets),
  );

const RECENT = 40;

/** Offers the recent versions and the named ones. Any other is reached from its own page. */
export function versionSelect(model, lineage, chosen, attributes) {
  const wanted = new Set([chosen, model.head, 0, ...Object.values(model.aliases)]);
  const text = (version) =>
    `v${version.number}${version === lineage.head ? " (serving)" : ""} · ${changeOf(version)}`;
  const options = lineage.versions
    .filter((version, index) => index < RECENT || wanted.has(version.number))
    .map((version) => [version.number, text(version)]);
  return select(attributes, options, chosen);
}
