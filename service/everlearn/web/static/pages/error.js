import { reload } from "../core/address.js";
import { h } from "../core/dom.js";
import { button, link } from "../widgets/forms.js";
import { empty } from "../widgets/notices.js";

const TITLES = { 403: "Your key does not allow this", 404: "There is nothing here" };

export const errorPage = ({ status, message }) => [
  h("h2.unseen", "Error"),
  empty(
    TITLES[status] ?? "This page could not be shown",
    message,
    !TITLES[status] && button("Try again", reload, "primary"),
    link("All models", "#/"),
  ),
];
