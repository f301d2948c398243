// Small things that several screens show.
import { button, h } from "../dom.js";
import { go, link } from "../shell.js";
import { finished, isDropped, isKept, isNearMiss, survey } from "./store.js";

export function stateTag(card) {
  if (card.pending) return h("span.tag.accent", null, "tracking…");
  if (isDropped(card)) return h("span.tag.bad", null, survey.droppedWord);
  if (isKept(card)) return h("span.tag.good", null, card.decision);
  if (isNearMiss(card)) return h("span.tag.warn", null, "near miss");
  return card.decision === "new" ? h("span.tag.accent", null, "new") : null;
}

/** `actions` are key bindings. Those with a `group` get a button with their `title`. */
export function buttonsOf(actions) {
  const groups = Map.groupBy(actions.filter((action) => action?.group), (action) => action.group);
  return [...groups].map(([name, own]) => h("section", null, h("h3", null, name),
    h(".buttons", null, own.map(({ title, keys, shown, run, kind, label, isPressed }) =>
      button(title, run, { key: shown ?? keys?.[0].toUpperCase(), kind, title: label, "aria-pressed": isPressed && "true" })))));
}

export const sourcePicker = (chosen) =>
  h("select", { "aria-label": "Source", onchange: ({ target }) => go("watch", { source: target.value }) },
    finished().map(({ name }) => h("option", { value: name, selected: name === chosen }, name)));

/** A large number with its meaning, for a row of `.figures`. */
export const figure = (value, text) => h("div", null, h("b", null, value), text);

export const percent = (share) => (share == null ? null : `${Math.round(100 * share)}%`);

/** Marks a value that a person has measured. */
export const byPerson = (row, ...words) =>
  words.some((word) => row.by_person?.split(" ").includes(word)) && h("span.person", { title: "Measured by a person" }, "✎");

/** The address that shows a track or a near miss in its source. */
export const linkTo = ({ source, id, frame, box }) =>
  link("watch", id === null ? { source, frame, box: box.join(",") } : { source, frame, track: id });
