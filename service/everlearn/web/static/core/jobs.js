// Following a job. EventSource cannot send the key, so its stream is read with fetch.

import { path } from "./address.js";
import { ApiError, pause, request } from "./api.js";

export const isFinished = (job) => job.state !== "queued" && job.state !== "running";

async function* events(job, signal) {
  const response = await request("GET", path`jobs/${job.id}/events`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** Resolves to the finished job. A job outlives a restart of the service, and so does this. */
export async function follow(job, signal, onUpdate) {
  while (!isFinished(job)) {
    try {
      for await (job of events(job, signal)) onUpdate(job);
    } catch (error) {
      const passing = error instanceof ApiError ? !error.status || error.status >= 500 : true;
      if (signal.aborted || !passing) throw error;
      onUpdate({ ...job, notice: "The connection to the service was lost. Reconnecting…" });
    }
    if (!isFinished(job)) await pause(1000);
  }
  return job;
}
