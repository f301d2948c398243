// Correcting one mask, by SAM 2's outlines and a brush. Each step is saved as a draft.
import { post } from "../api.js";
import { clamp } from "../dom.js";
import { Outlining, maskPixels } from "../outlining.js";
import { Viewer, stroke } from "../viewer.js";
import { ClassMap } from "./classmap.js";
import { drawRegions } from "./regions.js";
import { run } from "./run.js";

const choice = { tool: "outline", id: null, brushPx: 14 }; // these carry over to the next image

export class Editor {
  /** `opened` is the answer of masks/open. `changed()` follows anything that the panel shows. */
  constructor(opened, changed) {
    const { image, mask, draft } = opened;
    Object.assign(this, { opened, changed, choice, map: new ClassMap(draft ?? mask), before: draft ? [mask] : [], saving: 0, isShown: true, version: 0 });
    if (choice.id === null || (choice.id !== 255 && !run.classes[choice.id])) choice.id = run.background === 0 ? 1 : 0;
    this.viewer = new Viewer({ width: mask.width, height: mask.height, picture: () => ["picture", { image }], draw: (context) => this.draw(context) });
    this.outlining = new Outlining(this.viewer, "masks/outline", () => ({ image }), changed);
    this.viewer.element.classList.add("aiming");
    this.viewer.canvas.addEventListener("pointermove", (event) => this.hover(this.viewer.pointOf(event)));
    this.viewer.canvas.addEventListener("pointerleave", () => this.hover(null));
    this.viewer.tool = choice.tool === "brush" ? this.brush : this.outlining;
  }

  brush = {
    press: (point, event) => {
      if (event.altKey || event.shiftKey) return false;
      this.before.push(this.map.runs());
      this.last = point;
      this.brush.drag(point);
      return true;
    },
    drag: (point) => {
      this.map.line(choice.id, this.last, point, choice.brushPx / this.viewer.scale);
      this.last = point;
      this.isShown = true;
      this.viewer.redraw();
    },
    release: () => this.save(),
    click: (_, event) => event.button === 0 && this.save(),
  };

  use(tool) {
    choice.tool = tool;
    this.viewer.tool = tool === "brush" ? this.brush : this.outlining;
    this.dropOutline();
  }

  hover(point) {
    this.pointer = point;
    if (choice.tool === "brush") this.viewer.redraw();
  }

  resizeBrush(factor) {
    choice.brushPx = clamp(choice.brushPx * factor, 2, 150);
    this.use("brush");
  }

  dropOutline() {
    this.outlining.clear();
    this.outlining.refresh();
  }

  toggle() {
    this.isShown = !this.isShown;
    this.outlining.refresh();
  }

  /** Take a class for the brush, and give it to the outline if there is one. */
  async choose(id = choice.id) {
    choice.id = id;
    const mask = this.outlining.isStarted && await this.outlining.mask();
    this.dropOutline();
    if (!mask) return;
    const inside = maskPixels(mask), { x: left, y: top, width, height } = mask;
    this.before.push(this.map.runs());
    this.map.paint(id, [left, top, left + width, top + height], (x, y) => inside[(y - top) * width + x - left]);
    await this.save();
  }

  /** Go on from the next labeller's mask. */
  nextVersion() {
    const versions = [this.opened.mask, ...this.opened.others];
    this.version = (this.version + 1) % versions.length;
    this.before.push(this.map.runs());
    this.map.set(versions[this.version]);
    return this.save();
  }

  /** Take back a click or a step. False if there is none. */
  back() {
    if (this.outlining.isStarted) this.outlining.back();
    else if (!this.before.length) return false;
    else {
      this.map.set(this.before.pop());
      this.save();
    }
    return true;
  }

  get body() {
    return { image: this.opened.image, seen: { ...this.opened.seen, classes: this.classes() }, mask: this.map.runs() };
  }

  /** The classes that it was opened with, and any that were added in the meantime. */
  classes() {
    const { classes } = this.opened.seen;
    return [...classes, ...run.classes.slice(classes.length).map(({ name }) => name)];
  }

  async save() {
    this.saving += 1;
    this.isShown = true;
    this.outlining.refresh();
    try {
      await post("masks/draft", this.before.length ? this.body : { ...this.body, mask: null });
      this.hasFailed = false;
    } catch (error) {
      this.hasFailed = true;
      throw error;
    } finally {
      this.saving -= 1;
      this.changed();
    }
  }

  draw(context) {
    const { scale } = this.viewer;
    context.globalAlpha = this.outlining.answer ? 0.25 : 1; // so that the outline stands out
    if (this.isShown) context.drawImage(this.map.canvas, 0, 0);
    context.globalAlpha = 1;
    drawRegions(context, this.viewer, this.opened.image);
    this.outlining.draw(context);
    if (choice.tool !== "brush" || !this.pointer) return;
    const ring = new Path2D();
    ring.arc(this.pointer.x, this.pointer.y, choice.brushPx / scale, 0, 2 * Math.PI);
    stroke(context, ring, "#fff", 1, scale);
  }
}
