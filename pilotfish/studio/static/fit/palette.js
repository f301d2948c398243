// The classes with their colours and keys.
import { button, h } from "../dom.js";
import { askText, dialog, toast } from "../notices.js";
import { IGNORE, run } from "./run.js";
import { change } from "./undo.js";

const KEYS = "123456789qwertyuipasdfghjkl"; // the bottom row and O are for commands

export const keyOf = (id) => (id === IGNORE ? "X" : KEYS[id]?.toUpperCase());
export const nameOf = (id) => (id === IGNORE ? "cannot tell" : run.classes[id]?.name);
export const colourOf = (id) => run.classes[id]?.colour ?? "#e0e0c0";
export const swatch = (id) => h(id === IGNORE ? "i.swatch.unknown" : "i.swatch", { style: { "--colour": colourOf(id) } });

/** The name to store for a class id; null is "cannot tell". */
export const labelOf = (id) => (id === IGNORE ? null : run.classes[id].name);

/** A button for each class and for "cannot tell". `choose` gets the id. */
export const palette = (choose, { chosen, disabled } = {}) =>
  h(".palette", null, [...run.classes.keys(), IGNORE].map((id) =>
    button([swatch(id), h("span", null, nameOf(id))], () => choose(id), { key: keyOf(id), "aria-pressed": id === chosen && "true", disabled })));

/** The keys that go with it. */
export function paletteKeys(choose, label) {
  const keys = [...KEYS.slice(0, run.classes.length)];
  return [
    { keys, shown: `1–${keys.at(-1).toUpperCase()}`, label, run: ({ key }) => choose(KEYS.indexOf(key.toLowerCase())) },
    { keys: ["x"], label: "cannot tell", run: () => choose(IGNORE) },
    { keys: ["/"], label: "a class by its name", quiet: keys.length === run.classes.length, run: () => findClass(choose) },
    { keys: ["n"], label: "new class", run: addClass },
  ];
}

async function findClass(choose) {
  const names = run.classes.map(({ name }) => name);
  const text = (await askText("Class", "Type its name, or enough of it.", "", names))?.toLowerCase();
  if (!text) return;
  const exact = names.filter((name) => name.toLowerCase() === text);
  const found = exact.length ? exact : names.filter((name) => name.toLowerCase().includes(text));
  if (found.length === 1) choose(names.indexOf(found[0]));
  else toast(`${found.length ? "Several classes have" : "No class has"} “${text}” in its name.`, true);
}

/** A dialog that asks for a class's name, and sends it with `body(name)`. */
export function nameDialog(title, hint, action, value, body) {
  const input = h("input", { name: "name", value, required: true, autocomplete: "off", maxlength: 60, "aria-label": "Name" });
  const answer = dialog(title, [h("p.quiet", null, hint), input], action, ({ name }) => change("classes", body(name)));
  input.select();
  return answer;
}

export const addClass = () =>
  nameDialog("New class", "Labels from before do not count against it: it may be anywhere in them.", "Add", "", (name) => ({ action: "add", name }));
