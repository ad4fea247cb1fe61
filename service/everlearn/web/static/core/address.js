// Addresses of API calls and of pages, with users' text escaped.

/** path`models/${name}`: each value becomes exactly one segment. */
export const path = (strings, ...values) =>
  String.raw({ raw: strings }, ...values.map(encodeURIComponent));

/** Name and value pairs: a list repeats its name, and an empty value is left out. */
export const pairs = (fields = {}) =>
  Object.entries(fields)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value != null && value !== "");

export function withQuery(address, query) {
  const text = new URLSearchParams(pairs(query)).toString();
  return text ? `${address}?${text}` : address;
}

export const to = {
  model: (model, tab = "", query = {}) => withQuery(path`#/models/${model.name}/${tab}`, query),
  version: (model, number) => path`#/models/${model.name}/versions/${number}`,
  task: (model, task, query) => withQuery(path`#/models/${model.name}/tasks/${task}`, query),
  job: (job) => path`#/models/${job.model}/jobs/${job.id}`,
};

/** Draw the current page again from fresh data. */
export const reload = () => dispatchEvent(new Event("reload"));

export function go(hash) {
  if (location.hash === hash) reload();
  else location.hash = hash;
}
