// The accuracy chart, the confusion matrix and the telling words.

import { byId, counted, html, note, number, percent, svg } from "./dom.js";

const HEIGHT = 236, LEFT = 38, RIGHT = 6, TOP = 8, BOTTOM = 24;
const WIDEST_MATRIX = 10;

export function drawHistory({ history, holdout }) {
  const box = byId("chart");
  if (history.length < 2) {
    box.replaceChildren(note(`The curve appears as labelled texts are sampled and scored: ${number(holdout.n)} so far.`));
    return;
  }
  const width = box.clientWidth, first = history[0], last = history.at(-1);
  const floor = Math.max(0, Math.floor(10 * Math.min(holdout.majority, ...history.map((p) => p.low)) - 0.2) / 10);
  const x = (p) => LEFT + ((p.scored - first.scored) / (last.scored - first.scored)) * (width - LEFT - RIGHT);
  const y = (share) => TOP + ((1 - share) / (1 - floor)) * (HEIGHT - TOP - BOTTOM);
  const trace = (name) => history.map((p) => `${x(p)},${y(p[name])}`);
  const level = (share, kind) => svg("line", { class: kind, x1: LEFT, x2: width - RIGHT, y1: y(share), y2: y(share) });
  const when = (p) => {
    const time = new Date(1000 * p.time);
    const today = time.toDateString() === new Date().toDateString();
    return time.toLocaleString([], { timeStyle: "short", ...(!today && { dateStyle: "short" }) });
  };
  const caption = (p, anchor) => svg("text", { x: x(p), y: HEIGHT - 5, "text-anchor": anchor }, `${number(p.scored)} scored · ${when(p)}`);

  const grid = [];
  for (let tenths = 10; tenths >= 10 * floor - 0.01; tenths -= floor < 0.4 ? 2 : 1) {
    grid.push(level(tenths / 10, "grid"), svg("text", { x: LEFT - 7, y: y(tenths / 10) + 4, "text-anchor": "end" }, `${10 * tenths}%`));
  }
  box.replaceChildren(svg(
    "svg", { width, height: HEIGHT, role: "img", "aria-label": `Rolling accuracy, now ${percent(holdout.accuracy)}` },
    grid,
    svg("polygon", { class: "band", points: [...trace("high"), ...trace("low").reverse()].join(" ") }),
    level(holdout.majority, "dashed"),
    svg("polyline", { class: "line", points: trace("accuracy").join(" ") }),
    history.filter((p) => p.fallen).map((p) => svg("circle", { class: "fallen", cx: x(p), cy: y(p.accuracy), r: 2.5 })),
    caption(first, "start"), caption(last, "end"),
  ));
}

const heading = (text) => html("th", { title: text }, text);
const table = (header, rows) => html("table", {}, html("thead", {}, html("tr", {}, header.map(heading))), html("tbody", {}, rows));

export function drawConfusion({ n, confusion, per_label: scores }) {
  const labels = Object.keys(scores);
  const cells = new Map(Object.entries(confusion).map(([actual, row]) => [actual, new Map(Object.entries(row))]));
  let figure = note("It appears once a holdout text has been scored.");
  if (n && labels.length <= WIDEST_MATRIX) {
    const cell = (actual, guess) => {
      const count = cells.get(actual)?.get(guess) ?? 0;
      return html("td", { class: actual === guess ? "right" : "wrong", "--strength": count / (scores[actual].support || 1) }, number(count));
    };
    figure = table(["actual ↓ predicted →", ...labels, "precision", "recall"], labels.map((actual) => html(
      "tr", {}, heading(actual), labels.map((guess) => cell(actual, guess)),
      [scores[actual].precision, scores[actual].recall].map((share) => html("td", {}, percent(share))),
    )));
  } else if (n) {
    const mistakes = [...cells].flatMap(([actual, row]) => [...row].filter(([guess]) => guess !== actual).map((rest) => [actual, ...rest]));
    figure = table(["actual", "most often taken for", "texts"], mistakes.sort((a, b) => b[2] - a[2]).slice(0, WIDEST_MATRIX).map(
      ([actual, guess, count]) => html("tr", {}, heading(actual), html("td", {}, guess), html("td", {}, number(count))),
    ));
  }
  byId("confusion").replaceChildren(figure);
}

export function drawTelling(telling) {
  const rows = Object.entries(telling).map(([label, words]) => html(
    "div", { class: "words" }, html("span", {}, label),
    html("div", {}, words.map(({ word, count }) => html("span", { class: "chip", title: `counted ${counted(count, "time")}` }, word))),
  ));
  byId("telling").replaceChildren(...(rows.length ? rows : [note("The words that set each label apart appear here.")]));
}
