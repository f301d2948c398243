// The next questions, with their pictures loaded ahead. It outlasts the screen.
import { Unreachable, ask, get } from "../api.js";
import { counted } from "../dom.js";
import { toast } from "../notices.js";
import { run } from "./run.js";
import { closeView, loadView } from "./spots.js";

const AHEAD = 4, WHOLE_PX = 1600, CLOSE_PX = 640;

const waiting = [];
let edits = 0, regions;

function prepared(question) {
  const { image, width, height } = question, side = Math.min(Math.round(innerWidth * devicePixelRatio), WHOLE_PX);
  const pictures = Promise.all([loadView(image, { x: 0, y: 0, width, height }, side), loadView(image, closeView(question), CLOSE_PX)]);
  return { ...question, pictures: pictures.catch((problem) => (problem instanceof Unreachable ? Promise.reject(problem) : { problem })) };
}

export const current = () => waiting[0];

/** Top up from the server. Those that are loaded stay, also when training brings better ones. */
export async function topUp() {
  const before = edits, { questions, tally } = await get("questions");
  if (before !== edits) return;
  run.tally = tally;
  if (regions !== JSON.stringify(run.regions) && regions !== undefined) waiting.length = 0;
  regions = JSON.stringify(run.regions);
  if (!questions.length) waiting.splice(0, Infinity, ...waiting.filter((one) => one.isFirst));
  for (const question of questions) {
    const isNew = !waiting.some(({ id }) => id === question.id);
    if (isNew && waiting.length < Math.min(AHEAD, questions.length)) waiting.push(prepared(question));
  }
}

export function putFirst(question) {
  remove(question.id);
  waiting.unshift({ ...prepared(question), isFirst: true });
}

export function remove(id) {
  edits += 1;
  waiting.splice(0, Infinity, ...waiting.filter((one) => one.id !== id));
}

/** Find spots like one, and ask about them next. A person may go on answering meanwhile. */
export async function moreLike({ image, x, y }) {
  const say = () => toast("Looking for more like this…"), saying = setInterval(say, 2000);
  say();
  const found = await ask("similar", { image, x, y }).finally(() => clearInterval(saying));
  edits += 1;
  waiting.splice(document.querySelector("[data-question]") ? 1 : 0);
  await topUp();
  toast(found.length ? `The next ${counted(found.length, "question")} will be like it.` : "Nothing else is like it.");
  return found.length > 0;
}
