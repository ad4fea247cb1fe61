// Rolling back, promoting and retrying. A move names the head that the user was looking at.

import { go, path, reload, to } from "../core/address.js";
import { call, getAll } from "../core/api.js";
import { h } from "../core/dom.js";
import { changeOf } from "../core/words.js";
import { ask } from "./dialog.js";
import { button } from "./forms.js";
import { bullets, toast } from "./notices.js";
import { paged } from "./pager.js";
import { heldNotice } from "./version-status.js";

function leftBehind(versions) {
  const changes = versions.map((version) => `v${version.number} · ${changeOf(version)}`);
  return (
    changes.length > 0 && [
      h("p", "These changes will no longer be served:"),
      paged(changes, 6, bullets),
    ]
  );
}

async function move(model, route, fields) {
  const moved = await call("POST", route, { json: { ...fields, expected_head: model.head } });
  toast(`Version ${moved.head} is now serving.`);
  reload();
}

function rollBack(model, lineage, version) {
  ask({
    title: `Roll back to version ${version.number}?`,
    body: [
      leftBehind(lineage.leftBehindBy(version)),
      h("p.muted", "Nothing is deleted. You can promote a later version again at any time."),
    ],
    confirm: "Roll back",
    act: () => move(model, path`models/${model.name}/rollback`, { version: version.number }),
  });
}

function promote(model, lineage, version) {
  const dropped = lineage.leftBehindBy(version);
  const doubtful = dropped.length > 0 || !version.gate.passed;
  ask({
    title: `Promote version ${version.number}?`,
    body: [
      !version.gate.passed && heldNotice("The gate held this version back", version.gate),
      leftBehind(dropped),
      h(
        "p.muted",
        "It will answer every request from now on, and later teaching will start from it.",
      ),
    ],
    confirm: doubtful ? "Promote anyway" : "Promote",
    danger: doubtful,
    // Forcing is safe: what it drops is listed above, and `expected_head` keeps that list true.
    act: () =>
      move(model, path`models/${model.name}/versions/${version.number}/promote`, {
        force: dropped.length > 0,
      }),
  });
}

/** The button that makes `version` the head, if it can become one. */
export function serveButton(model, lineage, version, style) {
  if (!version || version === lineage.head || version.pruned) return null;
  return lineage.servedLine.has(version)
    ? button(`Roll back to v${version.number}`, () => rollBack(model, lineage, version), style)
    : button(`Promote v${version.number}`, () => promote(model, lineage, version), style);
}

export async function retry(job) {
  go(to.job(await call("POST", path`jobs/${job.id}/retry`)));
}

/** Make a version's change again, on today's head. */
export const retryButton = (model, version) =>
  button(`Redo on v${model.head}`, async () => {
    const jobs = await getAll("jobs", { model: model.name, state: "succeeded" });
    const job = jobs.findLast((job) => job.version === version.number);
    if (!job) throw new Error("The job that made this version is gone. Upload its data again.");
    await retry(job);
  });
