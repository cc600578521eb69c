// The box in which a text is tried, and its words shaded by how they pushed.

import { callModel, reporting, session } from "./api.js";
import { byId, html, labelChoices, note, percent } from "./dom.js";

const PAUSE_MS = 150;
const LABELS_SHOWN = 5;

/** The text with its words marked. Each word of a pair gets an equal part of the pair's weight. */
function marked(text, features) {
  const weights = new Map();
  for (const { feature, weight } of features) {
    const words = feature.split(" ").filter(Boolean);
    for (const word of words) weights.set(word, (weights.get(word) ?? 0) + weight / words.length);
  }
  if (!weights.size) return [text];
  const strongest = Math.max(...[...weights.values()].map(Math.abs));
  const spaced = "[\\p{Script=Latin}\\p{Script=Cyrillic}\\p{Script=Greek}\\p{N}]";
  const patterns = [...weights.keys()].sort((a, b) => b.length - a.length).map((word) => {
    const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    return new RegExp(spaced, "u").test(word) ? `(?<!${spaced})${literal}(?!${spaced})` : literal;
  });
  return text.split(new RegExp(`(${patterns.join("|")})`, "iu")).map((part, place) => {
    const weight = place % 2 && weights.get(part.toLowerCase());
    if (!weight) return part;
    return html("mark", { class: weight > 0 ? "toward" : "away", title: weight.toFixed(2), "--strength": Math.abs(weight) / strongest }, part);
  });
}

function verdict(text, { label, probabilities, explanation, reason }) {
  const teach = (chosen) => reporting("trial", async () => {
    await callModel("learn", [{ text, label: chosen }]);
    await classify();
  });
  const choices = labelChoices(session.labels, label, teach);
  choices.querySelectorAll("kbd").forEach((key) => key.remove());
  if (label === null) return [note(`No prediction: ${reason}. Teach it as:`), choices];
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, LABELS_SHOWN);
  return [
    html("p", { class: "marked", dir: "auto" }, marked(text.normalize("NFKC"), explanation.features)),
    ...likeliest.map(([name, share]) =>
      html("div", { class: "bar" }, html("span", {}, name), html("i", { "--share": percent(share) }), html("span", {}, percent(share)))),
    note(`Green words point to ${label}, red ones to ${explanation.against}. Teach it as:`),
    choices,
  ];
}

async function classify() {
  const text = byId("try").value;
  const answer = text.trim() && (await callModel("classify?explain=true", [{ text }]));
  if (text === byId("try").value) byId("verdict").replaceChildren(...(answer ? verdict(text, answer.predictions[0]) : []));
}

let timer;
byId("try").addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(() => reporting("trial", classify), PAUSE_MS);
});
