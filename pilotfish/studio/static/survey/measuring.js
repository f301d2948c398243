// A viewer's tool for a length: drag the ends of the centreline, or click a line from snout to tail.
import { dot, pathOf, stroke } from "../viewer.js";

const GRIP_PX = 12;
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const pairs = (flat) => flat.flatMap((x, at) => (at % 2 ? [] : [[x, flat[at + 1]]]));

/** A line whose last point is moved, without the points that the end has been pulled back over. */
function withEnd(line, end) {
  const kept = line.slice(0, -1);
  const isPassed = ([ax, ay], [bx, by]) => (bx - ax) * (end[0] - bx) + (by - ay) * (end[1] - by) < 0.5 * apart([ax, ay], [bx, by]) ** 2;
  while (kept.length > 1 && isPassed(kept.at(-2), kept.at(-1))) kept.pop();
  return [...kept, end];
}

export class Measuring {
  /** `animal` is the track's entry in the frame, and `changed()` follows each step. */
  constructor(viewer, animal, changed) {
    Object.assign(this, { viewer, changed, isChanged: false, isDrawing: false });
    this.points = animal.line ?? pairs(animal.centreline);
  }

  press({ x, y }) {
    const ends = this.isDrawing ? [] : [this.points[0], this.points.at(-1)];
    this.grip = ends.findIndex((end) => apart(end, [x, y]) * this.viewer.scale < GRIP_PX);
    this.before = this.points;
    return this.grip >= 0;
  }

  drag({ x, y }) {
    this.points = this.grip ? withEnd(this.before, [x, y]) : withEnd(this.before.toReversed(), [x, y]).reverse();
    this.moved();
  }

  click({ x, y }) {
    if (this.grip >= 0) return;
    this.points = [...(this.isDrawing ? this.points : []), [x, y]];
    this.isDrawing = true;
    this.moved();
  }

  back() {
    if (this.isDrawing) this.points = this.points.slice(0, -1);
    this.moved();
  }

  moved() {
    this.isChanged = true;
    this.viewer.redraw();
    this.changed();
  }

  get lengthPx() {
    return this.points.slice(1).reduce((sum, point, at) => sum + apart(point, this.points[at]), 0);
  }

  draw(context) {
    const { scale } = this.viewer;
    stroke(context, pathOf([this.points.flat()], false), "#7fe7f7", 1.5, scale);
    this.points.forEach(([x, y], at) => {
      const isEnd = at === 0 || at === this.points.length - 1;
      if (isEnd || this.isDrawing) dot(context, x, y, at ? "#7fe7f7" : "#fff", isEnd ? 5 : 2.5, scale);
    });
  }
}
