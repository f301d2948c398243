// Questions one after another: what is at this point?
import { get, post } from "../api.js";
import { button, fill, h } from "../dom.js";
import { toast } from "../notices.js";
import { go, link, pulse, remember, setKeys, update as updateScreen } from "../shell.js";
import { labelOf, nameOf, palette, paletteKeys, swatch } from "./palette.js";
import { current, moreLike, putFirst, remove, topUp } from "./queue.js";
import { folderOf, idle, run, shortName, trainButton } from "./run.js";
import { SpotCanvas } from "./spots.js";
import { did, setUndo } from "./undo.js";

let lastAnswer;

/** Withdraw an answer, by default the newest, and ask its question again. */
async function undoAnswer(point) {
  const question = await post("answer/undo", { point });
  if (!question) return toast("There is nothing to undo.");
  lastAnswer = null;
  putFirst(question);
  if (document.querySelector(".screen.questions")) updateScreen();
  else go("questions");
  toast("Took back the last answer.");
}

function open(element, { point }) {
  const whole = new SpotCanvas("whole", 15), close = new SpotCanvas("close", 20);
  const [count, caption, choices, last, rest] = [h(".bar"), h("p.quiet.caption"), h(".scrolls"), h("p.last"), h(".empty")];
  const work = [
    h(".column", null, count, whole.element, caption),
    h(".panel.side", null, close.element, h("h2", null, "What is at the point?"), choices, last),
  ];
  let shown = null, isSaving = false, isOpen = true, classes;

  async function answer(id) {
    const question = shown;
    if (!question || isSaving) return;
    isSaving = true;
    try {
      await post("answer", { image: question.image, x: question.x, y: question.y, label: labelOf(id) });
      did(() => undoAnswer(question.id));
      remove(question.id);
      lastAnswer = id;
      if (!current()) await topUp();
      await draw();
    } finally {
      isSaving = false;
    }
    if (current()) await update();
    else await pulse(); // which starts the training
  }

  const inDive = () => shown?.image.startsWith("train/") && go("dives", { folder: folderOf(shown.image), image: shown.image, x: shown.x, y: shown.y });
  const similar = () => shown && moreLike(shown);

  async function draw() {
    const question = current(), pictures = await question?.pictures;
    if (question !== current() || !isOpen) return;
    const { answered, budget } = run.tally;
    if (!question) {
      shown = null;
      delete element.dataset.question;
      setKeys([]);
      const none = [h("h2", null, "No questions now"), h("p", null, "Find a spot in a dive and ask for more like it."),
        h(".buttons", null, h("a.button", { href: link("dives") }, "Go to the dives"), run.unit === "points" && trainButton())];
      return fill(element, fill(rest, run.unit === "points" ? idle(none) : none));
    }
    if (!shown) fill(element, work);
    fill(count,
      run.unit === "points" && [h("strong", null, `${answered} of ${budget} answers`), h("progress.wide", { value: answered, max: budget })],
      h(".spacer"),
      button("More like this", similar, { key: "M", disabled: !run.model }),
      button("See it in the dive", inDive, { key: "V", disabled: !question.image.startsWith("train/") }));
    fill(last, lastAnswer != null && ["Saved as ", swatch(lastAnswer), h("span", null, nameOf(lastAnswer))]);
    if (!shown || classes !== JSON.stringify(run.classes)) {
      classes = JSON.stringify(run.classes);
      fill(choices, palette(answer));
      setKeys([...paletteKeys(answer, "answer"),
        { keys: ["m"], label: "more like this", run: similar },
        { keys: ["v"], label: "see it in the dive", run: inDive }]);
    }
    if (question === shown) return;
    shown = question;
    whole.show(pictures[0], question);
    close.show(pictures[1], question);
    fill(caption, pictures.problem ? h("span.problem", null, pictures.problem.message) : `${shortName(question.image)} · ${question.reason}`);
    element.dataset.question = question.id;
  }

  const update = () => (current() && current() !== shown ? draw() : Promise.resolve()).then(topUp).then(draw);

  setUndo({ earlier: undoAnswer });
  remember("questions");
  (point ? get("question", { point }).then(putFirst) : Promise.resolve()).then(update);
  return { update, jobsChanged: () => shown || draw(), close: () => { isOpen = false; setUndo({}); } };
}

export const questions = { name: "questions", title: "Questions", open };
