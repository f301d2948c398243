// Small things that several screens show.
import { h } from "../dom.js";
import { link } from "../shell.js";
import { isDropped, isKept, isNearMiss } from "./store.js";

export function stateTag(card) {
  if (card.pending) return h("span.tag.accent", null, "tracking…");
  if (isDropped(card)) return h("span.tag.bad", null, "dropped");
  if (isKept(card)) return h("span.tag.good", null, card.decision);
  if (isNearMiss(card)) return h("span.tag.warn", null, "near miss");
  return card.decision === "new" ? h("span.tag.accent", null, "new") : null;
}

export const percent = (share) => (share == null ? null : `${Math.round(100 * share)}%`);

/** Marks a value that a person has measured. */
export const byPerson = (row, ...words) =>
  words.some((word) => row.by_person?.split(" ").includes(word)) && h("span.person", { title: "Measured by a person" }, "✎");

/** The address that shows a track or a near miss in its source. */
export const linkTo = ({ source, id, frame, box }) =>
  link("watch", id === null ? { source, frame, box: box.join(",") } : { source, frame, track: id });
