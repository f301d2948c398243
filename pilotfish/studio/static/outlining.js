// A viewer's tool that asks SAM 2 for a mask: click on the thing, right-click beside it, or box it.
import { ask } from "./api.js";
import { dot, pathOf, stroke } from "./viewer.js";

export class Outlining {
  /** `body()` gives what the route at `path` needs beside the clicks. `changed()` follows each step. */
  constructor(viewer, path, body, changed = () => {}) {
    Object.assign(this, { viewer, path, body, changed });
    this.clear();
  }

  clear() {
    Object.assign(this, { points: [], box: null, answer: null, asking: null });
  }

  get isStarted() {
    return Boolean(this.points.length || this.box);
  }

  press = (point, event) => !event.altKey && !event.shiftKey;

  drag(point, from) {
    const start = this.viewer.within(from);
    const [x, y] = [Math.min(point.x, start.x), Math.min(point.y, start.y)];
    this.box = [x, y, Math.abs(point.x - start.x), Math.abs(point.y - start.y)];
    this.viewer.redraw();
  }

  release() {
    return this.request();
  }

  click({ x, y }, event) {
    this.points.push([x, y, event.button === 0 && !event.shiftKey]);
    return this.request();
  }

  /** Take back the last click, or else the box. */
  back() {
    if (!this.points.pop()) this.box = null;
    if (this.isStarted) return this.request();
    this.clear();
    this.refresh();
  }

  refresh() {
    this.viewer.element.classList.toggle("busy", Boolean(this.asking));
    this.viewer.redraw();
    this.changed();
  }

  async request() {
    const view = Object.values(this.viewer.view);
    const asking = (this.asking = ask(this.path, { ...this.body(), points: this.points, box: this.box, view }));
    this.refresh();
    try {
      const answer = await asking;
      if (this.asking === asking) this.answer = answer;
    } catch (error) {
      if (this.asking === asking && !this.points.pop()) this.box = null;
      throw error;
    } finally {
      if (this.asking === asking) this.asking = null;
      this.refresh();
    }
  }

  /** The mask, once the last click has its answer; null if there is none. */
  async mask() {
    const answer = (await this.asking) ?? this.answer;
    return answer?.mask.width ? answer.mask : null;
  }

  draw(context) {
    const { scale } = this.viewer;
    if (this.answer) {
      const path = pathOf(this.answer.outlines);
      context.fillStyle = "#4cc2d640";
      context.fill(path, "evenodd");
      stroke(context, path, "#7fe7f7", 2, scale);
    }
    if (this.box) {
      const path = new Path2D();
      path.rect(...this.box);
      stroke(context, path, "#fff", 1, scale);
    }
    for (const [x, y, inside] of this.points) dot(context, x, y, inside ? "#5fd68b" : "#f2766b", 4, scale);
  }
}

/** A mask from the server as one byte for each of its pixels, row by row. */
export function maskPixels({ bits, width, height }) {
  const bytes = atob(bits);
  return Uint8Array.from({ length: width * height }, (_, at) => (bytes.charCodeAt(at >> 3) >> (7 - (at & 7))) & 1);
}
