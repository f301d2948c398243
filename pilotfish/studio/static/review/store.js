// A run's sources, with their tracks or events as cards,
// as the server last gave it. The page shows a change only once the server has stored it.
import { get, post } from "../api.js";
import { askText, toast } from "../notices.js";
import { update } from "../shell.js";

document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: "/static/review/style.css" }));

export const survey = { names: [], settings: {}, droppedWord: "dropped" };
const byName = new Map();
let serial = 0;

export const sourceNamed = (name) => byName.get(name);
export const sources = () => survey.names.map(sourceNamed);
export const finished = () => sources().filter((source) => source.cards);

/** Every track, event and near miss. A near miss has no `id`. */
export const cards = () => finished().flatMap((source) => source.cards);

export const isShown = (card) => card.id !== null && !["dropped", "withdrawn"].includes(card.decision);
export const isUndecided = (card) => [null, "new"].includes(card.decision);
export const isNearMiss = (card) => card.decision === "withdrawn";
export const isDropped = (card) => card.decision === "dropped";
export const isKept = (card) => !isUndecided(card) && !isNearMiss(card) && !isDropped(card);

const COLOURS = ["#ffc400", "#ff50a0", "#50ff78", "#ff7828", "#be82ff"]; // as in the overlay
export const colourOf = (id) => COLOURS[(id + 4) % COLOURS.length];

function take({ sources: changed, ...rest }) {
  for (const source of changed) {
    if (source.serial < byName.get(source.name)?.serial) continue; // answers may overtake each other
    for (const card of source.cards ?? []) card.source = source.name;
    byName.set(source.name, source);
  }
  Object.assign(survey, rest);
  Object.assign(document.getElementById("undo"), { disabled: !survey.undo, title: survey.undo ? `Undo: ${survey.undo}` : "" });
}

export async function load() {
  const news = await get("survey", { since: serial });
  serial = news.sources.reduce((most, source) => Math.max(most, source.serial ?? 0), serial);
  take(news);
}

export async function change(path, body) {
  const answer = await post(path, body);
  take(answer);
  update();
  return answer;
}

export const edit = (...changes) => change("edit", changes);

export async function undo() {
  const { undone } = await change("undo");
  toast(`Undone: ${undone}`);
}

/** Keep, drop or label tracks and near misses, as one step. */
export const decide = (chosen, action, text = "") =>
  edit(...chosen.map(({ source, id, frame, box }) =>
    (id === null ? { source, action, text, box, frames: [frame, frame] } : { source, action, text, track: id })));

/** The labels that keys 1 to 9 give: the run's targets, then the others as they sort. */
export function labels() {
  const used = [...new Set(cards().map((card) => card.label))].sort();
  return [...new Set([survey.target, used].flat())].filter(Boolean);
}

export async function relabel(chosen) {
  const label = await askText("Label", `What ${chosen.length > 1 ? "these are" : "this is"}. Choose a name, or type a new one.`, "", labels());
  if (label) await decide(chosen, "label", label);
  return Boolean(label);
}
