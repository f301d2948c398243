// The studio of a `fit` run.
import { h } from "../dom.js";
import { start } from "../shell.js";
import { classes } from "./classes.js";
import { dives } from "./dives.js";
import { masks } from "./masks.js";
import { progress } from "./progress.js";
import { questions } from "./questions.js";
import { refresh, run } from "./run.js";
import { undo } from "./undo.js";

const sheet = h("link", { rel: "stylesheet", href: "/static/fit/style.css" });
await Promise.all([new Promise((onload) => document.head.append(Object.assign(sheet, { onload }))), refresh()]);
const asking = run.unit === "points" ? [questions, masks] : [masks, questions];
await start({ screens: run.isSimulation ? [progress, dives] : [...asking, dives, progress, classes], changed: refresh, undo });
