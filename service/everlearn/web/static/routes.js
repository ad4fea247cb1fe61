// Which page an address names. A page is a function from a visit to its content.

import { path, to } from "./core/address.js";
import { ApiError, get } from "./core/api.js";
import { h } from "./core/dom.js";
import { can } from "./core/site.js";
import { KINDS } from "./core/words.js";
import { activityPage } from "./pages/activity.js";
import { comparePage } from "./pages/compare.js";
import { errorPage } from "./pages/error.js";
import { evaluatePage } from "./pages/evaluate.js";
import { expertPage } from "./pages/expert.js";
import { jobPage } from "./pages/job.js";
import { modelsPage } from "./pages/models.js";
import { newModelPage } from "./pages/new-model.js";
import { overviewPage } from "./pages/overview.js";
import { settingsPage } from "./pages/settings.js";
import { taskPage } from "./pages/task.js";
import { teachPage } from "./pages/teach.js";
import { tryPage } from "./pages/try.js";
import { versionPage } from "./pages/version.js";
import { versionsPage } from "./pages/versions.js";
import { tabs } from "./widgets/layout.js";
import { badge } from "./widgets/notices.js";

// Under #/models/<name>/. A tab opens its first page; `*` stands for the page's `item`.
const TABS = [
  { name: "Overview", scope: "teach", pages: { "": overviewPage, "tasks/*": taskPage } },
  { name: "Teach", scope: "teach", pages: { teach: teachPage, expert: expertPage } },
  { name: "Try", scope: "predict", pages: { try: tryPage } },
  {
    name: "Versions",
    scope: "teach",
    pages: {
      versions: versionsPage,
      "versions/*": versionPage,
      compare: comparePage,
      evaluate: evaluatePage,
    },
  },
  { name: "Activity", scope: "teach", pages: { activity: activityPage, "jobs/*": jobPage } },
  { name: "Settings", scope: "admin", pages: { settings: settingsPage } },
];

const noSuchPage = () => new ApiError(404, { message: "No page has this address." });

function modelHeader(model, current) {
  const links = TABS.filter((tab) => can(tab.scope)).map((tab) => [
    tab.name,
    to.model(model, Object.keys(tab.pages)[0]),
    tab === current,
  ]);
  return h(
    "header.model",
    h("div.title", h("h1", model.name), badge("good", `Serving version ${model.head}`)),
    h("p.muted", KINDS[model.kind].name, h("span.wide-only", ` · ${model.backbone}`)),
    tabs("tabs", "Model", links),
  );
}

export async function pageAt(hash, signal) {
  const [, address, search] = hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const [section, name, part, item] = address.split("/").map(decodeURIComponent);
  if (section === "") return modelsPage();
  if (section === "new") return newModelPage();
  if (section !== "models" || !name) throw noSuchPage();

  const route = item ? `${part}/*` : part || (can("teach") ? "" : "try");
  const tab = TABS.find(({ pages }) => Object.hasOwn(pages, route));
  if (!tab) throw noSuchPage();
  const model = await get(path`models/${name}`);
  const query = Object.fromEntries(new URLSearchParams(search));
  const page = await tab.pages[route]({ model, item, query, signal }).catch(errorPage);
  return [modelHeader(model, tab), page];
}
