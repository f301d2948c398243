// The masks that wait for a person: correct one, say that it is done, and the next is there.
import { get, post } from "../api.js";
import { button, fill, h } from "../dom.js";
import { toast } from "../notices.js";
import { go, link, remember, report, setKeys } from "../shell.js";
import { Editor } from "./editor.js";
import { nameOf, palette, paletteKeys } from "./palette.js";
import { idle, run, shortName, trainButton } from "./run.js";
import { change, setUndo } from "./undo.js";

const KINDS = { requested: "Requested", begun: "Begun", disagreement: "Disagreements", older: "To revisit", model: "Model-labelled" };
const STARTS = { prelabel: "The colours are the model’s guess.", stored: "This is its stored mask.", blank: "" };
const LISTED = 200;

function open(element, parameters) {
  const [list, bar, stage, hint, side] = [h(".scrolls.list"), h(".bar"), h(".column"), h("p.quiet.caption"), h(".panel.side")];
  const work = [h(".panel.worklist", null, list), h(".column", null, bar, stage, hint), side];
  let wanted = [], editor = null, opening = null, isOpen = true, isBusy = false;

  async function show(image) {
    const mine = (opening = {});
    editor?.viewer.close();
    editor = null;
    delete element.dataset.image;
    remember("masks", image ? { image } : {});
    if (image) fill(stage, h("p.empty", null, "Opening…"));
    else opening = null;
    draw(image);
    if (!image) return;
    const opened = await post("masks/open", { image }).catch((error) => { fill(stage, h("p.empty.problem", null, error.message)); });
    if (opening !== mine || !isOpen || !opened) return;
    editor = new Editor(opened, () => draw());
    fill(stage, editor.viewer.element);
    element.dataset.image = image;
    draw();
  }

  const position = () => wanted.findIndex(({ image }) => image === editor?.opened.image);
  const step = (way) => wanted.length && show(wanted.at((position() + way) % wanted.length).image);

  async function finish(path, body, said) {
    if (!editor || isBusy) return;
    const { image } = editor.opened, at = Math.max(position(), 0);
    isBusy = true;
    try {
      await change(path, body(), () => go("masks", { image, at: Date.now() }));
      wanted = await get("masks");
    } finally {
      isBusy = false;
    }
    toast(`${shortName(image)} ${said}`);
    if (isOpen) await show((wanted[at] ?? wanted[0])?.image);
  }

  const done = () => (editor?.outlining.isStarted ? editor.choose() : finish("masks/done", () => editor.body, "is saved."));
  const skip = () => finish("masks/skip", () => ({ image: editor.opened.image }), "is marked as unusable.");
  const choose = (id) => editor?.choose(id);

  function drawList(open) {
    fill(list, Object.entries(KINDS).map(([kind, title]) => {
      const own = wanted.filter((one) => one.kind === kind);
      return own.length > 0 && [h("h3", null, `${title} (${own.length})`), own.slice(0, LISTED).map(({ image }) =>
        button(shortName(image), () => show(image), { title: image, "aria-current": image === open && "true" }))];
    }));
    work[0].hidden = !wanted.length;
  }

  function instruction() {
    const { outlining, choice, opened, before } = editor;
    if (outlining.asking) return "Outlining…";
    if (outlining.isStarted) return "Press a class’s key to fill the outline. Click to add to it, right-click to take away.";
    const how = choice.tool === "brush" ? `Drag to paint ${nameOf(choice.id)}. Shift-drag moves the picture.` : "Click on a thing, or drag a box around it.";
    return `${before.length ? "" : STARTS[opened.start]} ${how}`;
  }

  function draw(open = editor?.opened.image) {
    if (!isOpen) return;
    if (!opening) {
      setKeys([]);
      const none = [h("h2", null, "No mask is waiting"), h("p", null, "You can draw one for any frame of a dive."),
        h(".buttons", null, h("a.button", { href: link("dives") }, "Go to the dives"), run.unit === "images" && trainButton())];
      return fill(element, h(".empty", null, run.unit === "images" ? idle(none) : none));
    }
    if (!element.contains(stage)) fill(element, work);
    drawList(open);
    if (!editor) return;
    const { choice, opened, outlining } = editor, tool = (name) => ({ "aria-pressed": choice.tool === name && "true" });
    const saved = editor.saving ? "Saving…" : editor.hasFailed ? h("span.problem", null, "Not saved") : editor.before.length > 0 && "Draft saved";
    fill(bar,
      button("Outline", () => editor.use("outline"), { key: "C", ...tool("outline") }),
      button("Brush", () => editor.use("brush"), { key: "B", ...tool("brush") }),
      button(editor.isShown ? "Hide mask" : "Show mask", () => editor.toggle(), { key: "O" }),
      opened.others.length > 0 && button("Other labeller’s", () => editor.nextVersion(), { key: "V" }),
      h(".spacer"), h("span.quiet", null, saved));
    fill(hint, instruction());
    fill(side,
      h("h2", null, shortName(opened.image)), position() >= 0 && h("p.quiet", null, wanted[position()].reason),
      h(".scrolls", null, palette(choose, { chosen: choice.id })),
      h(".bar", null, button("Unusable", skip, { key: "Del" }), h(".spacer"),
        button(outlining.isStarted ? "Fill" : "Done", done, { key: "Enter", kind: "primary" })));
    setKeys([
      ...paletteKeys(choose, "class"),
      { keys: ["c"], label: "outline by clicks", quiet: true, run: () => editor?.use("outline") },
      { keys: ["b"], label: "brush", quiet: true, run: () => editor?.use("brush") },
      { keys: [",", "."], shown: ", .", label: "brush size", repeats: true, run: ({ key }) => editor?.resizeBrush(key === "." ? 1.3 : 1 / 1.3) },
      { keys: ["o"], label: "hide or show the mask", quiet: true, run: () => editor?.toggle() },
      opened.others.length > 0 && { keys: ["v"], label: "the other labeller’s mask", quiet: true, run: () => editor?.nextVersion() },
      { keys: ["escape"], shown: "Esc", label: "drop the outline", run: () => editor?.dropOutline() },
      wanted.length > 1 && { keys: ["arrowleft", "arrowright"], shown: "← →", label: "other images", run: ({ key }) => step(key === "ArrowRight" ? 1 : -1) },
      { keys: ["enter"], shown: "Enter", label: "done", run: done },
      { keys: ["delete"], shown: "Del", label: "unusable image", quiet: true, run: skip },
      ...editor.viewer.keys,
    ]);
  }

  async function update() {
    wanted = await get("masks");
    if (!isOpen || isBusy) return;
    if (!opening) return show(wanted[0]?.image);
    editor?.viewer.redraw();
    draw();
  }

  setUndo({ first: () => editor?.back() });
  if (parameters.image) show(parameters.image).catch(report);
  update();
  return { update, jobsChanged: () => opening || draw(), close: () => { isOpen = false; editor?.viewer.close(); setUndo({}); } };
}

export const masks = { name: "masks", title: "Masks", open };
