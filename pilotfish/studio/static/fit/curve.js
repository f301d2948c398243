// The learning curve, with its 95% interval.
import { svg } from "../dom.js";

const MARGIN = { left: 40, right: 18, top: 12, bottom: 38 };

/** Round numbers from 0 to at least `most`. */
function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 5, 1)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((one) => most / one <= 6);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/**
 * `scores` are { count, miou, low, high }, from 0 to 1. The interval may be null.
 * `classes` are { name, colour, scores }, and are drawn as thin lines.
 */
export function curve(scores, classes, most, unit, width, height) {
  const across = ticks(Math.max(most, ...scores.map(({ count }) => count), 1)), bottom = height - MARGIN.bottom;
  const x = (count) => MARGIN.left + ((width - MARGIN.left - MARGIN.right) * count) / across.at(-1);
  const y = (share) => bottom - (bottom - MARGIN.top) * share;
  const line = (rows, value) => rows.map((row) => `${x(row.count)},${y(row[value])}`);
  const bounded = scores.filter(({ low }) => low != null);
  return svg("svg", { width, height, role: "img", "aria-label": `mIoU against ${unit}` },
    [0, 25, 50, 75, 100].map((percent) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: y(percent / 100), y2: y(percent / 100) }),
      svg("text", { x: MARGIN.left - 8, y: y(percent / 100) + 4, "text-anchor": "end" }, percent)]),
    across.map((count) => svg("text", { x: x(count), y: bottom + 17, "text-anchor": "middle" }, count)),
    svg("text", { x: (MARGIN.left + width) / 2, y: height - 3, "text-anchor": "middle" }, unit),
    classes.map(({ name, colour, scores }) => svg("g", { fill: colour }, svg("title", null, name),
      svg("polyline", { class: "class", stroke: colour, points: line(scores, "miou").join(" ") }),
      scores.map(({ count, miou }) => svg("circle", { cx: x(count), cy: y(miou), r: 2.5 })))),
    svg("polygon", { class: "band", points: [...line(bounded, "high"), ...line(bounded, "low").reverse()].join(" ") }),
    bounded.map(({ count, low, high }) => svg("line", { class: "interval", x1: x(count), x2: x(count), y1: y(low), y2: y(high) })),
    svg("polyline", { class: "score", points: line(scores, "miou").join(" ") }),
    scores.map(({ count, miou }) => svg("circle", { class: "round", cx: x(count), cy: y(miou), r: 4 }, svg("title", null, `${(100 * miou).toFixed(1)} from ${count} ${unit}`))));
}
