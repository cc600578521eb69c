// A label's precision against its recall, on which to set its threshold.

import { callModel, knownLabels, reporting } from "./api.js";
import { floorOf, frame } from "./chart.js";
import { byId, note, percent, setOptions, svg, table } from "./dom.js";

const form = byId("target"), { label, precision, remove } = form.elements;
let curves = new Map();

function drawCurve() {
  const box = byId("curve"), points = curves.get(label.value), wanted = precision.value / 100;
  if (!points) {
    box.replaceChildren(note("The curve appears once the model predicts this label for some of its texts."));
    return;
  }
  const { x, y, level, valueAt, draw } = frame(box, [0, 1], floorOf([wanted, ...points.map((p) => p.precision)]));
  const reached = points.filter((p) => p.precision >= wanted).slice(-1);
  const chart = draw(
    `Precision against recall for ${label.value}`, ["recall 0%", "100%"],
    svg("polyline", { class: "line", points: points.map((p) => `${x(p.recall)},${y(p.precision)}`).join(" ") }),
    level(wanted, "dashed"),
    reached.map((p) => svg("circle", { class: "dot", cx: x(p.recall), cy: y(p.precision), r: 5 })),
  );
  chart.addEventListener("click", (event) => {
    const distance = (p) => Math.abs(p.recall - valueAt(event));
    precision.value = Math.min(99.9, 100 * points.reduce((a, b) => (distance(b) < distance(a) ? b : a)).precision).toFixed(1);
    drawCurve();
  });
  box.replaceChildren(chart);
}

function drawTargets({ labels, review }) {
  const rows = Object.entries(labels).map(([name, own]) => [
    name, percent(own.target), own.cut === null ? "too little evidence" : percent(own.precision), percent(own.recall), percent(own.review),
  ]);
  byId("targets").replaceChildren(...(rows.length
    ? [table(["label", "target", "precision", "recall", "to review"], rows), note(`${percent(review)} of all texts get no sure label.`)]
    : [note("No label has a threshold yet.")]));
}

const setTarget = (target) => reporting("thresholds", async () => drawTargets(await callModel("thresholds", { [label.value]: target })));

/** Learning waits while the curves are made, so they are asked for only when the view opens. */
export async function openThresholds() {
  setOptions(label, knownLabels());
  drawTargets(await callModel("thresholds"));
  curves = new Map(Object.entries((await callModel("curves")).labels));
  drawCurve();
}

form.addEventListener("input", drawCurve);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  setTarget(precision.value / 100);
});
remove.addEventListener("click", () => setTarget(null));
addEventListener("resize", drawCurve);
