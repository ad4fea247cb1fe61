// A model's versions, and how they descend from one another.

import { path, reload } from "./address.js";
import { ApiError, get, getAll } from "./api.js";

let last = { id: null, versions: [] };

export class Lineage {
  /** Versions never change, so the list is fetched again only when it has grown. */
  static async of(model) {
    const route = path`models/${model.name}/versions`;
    const [newest] = (await get(route, { limit: 1 })).items;
    const id = [model.name, newest.number, newest.created_at].join();
    const versions = last.id === id ? last.versions : await getAll(route);
    last = { id, versions };
    return new Lineage(versions, model.head);
  }

  constructor(versions, head) {
    this.versions = versions; // newest first
    this.byNumber = new Map(versions.map((version) => [version.number, version]));
    this.head = this.get(head);
    this.servedLine = new Set(this.ancestry(this.head));
  }

  get(number) {
    return this.byNumber.get(number);
  }

  /** The version that an address names, or the head if it names none. */
  find(text) {
    const version = text == null ? this.head : this.get(Number(text));
    if (!version) throw new ApiError(404, { message: `This model has no version ${text}.` });
    return version;
  }

  parent(version) {
    return this.get(version.parent);
  }

  /** A version, its parent, and so on back to version 0. */
  ancestry(version) {
    const line = [];
    for (; version; version = this.parent(version)) line.push(version);
    return line;
  }

  /** The versions whose changes are served now, and would not be if `version` were the head. */
  leftBehindBy(version) {
    const kept = new Set(this.ancestry(version));
    return [...this.servedLine].filter((served) => !kept.has(served));
  }

  /** For each version, by task, how far `measure` lies below its best among the ancestors. */
  drops(measure) {
    const bests = new Map();
    const drops = new Map();
    for (const version of this.versions.toReversed()) {
      const best = new Map();
      const drop = new Map();
      for (const [task, scores] of Object.entries(version.metrics.tasks)) {
        if (scores[measure] == null) continue;
        const before = bests.get(version.parent)?.get(task);
        // Scores on different held-out examples do not compare.
        const earlier = before?.examples === scores.examples ? before.score : 0;
        const score = Math.max(earlier, scores[measure]);
        best.set(task, { score, examples: scores.examples });
        drop.set(task, score - scores[measure]);
      }
      bests.set(version.number, best);
      drops.set(version.number, drop);
    }
    return drops;
  }
}

/** A job may end between a page's reading of the model and its reading of the job. */
export async function reloadIfHeadMoved(model) {
  if ((await get(path`models/${model.name}`)).head !== model.head) reload();
}

/** A task's scores in a version, if it has any. A task may be called `constructor`. */
export const scoresOf = (version, task) =>
  version && Object.hasOwn(version.metrics.tasks, task) ? version.metrics.tasks[task] : null;
