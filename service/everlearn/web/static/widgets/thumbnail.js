import { path } from "../core/address.js";
import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";

/** What the model sees of an example. It is fetched, as an <img> could not send the key. */
export function thumbnail(model, { media, video, source }) {
  const frame = h("div.thumbnail");
  request("GET", path`models/${model.name}/media/${media}`, { query: { video: video || null } })
    .then(async (response) => {
      const src = URL.createObjectURL(await response.blob());
      const onload = () => URL.revokeObjectURL(src);
      fill(frame, h("img", { src, alt: source ?? "", title: source, onload }));
    })
    .catch((error) => fill(frame, h("span.hint", { title: error.message }, "No preview")));
  return frame;
}
