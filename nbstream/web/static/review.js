// The review list. It never reorders under the moderator's hand: new items only fill free places.

import { callModel, reporting, session } from "./api.js";
import { LABEL_BUTTONS, byId, html, labelChoices, percent } from "./dom.js";

const SHOWN = 5;
const dealtWith = new Set();
let items = [], current = 0, drawn = "";

function draw() {
  current = Math.max(0, Math.min(current, items.length - 1));
  const state = JSON.stringify([items, session.labels]);
  if (state !== drawn) {
    drawn = state;
    byId("review-note").textContent = items.length
      ? "The least sure, with a random audit. Keys: 1–9 label, Enter accepts, S skips."
      : "Nothing to review. As texts are classified, the least sure appear here, with a random audit sample.";
    byId("review").replaceChildren(...items.map((item) => html(
      "li", {},
      html("p", { class: "text", dir: "auto" }, item.text),
      labelChoices(session.labels, item.label, (label) => give(item, label),
        html("span", { class: "note" }, [item.audit && "audit", item.label && percent(item.confidence)].filter(Boolean).join(" · "))),
    )));
  }
  [...byId("review").children].forEach((row, place) => row.classList.toggle("current", place === current));
}

function remove(item) {
  dealtWith.add(item.id);
  items = items.filter((other) => other !== item);
  draw();
}

function give(item, label) {
  remove(item);
  reporting("review", async () => {
    try {
      await callModel("learn", [{ id: item.id, text: item.text, label }]);
    } catch (error) {
      items = [item, ...items];
      draw();
      throw error;
    } finally {
      dealtWith.delete(item.id);
    }
    await refreshReview();
  });
}

export async function refreshReview() {
  if (items.length < SHOWN) {
    const passed = new Set(dealtWith);
    const { items: offered } = await callModel(`review?limit=${Math.min(200, SHOWN + dealtWith.size)}`);
    const fresh = offered.filter(({ id }) => !passed.has(id) && !dealtWith.has(id) && !items.some((item) => item.id === id));
    items = [...items, ...fresh].slice(0, SHOWN);
  }
  draw();
}

document.addEventListener("keydown", (event) => {
  const item = items[current], { key, target } = event;
  if (!item || event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  const label = key <= LABEL_BUTTONS ? session.labels[key - 1] : key === "Enter" && !target.matches("button, a") && item.label;
  if (label && !event.repeat) give(item, label);
  else if (key.toLowerCase() === "s") remove(item);
  else if (key === "ArrowDown" || key === "ArrowUp") current += key === "ArrowDown" ? 1 : -1;
  else return;
  event.preventDefault();
  draw();
});
