import { byId } from "./dom.js";

export const session = { model: new URLSearchParams(location.search).get("model"), labels: [] };

export async function call(path, items) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`v1/models${path}`, { headers, ...(items && { method: "POST", body: JSON.stringify({ items }) }) });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

export const callModel = (path, items) => call(`/${encodeURIComponent(session.model)}/${path}`, items);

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
