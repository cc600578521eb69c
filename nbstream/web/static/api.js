// Calls to the server, and the messages about what went wrong.

import { byId } from "./dom.js";

const LONG_MS = 120_000;

/** `stats` is the model's latest statistics. */
export const session = { model: new URLSearchParams(location.search).get("model"), stats: null };
export const knownLabels = () => Object.keys(session.stats?.labels ?? {});

export function moderator() {
  sessionStorage.guest ??= `moderator-${Math.random().toString(36).slice(2, 6)}`;
  return localStorage.moderator || sessionStorage.guest;
}

/** Basic authentication carries a token in any script, which a plain header does not. */
function authorization() {
  const bytes = new TextEncoder().encode(`:${sessionStorage.token}`);
  return sessionStorage.token ? { Authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` } : {};
}

export async function call(path, body, timeout = LONG_MS) {
  let response, answer;
  try {
    response = await fetch(path, {
      headers: { "Content-Type": "application/json", ...authorization() },
      signal: AbortSignal.timeout(timeout),
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    answer = await response.json();
  } catch (error) {
    throw new Error(error.name === "TimeoutError" ? "The server or its Redis is not answering." : "The server does not answer.");
  }
  if (response.ok) return answer;
  const said = answer.rows?.[0].reason ?? answer.detail;
  throw Object.assign(new Error(`${said[0].toUpperCase()}${said.slice(1)}.`), { status: response.status });
}

export const callModel = (path, ...rest) => call(`v1/models/${encodeURIComponent(session.model)}/${path}`, ...rest);
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

/** Give a row its label, or its list of labels, in the moderator's name. */
export const teach = (row, chosen) =>
  callModel("learn", { items: [{ ...row, by: moderator(), [Array.isArray(chosen) ? "labels" : "label"]: chosen }] });
export const takeBack = ({ id, by }) => callModel("undo", { ids: [id], by, last: true });

const alerts = new Map();

/** Show a message above the board, or take back the one with this name. */
export function alertOf(name, message) {
  if (message) alerts.set(name, message);
  else alerts.delete(name);
  byId("alert").hidden = !alerts.size;
  const text = [...new Set(alerts.values())].join(" ");
  if (byId("alert").textContent !== text) byId("alert").textContent = text;
}

/** Run an action, showing its error until it next succeeds. */
export async function reporting(name, action) {
  try {
    await action();
    alertOf(name, null);
  } catch (error) {
    alertOf(name, error.message);
  }
}
