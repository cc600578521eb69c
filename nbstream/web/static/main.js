// Polls the server, says what is wrong with it, and keeps the open view up to date.

import { alertOf, call, callModel, reporting, session } from "./api.js";
import { byId, counted, percent, setOptions } from "./dom.js";
import { refreshOverview } from "./overview.js";
import { refreshReview } from "./review.js";
import { openTexts } from "./texts.js";
import { openThresholds } from "./thresholds.js";
import { refreshTrends } from "./trends.js";

const POLL_MS = 1000, PATIENCE_MS = 3000, NEARLY_FULL = 0.8;
// A view has `refresh` called at every poll, or `open` once.
const VIEWS = {
  overview: { refresh: refreshOverview },
  review: { refresh: refreshReview },
  trends: { refresh: refreshTrends },
  thresholds: { open: openThresholds },
  texts: { open: openTexts },
};
let exists = false, opened = null, refreshing = null;

async function showView() {
  const wanted = location.hash.slice(1), name = exists && Object.hasOwn(VIEWS, wanted) ? wanted : "overview";
  const isNew = name !== opened, { open, refresh } = VIEWS[name];
  if (!session.stats || (!isNew && refreshing === name)) return;
  opened = refreshing = name;
  for (const each of Object.keys(VIEWS)) {
    byId(`view-${each}`).hidden = each !== name;
    document.querySelector(`nav [href="#${each}"]`).ariaCurrent = each === name ? "page" : null;
  }
  if (isNew && document.activeElement.closest("nav")) document.activeElement.blur(); // Enter is then free for review.
  if (refresh || isNew) await reporting("view", () => (refresh ?? open)(session.stats, exists));
  if (refreshing === name) refreshing = null;
}

function troubles({ workers, failed, memory, drift }) {
  return [
    !workers && "No worker is running; start one with `nbstream worker`.",
    failed && `${counted(failed, "row")} failed; \`nbstream failed\` says why.`,
    memory.limit && memory.used > NEARLY_FULL * memory.limit && "Redis is full or nearly so, and may refuse texts.",
    ...drift.falls.map(({ measure, label, before, recent }) => (
      `The ${measure}${label === null ? "" : ` of ${label}`} has fallen, from ${percent(before)} to ${percent(recent)}.`
    )),
  ];
}

/** Until the user chooses, the page follows the first model that exists. */
function chooseModel(models, usual) {
  const address = new URL(location);
  if (!address.searchParams.has("model")) {
    session.model = models.includes(usual) ? usual : models[0] ?? usual;
    address.searchParams.set("model", session.model);
    if (models.length) history.replaceState(null, "", address);
  }
  exists = models.includes(session.model);
  setOptions(byId("model"), [...new Set([...models, session.model])]);
  byId("model").value = session.model;
}

async function refresh() {
  await call("health", null, PATIENCE_MS); // The other routes would wait for Redis to come back.
  const { models, default: usual } = await call("v1/models", null, PATIENCE_MS);
  chooseModel(models, usual);
  session.stats = await callModel("stats", null, PATIENCE_MS);
  byId("board").hidden = false;
  showView();
}

async function poll() {
  const problem = await (document.hidden ? Promise.resolve() : refresh()).catch((error) => error);
  const locked = problem?.status === 401;
  byId("sign-in").hidden = !locked;
  byId("refused").hidden = !sessionStorage.token;
  byId("model").hidden = locked;
  byId("status").textContent = locked ? "locked" : problem ? "stale" : "live";
  document.body.classList.toggle("stale", Boolean(problem));
  if (locked) byId("board").hidden = true;
  const said = problem ? [problem.message, session.stats && "The figures below are out of date."] : session.stats ? troubles(session.stats) : [];
  alertOf("poll", !locked && said.filter(Boolean).join(" "));
  if (!locked) setTimeout(poll, POLL_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.trim();
  byId("token").value = "";
  poll();
});
byId("model").addEventListener("change", (event) => {
  location.search = new URLSearchParams({ model: event.target.value });
});
byId("trend-options").addEventListener("change", showView);
addEventListener("hashchange", showView);
poll();
