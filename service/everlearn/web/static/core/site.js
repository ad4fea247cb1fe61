// Whether this site asks for keys, and what the signed-in key may do.

import { get } from "./api.js";

const SCOPES = ["predict", "teach", "admin"];

export let site = null;

export async function loadSite() {
  site = await get("site");
}

export const needsSignIn = () => site.keys && !site.key;

export const can = (scope) =>
  !site.keys || site.key.scopes.some((held) => SCOPES.indexOf(held) >= SCOPES.indexOf(scope));
