import { reload } from "../core/address.js";
import { h } from "../core/dom.js";
import { forgetKey, storeKey } from "../core/key.js";
import { loadSite, needsSignIn } from "../core/site.js";
import { checkbox, field, form, input, submit } from "../widgets/forms.js";
import { heading } from "../widgets/layout.js";

async function signIn({ key, remember }) {
  forgetKey();
  storeKey(key.trim(), remember);
  await loadSite();
  if (needsSignIn()) {
    forgetKey();
    throw new Error("This site does not know that key. Check that you copied all of it.");
  }
  reload();
}

export const signInPage = () =>
  h(
    "section.card.narrow",
    heading("h1", "Sign in", "This site asks for an API key."),
    form(
      signIn,
      field(
        "API key",
        input({
          name: "key",
          type: "password",
          required: true,
          autocomplete: "current-password",
          pattern: "[ -~]+", // all that a header can carry
          title: "The key, exactly as it was given to you",
        }),
        ["Whoever runs the site can make one with ", h("code", "everlearn keys create"), "."],
      ),
      checkbox({ name: "remember" }, "Stay signed in on this device"),
      h("div.actions", submit("Sign in")),
    ),
  );
