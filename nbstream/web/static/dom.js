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

export const LABEL_BUTTONS = 9;

/** A button for each of the first labels, and a box for any other. */
export function labelChoices(labels, predicted, choose, ...after) {
  const shown = labels.slice(0, LABEL_BUTTONS);
  const button = (label) => {
    const key = shown.includes(label) ? [html("kbd", {}, String(shown.indexOf(label) + 1))] : [];
    return html("button", { class: label === predicted ? "primary" : "", onclick: () => choose(label) }, key, label);
  };
  const other = html("input", {
    list: "labels",
    placeholder: labels.length ? "other label" : "label",
    "aria-label": "Another label",
    onkeydown: (event) => {
      if (event.key === "Enter" && !event.isComposing && other.value.trim()) choose(other.value);
    },
  });
  const offered = predicted && !shown.includes(predicted) ? [predicted, ...shown] : shown;
  return html("div", { class: "choices" }, offered.map(button), other, after);
}
