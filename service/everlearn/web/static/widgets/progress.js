// Work under way: an upload, then the job that it starts. Both can be cancelled.

import { go, path, reload, to } from "../core/address.js";
import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { follow } from "../core/jobs.js";
import { capital, percent, purposeOf } from "../core/words.js";
import { button } from "./forms.js";
import { toast } from "./notices.js";

function meter(title, cancel) {
  const stage = h("span", { role: "status" });
  const done = h("span");
  const progress = h("progress", { "aria-label": title });
  const element = h(
    "div.card.meter",
    h("div", h("strong", title), h("p.hint", stage, done)),
    button("Cancel", cancel, "small"),
    progress,
  );
  /** A fraction of null means that nobody can tell. */
  function show(text, fraction) {
    if (stage.textContent !== text) fill(stage, text);
    fill(done, fraction != null && ` · ${percent(fraction)}`);
    if (fraction == null) progress.removeAttribute("value");
    else progress.value = fraction;
  }
  return { element, show };
}

/** POST `body`, showing its progress in `slot`. */
export async function upload(slot, title, route, { query, body, signal }) {
  const cancelling = new AbortController();
  const { element, show } = meter(title, () => cancelling.abort());
  const onProgress = (sent) => (sent < 1 ? show("Sending", sent) : show("Reading the files", null));
  onProgress(0);
  fill(slot, element);
  try {
    const stop = AbortSignal.any([cancelling.signal, signal].filter(Boolean));
    return await call("POST", route, { query, body, signal: stop, onProgress });
  } finally {
    element.remove();
  }
}

/** Show a job that an upload started, unless the user has gone elsewhere meanwhile. */
export function openJob(job, signal) {
  if (signal.aborted) toast(`${purposeOf(job)} has started. Follow it under Activity.`);
  else go(to.job(job));
}

export function liveJob(job, signal, onFinish = reload) {
  const { element, show } = meter(purposeOf(job), () => call("POST", path`jobs/${job.id}/cancel`));
  function update({ state, stage, progress, notice }) {
    if (state === "queued") show(notice ?? "Waiting for its turn", null);
    else show(notice ?? capital(stage), progress || null);
  }
  update(job);
  follow(job, signal, update).then(onFinish);
  return element;
}

/** For a small edit: stay on this page if it goes live, else open the job, which says why not. */
export const liveEdit = (job, signal, onServed = reload) =>
  liveJob(job, signal, (ended) => {
    if (!ended.promoted) return go(to.job(ended));
    toast(`Saved. Version ${ended.version} is now serving.`);
    return onServed();
  });
