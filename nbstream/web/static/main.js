// Polls the statistics and fills the board.

import { alertOf, call, callModel, reporting, session } from "./api.js";
import { byId, counted, html, number, percent } from "./dom.js";
import { drawConfusion, drawHistory, drawTelling } from "./figures.js";
import { refreshReview } from "./review.js";
import "./trial.js";

const POLL_MS = 1500;
const RATE_POLLS = 5;
const TELLING_STALE_SHARE = 0.02; // finding telling words takes a worker's time
const recent = [];
let latest, tellingAt;

function tile(name, figure, detail) {
  byId(`tile-${name}`).querySelector("b").textContent = figure;
  byId(`tile-${name}`).querySelector("span").textContent = detail;
}

function drawTiles(stats) {
  const { holdout, feedback, memory } = stats;
  recent.push({ time: performance.now(), stats });
  const before = recent.length > RATE_POLLS ? recent.shift() : recent[0];
  const rate = (name) => Math.max(0, (1000 * (stats[name] - before.stats[name])) / Math.max(POLL_MS, performance.now() - before.time));
  const [learned, classified] = [rate("rows_learned"), rate("rows_classified")];
  const agreement = feedback.n ? ` · ${percent(feedback.agreement)} of ${number(feedback.n)} reviews agreed` : "";
  tile("accuracy", percent(holdout.accuracy), holdout.n ? `${percent(holdout.low)} to ${percent(holdout.high)} on ${counted(holdout.n, "text")}` : "no text scored yet");
  tile("texts", number(stats.texts), counted(session.labels.length, "label") + agreement);
  tile("rate", number(learned + classified), `${number(classified)} classified · ${number(learned)} learned`);
  tile("queued", number(stats.queued), `${number(stats.failed)} failed · ${number(stats.unread)} unread`);
  tile("workers", number(stats.workers), `Redis uses ${number(memory.used / 2 ** 20)} MB`);
}

function drawWelcome(stats) {
  const rows = '{"items": [{"text": "Win a phone", "label": "spam"}, {"text": "Lunch?", "label": "ham"}]}';
  const token = sessionStorage.getItem("token") ? ' -H "Authorization: Bearer $NBSTREAM_TOKEN"' : "";
  const steps = `nbstream learn posts.csv --model ${stats.model}\n\ncurl ${new URL(`v1/models/${stats.model}/learn`, location)}${token} \\\n  -d '${rows}'`;
  if (byId("first-steps").textContent !== steps) byId("first-steps").textContent = steps;
  byId("welcome").hidden = stats.texts > 0;
}

/** Replace a list's options only when they differ, so that an open menu stays open. */
function setOptions(list, names) {
  if (JSON.stringify([...list.options].map((option) => option.value)) === JSON.stringify(names)) return;
  list.replaceChildren(...names.map((name) => html("option", { value: name }, name)));
}

async function refresh() {
  const { models, default: usual } = await call("");
  session.model ??= models.includes(usual) ? usual : models[0] ?? usual;
  setOptions(byId("model"), [...new Set([...models, session.model])]);
  byId("model").value = session.model;

  const stats = (latest = await callModel("stats"));
  byId("board").hidden = false;
  session.labels = Object.keys(stats.labels);
  setOptions(byId("labels"), session.labels);
  drawWelcome(stats);
  drawTiles(stats);
  drawHistory(stats);
  drawConfusion(stats.holdout);
  alertOf("workers", !stats.workers && "No worker is running; start one with `nbstream worker`.");
  alertOf("drift", stats.drift.falls.map(({ measure, label, before, recent }) => (
    `The ${measure}${label === null ? "" : ` of ${label}`} has fallen, from ${percent(before)} to ${percent(recent)}.`
  )).join(" "));
  if (!stats.texts) drawTelling({});
  else if (stats.workers && !(Math.abs(stats.rows_learned - tellingAt) <= TELLING_STALE_SHARE * stats.texts)) {
    tellingAt = stats.rows_learned;
    reporting("telling", async () => drawTelling((await callModel("words?top=12")).telling));
  }
  await refreshReview();
}

async function poll() {
  let problem = null;
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    problem = error;
  }
  const locked = problem?.status === 401;
  byId("sign-in").hidden = !locked;
  byId("model").hidden = locked;
  byId("status").textContent = locked ? "locked" : problem ? "offline" : "live";
  byId("status").className = problem ? "down" : "";
  if (problem) byId("board").hidden = locked;
  alertOf("poll", problem && (problem.status ? problem.message : "The server does not answer."));
  if (!locked) setTimeout(poll, POLL_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  poll();
});
byId("model").addEventListener("change", (event) => {
  location.search = new URLSearchParams({ model: event.target.value });
});
addEventListener("resize", () => latest && drawHistory(latest));
poll();
