import { h } from "../core/dom.js";
import { droppedFiles, pickedFiles } from "../core/files.js";
import { button } from "./forms.js";

/** A place to drop files. Each picker is [its button's text, its input's attributes]. */
export function dropzone({ content, pickers, onFiles }) {
  const take = (files) => files.length > 0 && onFiles(files);
  function picker([text, attributes]) {
    function onchange() {
      take(pickedFiles(chooser));
      chooser.value = "";
    }
    const chooser = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [button(text, () => chooser.click()), chooser];
  }
  const zone = h(
    "div.dropzone",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      async ondrop(event) {
        zone.classList.remove("over");
        take(await droppedFiles(event.dataTransfer));
      },
    },
    content,
    h("div.actions", pickers.map(picker)),
  );
  return zone;
}
