// The box in which a text is tried, and its words shaded by how they pushed.

import { callModel, moderator, reporting, teach } from "./api.js";
import { choices } from "./choices.js";
import { button, byId, html, named, note, percent } from "./dom.js";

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

async function teachIt(text, chosen) {
  const by = moderator();
  await teach({ text }, chosen);
  const undo = () => reporting("trial", async () => {
    await callModel("undo", { texts: [text], by, last: true });
    byId("taught").replaceChildren("The label was taken back.");
    await classify();
  });
  byId("taught").replaceChildren(`Learned as ${named(chosen)}.`, button("Undo", undo));
  await classify();
}

function verdict(text, prediction) {
  const { probabilities, explanation, reason } = prediction;
  const { node } = choices(prediction, (chosen) => reporting("trial", () => teachIt(text, chosen)));
  if (!explanation) return [note(`No prediction: ${reason}. Teach it as:`), node];
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, LABELS_SHOWN);
  return [
    html("p", { class: "marked", dir: "auto" }, marked(text.normalize("NFKC"), explanation.features)),
    ...likeliest.map(([name, share]) =>
      html("div", { class: "bar" }, html("span", {}, name), html("i", { "--share": percent(share) }), html("span", {}, percent(share)))),
    note(`Green words point to ${explanation.label}, red ones ${explanation.against ? `to ${explanation.against}` : "away"}. Teach it as:`),
    node,
  ];
}

async function classify() {
  const text = byId("try").value;
  const unknown = (error) => (error.status === 404 ? { predictions: [{ reason: "the model has learned nothing yet" }] } : Promise.reject(error));
  const answer = text.trim() && (await callModel("classify?explain=true", { items: [{ text }] }).catch(unknown));
  if (text === byId("try").value) byId("verdict").replaceChildren(...(answer ? verdict(text, answer.predictions[0]) : []));
}

let timer;
byId("try").addEventListener("input", () => {
  byId("verdict").replaceChildren(); // Its buttons would teach the text as it was.
  clearTimeout(timer);
  timer = setTimeout(() => reporting("trial", classify), PAUSE_MS);
});
