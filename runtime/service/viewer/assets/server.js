// Talking to the server. The token travels in a header, and never in an address.
import { h } from "../../../workspace/report/assets/dom.js";

const TOKEN_KEY = "moot/token";
const STARTED_BEFORE =
  "This form was sent before you changed it, and that run did start: it is under Debates. " +
  "Send the form again to start another.";

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export const keepToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/** Throws an error with `status` (0 if the server was not reached) and any `field` at fault. */
export async function send(path, { body, method, signal, headers = {} } = {}) {
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  if (body) headers["Content-Type"] = "application/json";
  const init = {
    method: method ?? (body ? "POST" : "GET"),
    body: body && JSON.stringify(body),
    headers,
    signal,
  };
  const response = await fetch(path, init).catch(() => {
    throw Object.assign(new Error("The server cannot be reached."), { status: 0 });
  });
  if (response.ok) return response;
  const { status } = response;
  const { detail, field } = await response.json().catch(() => ({}));
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  throw Object.assign(new Error(detail ?? `The server answered ${status}.`), { status, field });
}

export const ask = async (path, options) => (await send(path, options)).json();

/**
 * Start a run and go to its page. `forms` are the entries to forget then.
 *
 * The key outlives a reload, and changes only once a reply says what became of it. So a start whose
 * reply was lost is never paid for twice.
 */
export async function startOnce(path, body, forms) {
  const place = `moot/key/${path}`;
  const key = sessionStorage.getItem(place) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(place, key);
  const { id } = await ask(path, { body, headers: { "Idempotency-Key": key } }).catch((error) => {
    if (error.status !== 409) throw error;
    sessionStorage.removeItem(place);
    throw new Error(STARTED_BEFORE);
  });
  sessionStorage.removeItem(place);
  for (const entries of forms) entries.forget();
  location.hash = `debates/${id}/verdict`;
}

export async function download(path, name) {
  const bytes = await (await send(path)).arrayBuffer();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
