// Learned texts, suspects first. The list changes only when it is asked for, so no row moves under the hand.

import { callModel, knownLabels, moderator, query, reporting, takeBack, teach } from "./api.js";
import { choices } from "./choices.js";
import { button, byId, html, named, note, setOptions } from "./dom.js";

const SHOWN = 20;
const form = byId("text-options"), options = form.elements;

function row(item) {
  const { id, version } = item, actions = html("div", { class: "receipt" });
  const act = (action) => () => reporting("texts", action);
  const offer = (...said) => actions.replaceChildren(...said, button("Correct", correct), button("Forget", askToForget));

  function correct() {
    const save = (chosen) => reporting("texts", async () => {
      const by = moderator();
      await teach({ id, version }, chosen);
      actions.replaceChildren(`Now ${named(chosen)}.`, button("Undo", act(async () => {
        await takeBack({ id, by });
        offer("Taken back.");
      })));
    });
    actions.replaceChildren(button("Cancel", () => offer()), choices({ labels: [item.labels ?? item.predicted ?? []].flat() }, save).node);
  }
  function askToForget() {
    actions.replaceChildren("This cannot be undone.", button("Keep", () => offer()), button("Forget it", act(async () => {
      await callModel("forget", { ids: [id] });
      actions.replaceChildren("Forgotten.");
    })));
  }

  const doubt = item.doubt > 0.5 && `the model would say ${named(item.predicted)}`;
  offer();
  return html(
    "li", {}, html("p", { class: "text", dir: "auto" }, item.text),
    note([html("b", {}, named(item.labels ?? item.label)), ...[item.by && `by ${item.by}`, doubt].filter(Boolean).map((part) => ` · ${part}`)]),
    actions,
  );
}

export async function openTexts() {
  setOptions(options.label, ["", ...knownLabels()], "any");
  byId("texts").replaceChildren(note("Scoring the texts…"));
  const { items } = await callModel(`texts?${query({ suspect: true, limit: SHOWN, label: options.label.value, by: options.by.value.trim() })}`);
  byId("texts").replaceChildren(...(items.length ? items.map(row) : [note("No learned text matches.")]));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  reporting("texts", openTexts);
});
