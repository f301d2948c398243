// The animals of a frame: drawing them over the picture, and finding the one under a click.
import { dot, pathOf, stroke } from "../viewer.js";
import { colourOf, isNearMiss, isShown } from "../review/store.js";

/** A withdrawn track is drawn only while it is chosen, as other near misses are not drawn at all. */
export const visible = (animals, cardOf, chosen) =>
  animals.filter(({ id }) => cardOf(id) && (id === chosen || !isNearMiss(cardOf(id))));

export function drawAnimals(context, animals, cardOf, chosen, scale) {
  for (const { id, outlines, centreline, line, box } of animals) {
    const card = cardOf(id), colour = isShown(card) ? colourOf(id) : "#c3ced4";
    context.globalAlpha = isShown(card) || id === chosen ? 1 : 0.6;
    context.setLineDash(isShown(card) ? [] : [3 / scale, 5 / scale]);
    stroke(context, pathOf(outlines), colour, id === chosen ? 2.2 : 1.2, scale);
    context.setLineDash([]);
    const spine = line?.flat() ?? centreline;
    if (isShown(card) && Math.max(box[2], box[3]) * scale > 30) {
      stroke(context, pathOf([spine], false), line ? "#7fe7f7" : "#fff", line ? 1.5 : 0.8, scale);
      dot(context, spine[0], spine[1], "#fff", 2.2, scale);
    }
    const text = card.decision === "new" ? `${id} new` : `${id}`;
    context.save();
    context.translate(box[0], Math.max(box[1], 20 / scale));
    context.scale(1 / scale, 1 / scale);
    context.font = "600 12px system-ui, sans-serif";
    context.fillStyle = id === chosen ? colour : "#000b";
    context.fillRect(0, -19, context.measureText(text).width + 8, 16);
    context.fillStyle = id === chosen ? "#000" : colour;
    context.fillText(text, 4, -7);
    context.restore();
  }
  context.globalAlpha = 1;
}

/** The smallest animal whose outline, or else whose box, holds a point. */
export function animalAt(animals, { x, y }, scale) {
  const context = new OffscreenCanvas(1, 1).getContext("2d"), slack = 4 / scale;
  const near = animals
    .filter(({ box: [left, top, width, height] }) => x > left - slack && y > top - slack && x < left + width + slack && y < top + height + slack)
    .sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3]);
  return near.find(({ outlines }) => context.isPointInPath(pathOf(outlines), x, y)) ?? near[0];
}
