// Draws the page that the address names, and catches what goes wrong on any page.

import { fill, h } from "./core/dom.js";
import { forgetKey } from "./core/key.js";
import { loadSite, needsSignIn, site } from "./core/site.js";
import { errorPage } from "./pages/error.js";
import { signInPage } from "./pages/sign-in.js";
import { pageAt } from "./routes.js";
import { button } from "./widgets/forms.js";
import { toast } from "./widgets/notices.js";

const main = document.getElementById("page");
let visit = new AbortController();

function signOut() {
  forgetKey();
  location.reload(); // so that nothing read with the key stays in memory
}

async function content(signal) {
  await loadSite();
  fill(
    document.getElementById("account"),
    site.key && [h("span.muted.wide-only", site.key.name), button("Sign out", signOut, "small")],
  );
  return needsSignIn() ? signInPage() : pageAt(location.hash, signal);
}

async function show({ moved }) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  const page = await content(signal).catch(errorPage);
  if (signal.aborted) return;
  if (moved) document.querySelector("dialog")?.close();
  const chooser = document.activeElement.closest("select")?.name;
  fill(main, page);
  main.ariaBusy = null;
  const titles = [...main.querySelectorAll("h1, h2")].map((title) => title.textContent);
  document.title = [...titles.reverse(), "everlearn"].join(" · ");
  if (moved) scrollTo(0, 0);
  // Whoever steps through a list with the arrow keys keeps their place in it.
  const focus = (chooser && document.getElementsByName(chooser)[0]) || main;
  if (document.activeElement === document.body) focus.focus({ preventScroll: true });
}

addEventListener("hashchange", ({ oldURL, newURL }) => {
  const page = (url) => new URL(url).hash.split("?")[0];
  show({ moved: page(oldURL) !== page(newURL) });
});
addEventListener("reload", () => show({ moved: false }));

addEventListener("unhandledrejection", (event) => {
  const error = event.reason;
  // A fault of the dashboard's own still reaches the console.
  if (error.name === "AbortError" || error.name === "Error") event.preventDefault();
  if (error.name !== "AbortError") toast(error.message, "bad");
});

// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

show({ moved: true });
