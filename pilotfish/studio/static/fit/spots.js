// A point of a picture, shown in its surroundings and close up.
import { getBlob } from "../api.js";
import { clamp, h } from "../dom.js";
import { stroke } from "../viewer.js";

const CLOSE_SHARE = 1 / 6, CLOSE_LEAST_PX = 80;

/** The square around a point that its close-up shows. */
export function closeView({ x, y, width, height }, share = CLOSE_SHARE) {
  const side = Math.min(Math.max(Math.round(Math.max(width, height) * share), CLOSE_LEAST_PX), width, height);
  const start = (at, length) => clamp(Math.round(at - side / 2), 0, length - side);
  return { x: start(x, width), y: start(y, height), width: side, height: side };
}

export const loadView = async (image, view, side) =>
  ({ view, bitmap: await createImageBitmap(await getBlob("picture", { image, ...view, side })) });

/** A ring with ticks that point at a pixel, and leave it free. `scale` is screen pixels for one. */
export function target(context, x, y, scale, radius = 13) {
  const path = new Path2D(), r = radius / scale;
  path.arc(x + 0.5, y + 0.5, r, 0, 2 * Math.PI);
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    path.moveTo(x + 0.5 + dx * r * 0.45, y + 0.5 + dy * r * 0.45);
    path.lineTo(x + 0.5 + dx * r * 1.7, y + 0.5 + dy * r * 1.7);
  }
  stroke(context, path, "#000", 3, scale);
  stroke(context, path, "#ffe14d", 2, scale);
}

/** A canvas that fits a loaded view into whatever room it has, with a target on a point. */
export class SpotCanvas {
  constructor(kind, radius) {
    this.canvas = h("canvas");
    this.element = h(`.spot.${kind}`, null, this.canvas);
    this.radius = radius;
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  show(loaded, point) {
    Object.assign(this, { loaded, point });
    this.draw();
  }

  draw() {
    const { canvas, element, loaded, point } = this, ratio = devicePixelRatio;
    Object.assign(canvas, { width: element.clientWidth * ratio, height: element.clientHeight * ratio });
    if (!loaded || !canvas.width) return;
    const { view, bitmap } = loaded, context = canvas.getContext("2d");
    const scale = Math.min(canvas.width / view.width, canvas.height / view.height);
    const origin = (side, start, length) => side / 2 - (start + length / 2) * scale;
    context.setTransform(scale, 0, 0, scale, origin(canvas.width, view.x, view.width), origin(canvas.height, view.y, view.height));
    context.drawImage(bitmap, view.x, view.y, view.width, view.height);
    target(context, point.x, point.y, scale / ratio, this.radius);
  }
}
