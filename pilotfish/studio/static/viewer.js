// A picture that zooms and pans. It is drawn only together with the data of the same frame.
import { Unreachable, getBlob } from "./api.js";
import { clamp, h } from "./dom.js";

const DRAG_PX = 5, MOST_ZOOM = 16;

export class Viewer {
  /**
   * `picture(frame)` gives the [path, parameters] of a route that takes a view, `load(frame)` a
   * promise of what lies over it, and `draw(context, shown)` draws that in pixels of the frame.
   *
   * A `tool` may have press(point, event), which returns true to take the drag, drag(point, from),
   * release(point, from) and click(point, event). Any other drag pans.
   */
  constructor({ width, height, picture, load = async () => null, draw = () => {}, onshown = () => {} }) {
    Object.assign(this, { width, height, picture, load, draw, onshown, tool: {}, shown: null, frame: 0 });
    this.canvas = h("canvas");
    this.message = h("p.message");
    this.element = h(".viewer", null, this.canvas, this.message);
    this.centre = { x: width / 2, y: height / 2 };
    this.zoom = 1; // the whole picture fits at 1
    this.watcher = new ResizeObserver(() => this.moved());
    this.watcher.observe(this.element);
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 40 : 1), -150, 150) / 400), this.pointOf(event));
    }, { passive: false });
    this.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    this.canvas.addEventListener("pointerdown", (event) => this.pressed(event));
  }

  close() {
    this.watcher.disconnect();
    this.onshown = () => {};
  }

  /** Screen pixels for one of the frame. */
  get scale() {
    const { clientWidth, clientHeight } = this.element;
    return this.zoom * Math.min(clientWidth / this.width, clientHeight / this.height) || 1;
  }

  /** The whole pixels of the frame that are in view. */
  get view() {
    const [across, down] = [this.element.clientWidth, this.element.clientHeight].map((side) => side / this.scale / 2);
    const x = clamp(Math.floor(this.centre.x - across), 0, this.width - 1);
    const y = clamp(Math.floor(this.centre.y - down), 0, this.height - 1);
    const width = clamp(Math.ceil(this.centre.x + across), x + 1, this.width) - x;
    return { x, y, width, height: clamp(Math.ceil(this.centre.y + down), y + 1, this.height) - y };
  }

  pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return {
      x: this.centre.x + (clientX - left - width / 2) / this.scale,
      y: this.centre.y + (clientY - top - height / 2) / this.scale,
    };
  }

  holds = ({ x, y }) => x >= 0 && y >= 0 && x < this.width && y < this.height;
  within = ({ x, y }) => ({ x: clamp(x, 0, this.width), y: clamp(y, 0, this.height) });

  zoomBy(factor, about = this.centre) {
    const zoom = clamp(this.zoom * factor, 1, Math.max((MOST_ZOOM * this.zoom) / this.scale, 1));
    const kept = this.zoom / zoom;
    this.centre = { x: about.x + (this.centre.x - about.x) * kept, y: about.y + (this.centre.y - about.y) * kept };
    this.zoom = zoom;
    this.moved();
  }

  /** Show a box [x, y, width, height] with `room` times its size around it; with none, everything. */
  fit(box, room = 3) {
    this.zoom = 1;
    if (!box) return this.moved();
    this.centre = { x: box[0] + box[2] / 2, y: box[1] + box[3] / 2 };
    const side = Math.min(this.element.clientWidth, this.element.clientHeight);
    this.zoomBy(Math.min(side / (room * Math.max(box[2], box[3])), 5) / this.scale);
  }

  moved() {
    const within = (centre, side, seen) => (seen >= side ? side / 2 : clamp(centre, seen / 2, side - seen / 2));
    this.centre = {
      x: within(this.centre.x, this.width, this.element.clientWidth / this.scale),
      y: within(this.centre.y, this.height, this.element.clientHeight / this.scale),
    };
    this.redraw();
    if (!this.isPlaying) this.show();
  }

  /** A frame's picture and data, for `present`. Without the footage there is still the data. */
  async fetch(frame, mostPx = 4096) {
    const view = this.view, [path, parameters] = this.picture(frame);
    const side = clamp(Math.ceil(Math.max(view.width, view.height) * this.scale * devicePixelRatio), 1, mostPx);
    let problem = "";
    const [bitmap, data] = await Promise.all([
      getBlob(path, { ...parameters, ...view, side }).then(createImageBitmap, (error) => {
        if (error instanceof Unreachable) throw error;
        problem = error.message;
      }),
      this.load(frame),
    ]);
    return { frame, view, bitmap, data, problem };
  }

  present(shown) {
    this.shown?.bitmap?.close();
    this.shown = shown;
    this.message.textContent = shown.problem;
    this.canvas.dataset.frame = shown.frame;
    this.onshown(shown);
    this.redraw();
  }

  /** Go to a frame, or fetch this one again. Of many quick calls only the last is waited for. */
  show(frame = this.frame) {
    this.frame = frame;
    this.isBehind = true;
    return (this.fetching ??= (async () => {
      try {
        await null; // calls of the same moment share a request
        while (this.isBehind && this.element.clientWidth) {
          this.isBehind = false;
          this.present(await this.fetch(this.frame));
        }
      } finally {
        this.fetching = null;
      }
    })());
  }

  redraw() {
    const { clientWidth, clientHeight } = this.element, ratio = devicePixelRatio, scale = this.scale;
    const [width, height] = [clientWidth, clientHeight].map((side) => Math.round(side * ratio));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    context.reset();
    const origin = [clientWidth / 2 - this.centre.x * scale, clientHeight / 2 - this.centre.y * scale];
    this.canvas.dataset.placing = [...origin, scale].join(" "); // for scripts that drive the page
    if (!this.shown) return;
    context.setTransform(scale * ratio, 0, 0, scale * ratio, origin[0] * ratio, origin[1] * ratio);
    const { view, bitmap } = this.shown;
    if (bitmap) context.drawImage(bitmap, view.x, view.y, view.width, view.height);
    context.lineJoin = context.lineCap = "round";
    this.draw(context, this.shown);
  }

  pressed(down) {
    const from = this.pointOf(down), tool = this.tool, canvas = this.canvas, ended = new AbortController();
    const isTaken = down.button === 0 && tool.press?.(from, down);
    let isDrag = false;
    canvas.setPointerCapture(down.pointerId);
    canvas.addEventListener("pointermove", (event) => {
      isDrag ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > DRAG_PX;
      const point = this.pointOf(event);
      if (isDrag && isTaken) tool.drag?.(this.within(point), from);
      else if (isDrag) {
        this.centre = { x: this.centre.x + from.x - point.x, y: this.centre.y + from.y - point.y };
        this.moved();
      }
    }, ended);
    canvas.addEventListener("pointercancel", () => ended.abort(), ended);
    canvas.addEventListener("pointerup", (event) => {
      ended.abort();
      if (!isDrag && down.button !== 1 && this.holds(from)) tool.click?.(from, down);
      else if (isDrag && isTaken) tool.release?.(this.within(this.pointOf(event)), from);
    }, ended);
  }

  get keys() {
    return [
      { keys: ["+", "=", "-"], shown: "+ −", label: "zoom, as the wheel does", quiet: true, repeats: true,
        run: ({ key }) => this.zoomBy(key === "-" ? 1 / 1.4 : 1.4) },
      { keys: ["0"], label: "the whole picture", quiet: true, run: () => this.fit() },
    ];
  }
}

/** A Path2D of lines given as x, y, x, y and so on. */
export function pathOf(lines, isClosed = true) {
  const path = new Path2D();
  for (const line of lines) {
    for (let at = 0; at < line.length; at += 2) path[at ? "lineTo" : "moveTo"](line[at], line[at + 1]);
    if (isClosed) path.closePath();
  }
  return path;
}

/** Stroke a path over a dark halo, so that it shows on any ground. `width` is in screen pixels. */
export function stroke(context, path, colour, width, scale) {
  for (const [style, extra] of [["#0007", 1.5], [colour, 0]]) {
    Object.assign(context, { strokeStyle: style, lineWidth: (width + extra) / scale });
    context.stroke(path);
  }
}

export function dot(context, x, y, colour, radius, scale) {
  const path = new Path2D();
  path.arc(x, y, radius / scale, 0, 2 * Math.PI);
  stroke(context, path, "#000", 1, scale);
  context.fillStyle = colour;
  context.fill(path);
}
