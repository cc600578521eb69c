// One label's corrected share over time, with a line for each of a tag's commonest values.

import { callModel, knownLabels, query } from "./api.js";
import { frame, when } from "./chart.js";
import { byId, html, note, number, percent, setOptions, svg, table } from "./dom.js";

const LINES = 6;
const options = byId("trend-options").elements;

function draw(items, label) {
  const box = byId("trends"), time = (item) => Date.parse(item.start);
  const share = (item) => (options.measure.value === "shares" ? item.shares[label] : item.predicted[label] / item.texts) || 0;
  if (!items.length) {
    box.replaceChildren(note("Nothing in this period. Texts count if they are pushed, or classified with an id."));
    return;
  }
  const sum = (own, value) => own.reduce((total, item) => total + value(item), 0), texts = (own) => sum(own, (item) => item.texts);
  const groups = [...Map.groupBy(items, (item) => item.group ?? "all texts")]
    .sort((a, b) => texts(b[1]) - texts(a[1])).slice(0, LINES).sort((a, b) => a[0].localeCompare(b[0]));
  const ends = [time(items[0]), time(items.at(-1))], { x, y, draw: chart } = frame(box, ends);
  const colour = (place) => ({ "--accent": `var(--series-${place})` });
  const lines = groups.map(([name, own], place) => svg(
    "g", colour(place),
    svg("polyline", { class: "line", points: own.map((item) => `${x(time(item))},${y(share(item))}`).join(" ") }),
    own.map((item) => svg(
      "circle", { class: "dot", cx: x(time(item)), cy: y(share(item)), r: 2.5 },
      svg("title", {}, `${name}, ${when(time(item))}: ${percent(share(item))} of ${number(item.texts)}`),
    )),
  ));
  const rows = groups.map(([name, own], place) => [
    name, html("td", { class: "legend" }, html("i", { class: "line", ...colour(place) })),
    number(texts(own)), percent(sum(own, (item) => share(item) * item.texts) / texts(own)),
  ]);
  box.replaceChildren(
    chart(`The share of ${label} over time`, ends.map(when), lines),
    table(["group", "line", "texts", label], rows),
  );
}

export async function refreshTrends() {
  const { tags } = await callModel("tags");
  setOptions(options.label, knownLabels());
  if (tags.length && options.per.options.length === 1) options.per.replaceChildren(); // The first tag to come is shown.
  setOptions(options.per, [...tags, ""], "nothing");
  const [since, every] = options.span.value.split(" ");
  draw((await callModel(`trends?${query({ per: options.per.value, since, every })}`)).items, options.label.value);
}
