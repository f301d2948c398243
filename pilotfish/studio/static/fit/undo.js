// Undo, in the order in which things were done in this tab, and then by what the screen is about.
import { post } from "../api.js";
import { h } from "../dom.js";
import { dialog, toast } from "../notices.js";
import { pulse } from "../shell.js";
import { run } from "./run.js";

const steps = [];
let screen = {}, last = Promise.resolve();

/** The open screen's `first()` may take an undo, by returning true. `earlier()` undoes older work. */
export const setUndo = (handlers) => { screen = handlers; };

/** Remember how to take back what was just done. */
export const did = (back) => steps.push(back);

async function undoChange(change) {
  await post("undo", { change });
  await pulse();
  toast(`Took back ${change}.`);
}

/** Make a change to masks, classes or regions. `after()` follows its undo. */
export async function change(path, body, after = () => {}) {
  const what = await post(path, body);
  did(() => undoChange(what).then(after));
  await pulse();
}

/** That change may be weeks old, or somebody else's, so it is named first. */
function undoEarlierChange() {
  const what = run.lastChange;
  if (!what) return toast("There is nothing to undo.");
  return dialog("Undo", h("p", null, `Take back ${what}?`), "Undo", () => undoChange(what));
}

export function undo() {
  if (screen.first?.()) return;
  const next = last.then(() => (steps.pop() ?? screen.earlier ?? undoEarlierChange)());
  last = next.catch(() => {});
  return next;
}
