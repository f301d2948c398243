// A mask of class ids that can be painted on, and drawn over its picture.
import { h } from "../dom.js";
import { colourOf } from "./palette.js";
import { IGNORE, run } from "./run.js";

const FILL_ALPHA = 96, EDGE_ALPHA = 235;

export class ClassMap {
  /** From the server's runs of equal pixels. */
  constructor(runs) {
    const { width, height } = runs;
    Object.assign(this, { width, height, pixels: new Uint8Array(width * height), canvas: h("canvas", { width, height }) });
    this.set(runs);
  }

  set({ ids, lengths }) {
    let at = 0;
    ids.forEach((id, index) => this.pixels.fill(id, at, (at += lengths[index])));
    this.render();
  }

  runs() {
    const { pixels, width, height } = this, ids = [], lengths = [];
    for (let start = 0, at = 1; at <= pixels.length; at++) {
      if (pixels[at] === pixels[start]) continue;
      ids.push(pixels[start]);
      lengths.push(at - start);
      start = at;
    }
    return { width, height, ids, lengths };
  }

  /** Give `id` to the pixels of a box for which `inside(x, y)` holds. */
  paint(id, [left, top, right, bottom], inside) {
    const box = this.clipped([left, top, right, bottom]);
    for (let y = box[1]; y < box[3]; y++) for (let x = box[0]; x < box[2]; x++) if (inside(x, y)) this.pixels[y * this.width + x] = id;
    this.render([left - 1, top - 1, right + 1, bottom + 1]);
  }

  /** A stroke of a round brush. */
  line(id, from, to, radius) {
    const [dx, dy] = [to.x - from.x, to.y - from.y], length = dx * dx + dy * dy || 1, reach = Math.max(radius, 0.71);
    const box = [Math.min(from.x, to.x) - reach, Math.min(from.y, to.y) - reach, Math.max(from.x, to.x) + reach, Math.max(from.y, to.y) + reach];
    this.paint(id, box, (x, y) => {
      const [px, py] = [x + 0.5 - from.x, y + 0.5 - from.y], along = Math.min(Math.max((px * dx + py * dy) / length, 0), 1);
      return (px - along * dx) ** 2 + (py - along * dy) ** 2 <= reach * reach;
    });
  }

  clipped([left, top, right, bottom]) {
    return [Math.max(Math.floor(left), 0), Math.max(Math.floor(top), 0), Math.min(Math.ceil(right), this.width), Math.min(Math.ceil(bottom), this.height)];
  }

  /** Classes are tints with a firm edge. The background is clear, and unknown pixels are hatched. */
  render(box = [0, 0, this.width, this.height]) {
    const [left, top, right, bottom] = this.clipped(box), { pixels, width } = this;
    if (right <= left || bottom <= top) return;
    const picture = new ImageData(right - left, bottom - top), out = new Uint32Array(picture.data.buffer);
    const table = Uint32Array.from({ length: 256 }, (_, id) => parseInt(colourOf(id).slice(1).match(/../g).reverse().join(""), 16));
    const stripe = Math.max(Math.round(width / 160), 3), clear = run.background === IGNORE ? -1 : run.background;
    for (let y = top, to = 0; y < bottom; y++) {
      for (let x = left, at = y * width + left; x < right; x++, at++, to++) {
        const id = pixels[at];
        if (id === clear) continue;
        const isEdge = (x > 0 && pixels[at - 1] !== id) || (x < width - 1 && pixels[at + 1] !== id) ||
          (pixels[at - width] ?? id) !== id || (pixels[at + width] ?? id) !== id;
        const fill = id !== IGNORE ? FILL_ALPHA : (x + y) % (2 * stripe) < stripe / 2 ? 70 : 0;
        out[to] = table[id] | ((isEdge ? EDGE_ALPHA : fill) << 24);
      }
    }
    this.canvas.getContext("2d").putImageData(picture, left, top);
  }
}
