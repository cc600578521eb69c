// Every node is built here, from strings that become text nodes: users' texts are never markup.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const number = (count) => Math.round(count).toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const note = (text) => html("p", { class: "note" }, text);

export const named = (chosen) => [chosen].flat().join(", ") || "no label";

/** The second click of a double-click is not a decision of its own. */
export const button = (content, act, attributes = {}) =>
  html("button", { type: "button", onclick: (event) => event.detail > 1 || act(), ...attributes }, content);

/** A long label may break after an underscore. */
export const breakable = (text) => text.split(/(?<=_)/).flatMap((part) => [part, html("wbr")]);
const heading = (text) => html("th", {}, breakable(text));

/** Each row begins with its heading. A cell can be a node. */
export const table = (header, rows) => html(
  "table", {}, html("thead", {}, html("tr", {}, header.map(heading))),
  html("tbody", {}, rows.map(([first, ...cells]) => html("tr", {}, heading(first), cells.map((cell) => (cell instanceof Node ? cell : html("td", {}, breakable(cell))))))),
);

/** Replace a menu's options only when they differ, so that it stays open and keeps its choice. */
export function setOptions(menu, names, nameOfEmpty) {
  if (JSON.stringify([...menu.options].map((option) => option.value)) === JSON.stringify(names)) return;
  const chosen = menu.options.length ? menu.value : null;
  menu.replaceChildren(...names.map((name) => html("option", { value: name }, name || nameOfEmpty)));
  if (names.includes(chosen)) menu.value = chosen;
}
