// The controls that give one text its label. They are built once for that text, and never change under the hand.

import { knownLabels, session } from "./api.js";
import { button, html, percent } from "./dom.js";

const DIGITS = [..."1234567890"], RANK_KEYS = [..."qwert"], MATCHES_SHOWN = 8;
const fold = (label) => label.normalize("NFKC").trim().toLowerCase();

/** A label keeps its digit for as long as the tab is open, and the labels 0 to 9 get their own. */
function digitKeys(labels) {
  const name = `keys:${session.model}`, keys = new Map(JSON.parse(sessionStorage.getItem(name)) ?? []);
  for (const label of [...labels.filter((own) => DIGITS.includes(own)), ...labels]) {
    const free = DIGITS.filter((digit) => ![...keys.values()].includes(digit));
    if (!keys.has(label)) keys.set(label, DIGITS.includes(label) ? free.find((digit) => digit === label) : free[0]);
  }
  sessionStorage.setItem(name, JSON.stringify([...keys]));
  return [...keys].filter(([label]) => labels.includes(label));
}

/** A box that searches the labels. A new label takes a press of its own. */
function picker(pick) {
  const box = html("input", { type: "search", placeholder: "other label", "aria-label": "Search or add a label", enterkeyhint: "done" });
  const matches = html("div", { class: "choices" });
  const exact = () => knownLabels().find((label) => fold(label) === fold(box.value));
  function take(label) {
    box.value = "";
    matches.replaceChildren();
    pick(label);
  }
  function search() {
    const typed = box.value.trim(), found = knownLabels().filter((label) => typed && fold(label).includes(fold(typed)));
    const addition = typed && !exact() ? [button(`Add the new label “${typed}”`, () => take(typed))] : [];
    matches.replaceChildren(...found.slice(0, MATCHES_SHOWN).map((label) => button(label, () => take(label))), ...addition);
  }
  box.addEventListener("input", search);
  box.addEventListener("keydown", (event) => event.key === "Enter" && event.isComposing && event.preventDefault());
  function submit(event) {
    event.preventDefault();
    if (exact()) take(exact());
  }
  return html("form", { class: "picker", onsubmit: submit }, box, matches);
}

/** Calls `choose` with a label or, for a multi-label model, a list. `press` takes a key, and says whether it meant anything. */
export function choices({ label, labels, probabilities = {} }, choose) {
  const known = knownLabels(), chances = new Map(Object.entries(probabilities));
  const suggested = labels ?? (label ? [label] : []), chosen = new Set(suggested), several = session.stats.multi_label;
  const likeliest = new Set([...suggested, ...known.toSorted((a, b) => (chances.get(b) ?? 0) - (chances.get(a) ?? 0))]);
  const keyed = known.length <= DIGITS.length
    ? digitKeys(known)
    : [...likeliest].slice(0, Math.max(RANK_KEYS.length, chosen.size)).map((own, rank) => [own, RANK_KEYS[rank]]);
  const row = html("div", { class: "choices" }), buttons = new Map();

  function add(own, key) {
    const chance = chances.has(own) ? [html("small", {}, percent(chances.get(own)))] : [];
    buttons.set(own, button([...(key ? [html("kbd", {}, key)] : []), own, ...chance], () => pick(own), { "data-label": own }));
    mark(own);
    row.append(buttons.get(own));
  }
  function mark(own) {
    if (several) buttons.get(own).setAttribute("aria-pressed", chosen.has(own));
    else buttons.get(own).classList.toggle("primary", chosen.has(own));
  }
  function pick(own) {
    if (!several) return choose(own);
    if (!chosen.delete(own)) chosen.add(own);
    return buttons.has(own) ? mark(own) : add(own);
  }
  const accept = () => (several ? choose([...chosen]) : label && choose(label));
  function press(key) {
    const [own] = keyed.find(([, its]) => its === key) ?? [];
    if (own !== undefined) pick(own);
    else if (key === "enter") accept();
    return own !== undefined || key === "enter";
  }

  keyed.forEach(([own, key]) => add(own, key));
  const save = several ? [button([html("kbd", {}, "enter"), "Save"], accept, { class: "primary" })] : [];
  return { node: html("div", { class: "labelling" }, row, picker(pick), save), press };
}
