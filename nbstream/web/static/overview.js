// The summary, the figures and the first steps.

import { callModel, knownLabels, reporting } from "./api.js";
import { byId, counted, number, percent } from "./dom.js";
import { drawConfusion, drawHistory, drawScores, drawTelling } from "./figures.js";
import "./trial.js";

const RATE_POLLS = 5;
const TELLING_REST = 20; // Finding telling words may take a twentieth of a worker's time.
const recent = [], telling = { version: null, dueAt: 0 };

function tile(name, figure, detail) {
  byId(`tile-${name}`).querySelector("b").textContent = figure;
  byId(`tile-${name}`).querySelector("span").textContent = detail;
}

function drawTiles(stats) {
  const { holdout, feedback, memory } = stats;
  recent.push({ time: performance.now(), stats });
  const before = recent.length > RATE_POLLS ? recent.shift() : recent[0];
  const rate = (name) => Math.max(0, (1000 * (stats[name] - before.stats[name])) / Math.max(1000, performance.now() - before.time));
  const [learned, classified] = [rate("rows_learned"), rate("rows_classified")];
  const agreement = feedback.n ? ` · ${percent(feedback.agreement)} of ${number(feedback.n)} reviews agreed` : "";
  tile("accuracy", percent(holdout.accuracy), holdout.n ? `${percent(holdout.low)} to ${percent(holdout.high)} on ${counted(holdout.n, "text")}` : "no text scored yet");
  tile("texts", number(stats.texts), counted(knownLabels().length, "label") + agreement);
  tile("rate", number(learned + classified), `${number(classified)} classified · ${number(learned)} learned`);
  tile("queued", number(stats.queued), `${number(stats.failed)} failed · ${number(stats.unread)} unread`);
  tile("workers", number(stats.workers), `Redis uses ${number(memory.used / 2 ** 20)} MB`);
}

function drawWelcome(stats, exists) {
  const rows = '{"items": [{"text": "Win a phone", "label": "spam"}, {"text": "Lunch?", "label": "ham"}]}';
  const token = sessionStorage.getItem("token") ? ' -H "Authorization: Bearer $NBSTREAM_TOKEN"' : "";
  const steps = `nbstream learn posts.csv --model ${stats.model}\n\ncurl ${new URL(`v1/models/${stats.model}/learn`, location)}${token} \\\n  -d '${rows}'`;
  if (byId("first-steps").textContent !== steps) byId("first-steps").textContent = steps;
  byId("welcome").firstElementChild.textContent = exists ? "Nothing learned yet" : `There is no model named “${stats.model}” yet`;
  byId("welcome").hidden = stats.texts > 0;
}

async function refreshTelling(version) {
  const started = performance.now();
  telling.dueAt = Infinity;
  try {
    drawTelling((await callModel("words?top=12")).telling);
    telling.version = version;
  } finally {
    telling.dueAt = performance.now() + TELLING_REST * Math.min(1000, performance.now() - started);
  }
}

export function refreshOverview(stats, exists) {
  drawWelcome(stats, exists);
  drawTiles(stats);
  drawHistory(stats);
  drawScores(stats.holdout);
  drawConfusion(stats.holdout);
  if (!stats.texts) drawTelling({});
  else if (stats.workers && stats.version !== telling.version && performance.now() > telling.dueAt) {
    reporting("telling", () => refreshTelling(stats.version));
  }
}
