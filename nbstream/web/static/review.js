// Review shows one text at a time, and moves on only once its label is saved.

import { callModel, moderator, query, session, takeBack, teach } from "./api.js";
import { choices } from "./choices.js";
import { button, byId, html, named, note } from "./dom.js";

const SETTLE_MS = 400; // Nobody has read a text this soon, so a press was meant for the one before.
const SKIPS_KEPT = 30, PREDICTION_MS = 1500;
const skipped = [], done = [];
let shown = null, busy = false;

function tell(message, { isProblem = false } = {}) {
  byId("reviewed").replaceChildren(message, ...(done.length ? [button([html("kbd", {}, "u"), "Undo"], undo)] : []));
  byId("reviewed").classList.toggle("problem", isProblem);
}

/** Do one thing at a time. If it fails, the text stays. */
async function alone(action) {
  if (busy) return;
  busy = true;
  try {
    await action();
  } catch (error) {
    tell(`That did not go through. ${error.message}`, { isProblem: true });
  } finally {
    busy = false;
  }
}

const isSettled = () => shown && performance.now() - shown.at > SETTLE_MS;

async function show(item) {
  const asking = callModel("classify?explain=true", { items: [{ text: item.text, tags: item.tags }] }, PREDICTION_MS);
  const prediction = await asking.then((answer) => answer.predictions[0], () => item);
  const controls = choices(prediction, (chosen) => isSettled() && give(item, chosen));
  const about = [item.audit && "random audit", ...Object.entries(item.tags).map((tag) => tag.join(": ")), item.id];
  shown = { item, press: controls.press, at: performance.now() };
  byId("review").replaceChildren(
    html("p", { class: "text", dir: "auto" }, item.text),
    note(about.filter(Boolean).join(" · ")),
    controls.node,
    button([html("kbd", {}, "s"), "Skip"], skip),
  );
}

async function next() {
  shown = null;
  byId("review").inert = true;
  try {
    const skips = skipped.slice(-SKIPS_KEPT).map((id) => `&${query({ skip: id })}`).join("");
    const { items: [item] } = await callModel(`review?${query({ limit: 1, by: moderator() })}${skips}`);
    if (item) await show(item);
  } finally {
    if (!shown) byId("review").replaceChildren(note("Nothing to review. Texts that the model is unsure of appear here as they are classified."));
    byId("review").inert = false;
  }
}

// The label goes without its text, so that one which was deleted or edited meanwhile is not learned.
const give = (item, chosen) => alone(async () => {
  const { id, version, text } = item;
  try {
    await teach({ id, version, if_unlabelled: true }, chosen);
    done.push({ ...item, by: moderator() });
    tell(`“${text.slice(0, 60)}” is now ${named(chosen)}.`);
  } catch (error) {
    if (error.status !== 422) throw error;
    tell(`Not saved. ${error.message} Skip it, or choose another label.`, { isProblem: true });
    return;
  }
  await next().catch(() => {}); // The label is saved, and the next poll asks again.
});

const skip = () => isSettled() && alone(() => {
  skipped.push(shown.item.id);
  return next();
});

const undo = () => done.length && alone(async () => {
  const { unknown, removed } = await takeBack(done.at(-1)), item = done.pop();
  tell(unknown ? "That text has been deleted or relabelled meanwhile." : "The label was taken back.");
  if (removed) await callModel("classify", { items: [{ id: item.id, text: item.text, tags: item.tags }] }); // It waits for a label again.
  if (!unknown) await show(item);
});

export const refreshReview = () => shown || !session.stats || alone(next);

function isInSight(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

document.addEventListener("keydown", (event) => {
  const { target } = event, key = event.key?.toLowerCase();
  if (byId("view-review").hidden || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (target.matches("input, textarea, select") || (key === "enter" && target.matches("button, a"))) return;
  if (key === "u") undo();
  else if (!shown || !isInSight(byId("review").firstChild)) return;
  else if (key === "s") skip();
  else if (!shown.press(key)) return;
  event.preventDefault();
});

byId("moderator").value = moderator();
byId("moderator").addEventListener("change", ({ target }) => {
  localStorage.moderator = target.value.trim();
  target.value = moderator();
});
