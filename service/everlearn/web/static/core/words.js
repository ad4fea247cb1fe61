// Numbers, times and records in plain words.

export const KINDS = {
  classifier: { name: "Image classifier", target: "label" },
  vqa: { name: "Visual question answering", target: "answer" },
};

const whole = new Intl.NumberFormat("en");
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => whole.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const score = (value) => (value == null ? "–" : value.toFixed(1));
export const percent = (fraction) => `${Math.round(fraction * 100)}%`;
export const when = (time) => moment.format(new Date(time));
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${(size / 1000 ** power).toFixed(power > 1 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 10) return "a few seconds";
  if (seconds < 90) return `about ${Math.round(seconds / 5) * 5} seconds`;
  if (seconds < 5400) return `about ${Math.round(seconds / 60)} minutes`;
  return `about ${Math.round(seconds / 3600)} hours`;
}

export function someOf(names, most) {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${number(names.length - most)} more` : shown;
}

export const changeOf = (version) =>
  version.change ? capital(version.change.summary) : "The backbone, before any teaching";

const ACTIONS = {
  teach: "Teach",
  expert: "Add an expert for",
  correct: "Correct examples of",
  rename: "Rename labels of",
  delete_examples: "Remove examples from",
  remove: "Forget",
  evaluate: "Test on new data",
  export: "Export",
};

export const purposeOf = (job) =>
  `${job.dry_run ? "Dry run: " : ""}${ACTIONS[job.action]}${job.task ? ` “${job.task}”` : ""}`;
