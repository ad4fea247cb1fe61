import { h } from "../core/dom.js";
import { button, form, freshId, submit } from "./forms.js";

/** Ask before acting. `act` gets the form's values; if it throws, the dialog stays and says why. */
export function ask({ title, body, confirm, danger = false, act }) {
  const id = freshId();
  const close = () => dialog.close();
  const dialog = h(
    "dialog",
    { "aria-labelledby": id, onclose: () => dialog.remove() },
    form(
      async (values) => {
        await act(values);
        close();
      },
      h("h2", { id }, title),
      body,
      h("div.actions.end", button("Cancel", close), submit(confirm, danger ? "danger" : "primary")),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
