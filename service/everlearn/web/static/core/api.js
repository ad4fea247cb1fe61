// The public HTTP API. Routes are relative to `v1/`.

import { pairs, reload, withQuery } from "./address.js";
import { forgetKey, storedKey } from "./key.js";

const RETRY_DELAYS = [500, 2000];

export class ApiError extends Error {
  constructor(status, { code, message }) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

// crypto.randomUUID is missing on plain http, off loopback.
const idempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Like fetch, which cannot tell how much of a body it has sent. */
function fetchWithProgress(url, { method, headers, body, signal }, onProgress) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, url);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    request.onload = () => resolve(new Response(request.response, { status: request.status }));
    request.onerror = () => reject(new TypeError("The upload was cut off."));
    request.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

/** A lost connection is tried again; the Idempotency-Key makes that safe. */
async function send(url, options, onProgress) {
  for (const delay of [...RETRY_DELAYS, null]) {
    try {
      return await (onProgress ? fetchWithProgress(url, options, onProgress) : fetch(url, options));
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      if (delay) await pause(delay);
    }
  }
  throw new ApiError(0, {
    code: "unreachable",
    message: "The service did not answer. Check that it is running, then try again.",
  });
}

async function refusal(response) {
  const body = await response.json().catch(() => null);
  const message = `The service answered with status ${response.status}. Try again in a moment.`;
  return new ApiError(response.status, body?.error ?? { code: "http", message });
}

export async function request(method, route, { query, json, body, signal, onProgress } = {}) {
  const headers = {};
  if (storedKey()) headers.Authorization = `Bearer ${storedKey()}`;
  if (method !== "GET") headers["Idempotency-Key"] = idempotencyKey();
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }
  const url = withQuery(`v1/${route}`, query);
  const response = await send(url, { method, headers, body, signal }, onProgress);
  if (response.status === 401) {
    forgetKey();
    reload(); // to the sign-in page
  }
  if (!response.ok) throw await refusal(response);
  return response;
}

export async function call(method, route, options) {
  const response = await request(method, route, options);
  return response.status === 204 ? null : response.json();
}

export const get = (route, query) => call("GET", route, { query });

export async function getAll(route, query) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(route, { ...query, limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

export function formData(fields) {
  const form = new FormData();
  for (const [name, value] of pairs(fields)) form.append(name, value);
  return form;
}

/** Save a route's file. A plain link could not carry the key. */
export async function download(route, query, name) {
  const response = await request("GET", route, { query });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
