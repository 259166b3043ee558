// Talking to the server. The token travels in a header, and never in an address.
import { h } from "../../../workspace/report/assets/dom.js";

const TOKEN_KEY = "moot/token";

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export const keepToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/** Throws an error with `status` (0 if the server was not reached) and any `field` at fault. */
export async function send(path, { body, signal, headers = {} } = {}) {
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  if (body) headers["Content-Type"] = "application/json";
  const init = {
    method: body ? "POST" : "GET",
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

/** Server-sent events, read by hand because EventSource cannot send a header. */
export async function* serverEvents(path, signal) {
  const { body } = await send(path, { signal });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const events = (unfinished + chunk.value).split(/\r?\n\r?\n/);
    unfinished = events.pop();
    for (const event of events) {
      const lines = event.split(/\r?\n/);
      const field = (name) =>
        lines
          .find((line) => line.startsWith(name))
          ?.slice(name.length)
          .trim();
      if (field("data:")) yield [field("event:"), JSON.parse(field("data:"))];
    }
  }
}

export async function download(path, name) {
  const bytes = await (await send(path)).arrayBuffer();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
