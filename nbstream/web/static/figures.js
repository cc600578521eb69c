// The accuracy chart, each label's scores, the mistakes and the telling words.

import { floorOf, frame, when } from "./chart.js";
import { breakable, byId, counted, html, note, number, percent, svg, table } from "./dom.js";

const COLUMN_WIDTH = 90, MISTAKES_SHOWN = 10;

export function drawHistory({ history, holdout }) {
  const box = byId("chart");
  if (history.length < 2) {
    box.replaceChildren(note(`The curve appears as labelled texts are sampled and scored: ${number(holdout.n)} so far.`));
    return;
  }
  const ends = [history[0], history.at(-1)];
  const { x, y, level, draw } = frame(box, ends.map((p) => p.scored), floorOf([holdout.majority, ...history.map((p) => p.low)]));
  const trace = (name) => history.map((p) => `${x(p.scored)},${y(p[name])}`);
  box.replaceChildren(draw(
    `Rolling accuracy, now ${percent(holdout.accuracy)}`, ends.map((p) => when(1000 * p.time)),
    svg("polygon", { class: "band", points: [...trace("high"), ...trace("low").reverse()].join(" ") }),
    level(holdout.majority, "dashed"),
    svg("polyline", { class: "line", points: trace("accuracy").join(" ") }),
    history.filter((p) => p.fallen).map((p) => svg("circle", { class: "fallen", cx: x(p.scored), cy: y(p.accuracy), r: 2.5 })),
  ));
}

export function drawScores({ per_label: scores }) {
  const rows = Object.entries(scores).map(([label, own]) => [label, number(own.support), percent(own.precision), percent(own.recall)]);
  byId("scores").replaceChildren(rows.length ? table(["label", "scored", "precision", "recall"], rows) : note("No holdout text has been scored yet."));
}

/** The whole matrix if it fits, and otherwise its commonest mistakes. */
export function drawConfusion({ confusion, per_label: scores }) {
  const box = byId("confusion"), labels = Object.keys(scores);
  const cells = new Map(Object.entries(confusion).map(([actual, row]) => [actual, new Map(Object.entries(row))]));
  box.parentNode.hidden = !cells.size;
  if ((labels.length + 1) * COLUMN_WIDTH <= box.clientWidth) {
    const cell = (actual, guess) => {
      const count = cells.get(actual)?.get(guess) ?? 0;
      return html("td", { class: actual === guess ? "right" : "wrong", "--strength": count / (scores[actual].support || 1) }, number(count));
    };
    box.replaceChildren(table(["actual ↓ predicted →", ...labels], labels.map((actual) => [actual, ...labels.map((guess) => cell(actual, guess))])));
  } else {
    const mistakes = [...cells].flatMap(([actual, row]) => [...row].filter(([guess]) => guess !== actual).map((rest) => [actual, ...rest]));
    const commonest = mistakes.sort((a, b) => b[2] - a[2]).slice(0, MISTAKES_SHOWN).map(([actual, guess, count]) => [actual, guess, number(count)]);
    box.replaceChildren(commonest.length ? table(["actual", "taken for", "texts"], commonest) : note("There are none in the rolling window."));
  }
}

export function drawTelling(telling) {
  const rows = Object.entries(telling).map(([label, words]) => html(
    "div", { class: "words" }, html("span", {}, breakable(label)),
    html("div", {}, words.map(({ word, count }) => html("span", { class: "chip", title: `counted ${counted(count, "time")}` }, word))),
  ));
  byId("telling").replaceChildren(...(rows.length ? rows : [note("The words that set each label apart appear here.")]));
}
