import { path, to } from "../core/address.js";
import { h } from "../core/dom.js";
import { site } from "../core/site.js";
import { capital, purposeOf, when } from "../core/words.js";
import { card, table } from "../widgets/layout.js";
import { badge } from "../widgets/notices.js";
import { BY_AGE, pagedRoute } from "../widgets/pager.js";

const TONES = { succeeded: "good", failed: "bad" };

const MOVES = {
  created: "Model created",
  learned: "New version",
  rollback: "Rolled back",
  promotion: "Promoted",
};

function result(job) {
  if (job.dry_run && job.state === "succeeded") return badge("plain", "Checked");
  if (job.version == null) return badge(TONES[job.state] ?? "plain", capital(job.state));
  return job.gate?.passed === false
    ? badge("warn", `v${job.version} held back`)
    : badge("good", `Made v${job.version}`);
}

const jobTable = (jobs) =>
  jobs.length
    ? table(
        jobs,
        ["Job", (job) => h("a", { href: to.job(job) }, purposeOf(job))],
        ["Result", result],
        ["Started", (job) => when(job.created_at), "number wide-only"],
      )
    : h("p.muted", "No jobs yet. Teaching a task starts one.");

function moveTable(model, moves) {
  const version = (number) => h("a", { href: to.version(model, number) }, `v${number}`);
  return table(
    moves,
    ["What happened", (move) => MOVES[move.reason]],
    [
      "Serving",
      (move) => [move.previous != null && [version(move.previous), " → "], version(move.head)],
    ],
    site.keys && ["By", (move) => move.by],
    ["When", (move) => when(move.at), "right"],
  );
}

export async function activityPage({ model }) {
  const history = path`models/${model.name}/history`;
  const [jobs, moves] = await Promise.all([
    pagedRoute("jobs", { model: model.name, limit: 15 }, jobTable, BY_AGE),
    pagedRoute(history, { limit: 15 }, (shown) => moveTable(model, shown), BY_AGE),
  ]);
  return [
    h("h2.unseen", "Activity"),
    card("Jobs", null, jobs),
    card("What was served, and when", null, moves),
  ];
}
