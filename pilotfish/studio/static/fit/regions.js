// Ignored regions on a viewer, and the tool that draws a new one.
import { h } from "../dom.js";
import { dialog } from "../notices.js";
import { stroke } from "../viewer.js";
import { regionsOf } from "./run.js";
import { change } from "./undo.js";

function shade(context, box, scale) {
  const path = new Path2D();
  path.rect(...box);
  context.fillStyle = "#11181dc8";
  context.fill(path);
  stroke(context, path, "#93a5b1", 1, scale);
}

export function drawRegions(context, { width, height, scale }, image) {
  for (const { left, top, right, bottom } of regionsOf(image)) {
    shade(context, [left * width, top * height, (right - left) * width, (bottom - top) * height], scale);
  }
}

export class RegionTool {
  /** `ended()` follows when the region is stored or given up. */
  constructor(viewer, dive, ended) {
    Object.assign(this, { viewer, dive, ended, corners: null });
  }

  press = () => true;

  drag(point, from) {
    const start = this.viewer.within(from);
    this.corners = [Math.min(point.x, start.x), Math.min(point.y, start.y), Math.max(point.x, start.x), Math.max(point.y, start.y)];
    this.viewer.redraw();
  }

  async release() {
    const { viewer: { width, height }, dive } = this, box = this.corners.map((at, index) => at / (index % 2 ? height : width));
    await dialog("Ignore this region",
      [h("p.quiet", null, "It is left out of training, scores and questions. Labels in it are kept."),
        h("select", { name: "within", "aria-label": "Where" },
          h("option", { value: "" }, "In all images"), dive.folder && h("option", { value: dive.folder }, `Only in ${dive.name}`))],
      "Ignore", ({ within }) => change("regions", { box, within }));
    this.ended();
  }

  draw(context) {
    if (!this.corners) return;
    const [left, top, right, bottom] = this.corners;
    shade(context, [left, top, right - left, bottom - top], this.viewer.scale);
  }
}
