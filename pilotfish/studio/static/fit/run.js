// What all screens know of the run, and the parts that several of them show.
import { get, post } from "../api.js";
import { button, h } from "../dom.js";
import { dialog } from "../notices.js";
import { jobs, pulse } from "../shell.js";

export const IGNORE = 255;

/** The server's /api/state. */
export const run = {};
export const refresh = async () => Object.assign(run, await get("state"));

export const isTraining = () => jobs.get("fit")?.state === "running";
export const train = (budget) => post("train", { budget }).then(pulse);

export const trainButton = (kind) =>
  run.canTrain && button(isTraining() ? "Training…" : "Train now", () => train(), { kind, disabled: isTraining() });

/** Raise the budget, so that the run asks for more. */
export function askForMore() {
  const unit = run.unit === "points" ? "answers" : "masks", { budget } = run.tally;
  const input = h("input", { name: "more", type: "number", min: 1, required: true, value: Math.ceil(budget / 2), "aria-label": `More ${unit}` });
  return dialog("Go on labelling", [h("p.quiet", null, `How many more ${unit}? The learning curve goes on from where it is.`), input],
    "Ask for more", ({ more }) => train(budget + Number(more)));
}

/** What stands in for a screen's work while there is none. */
export function idle(otherwise) {
  if (isTraining()) return [h("h2", null, "Training"), h("p", null, "The model is learning from your labels, and then chooses what to ask next."), h("p", null, jobs.get("fit").detail)];
  if (!run.finished) return otherwise;
  return [h("h2", null, "All done"), h("p", null, run.finished),
    h(".buttons", null, h("a.button", { href: "#progress" }, "See the progress"), run.canTrain && button("Go on labelling", askForMore, { kind: "primary" }))];
}

/** The file name in an image's id. */
export const shortName = (image) => image.split("/").at(-1);
export const folderOf = (image) => image.split("/").slice(1, -1).join("/");

/** The ignored regions that hold for an image. */
export const regionsOf = (image) =>
  run.regions.filter(({ folder }) => !folder || `${folderOf(image)}/`.startsWith(`${folder}/`));
