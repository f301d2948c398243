// The Watch screen's tools. Each gives a viewer's `tool`, and a `panel()` and `keys()` while in hand.
import { post } from "../api.js";
import { h } from "../dom.js";
import { toast } from "../notices.js";
import { Outlining } from "../outlining.js";
import { browsing, leaving } from "./actions.js";
import { Measuring } from "./measuring.js";
import { edit } from "../review/store.js";

const guide = (title, ...lines) => h("section", null, h("h2", null, title), lines.map((line) => line && h("p.quiet", null, line)));
const saving = (title, run, group = "Then") => ({ keys: ["enter"], shown: "Enter", label: title.toLowerCase(), title, group, kind: "primary", run });

export const prepareClicks = () => post("prepare-clicks");

/** In a photo, a new box, or a click well away from the outline, adds that and starts the next animal. */
class Adding extends Outlining {
  press = (point, event) => {
    this.isNewDrag = true;
    return !event.altKey && !event.shiftKey;
  };

  drag(point, from) {
    if (this.isNewDrag && this.isStarted) this.save();
    this.isNewDrag = false;
    super.drag(point, from);
  }

  click(point, event) {
    if (!this.isStarted && event.button === 2) return this.reject(point);
    const { x, y, width, height } = this.answer?.mask ?? {}, reach = Math.max(width, height);
    if (event.button === 0 && Math.hypot(point.x - x - width / 2, point.y - y - height / 2) > 1.5 * reach) this.save();
    return super.click(point, event);
  }
}

/** Adds an animal, or with a card mends that track's mask. */
export function outlining(watch, card) {
  const { source, frame, isVideo } = watch, own = { source: source.name, track: card?.id }, addsMany = !card && !isVideo;
  const tool = new (addsMany ? Adding : Outlining)(watch.viewer, "outline", () => ({ ...own, frame }), () => watch.refresh());
  let saved = Promise.resolve();
  async function store(coming, trackOn) {
    const mask = await coming;
    if (!mask) return toast("Nothing was outlined there. Try a box.", true);
    if (!addsMany) watch.putDown();
    const { added } = await edit({ ...own, action: card ? "mend" : "add", frames: [frame, frame], mask, track_on: trackOn });
    return added.length && isVideo && watch.choose(added[0]);
  }
  function save(trackOn = true) {
    if (!tool.isStarted) return watch.putDown();
    const storing = store(tool.mask(), trackOn);
    tool.clear(); // so that the next animal can be clicked at once, and this one is saved only once
    saved = Promise.allSettled([saved, storing]);
    return storing;
  }
  const afterSaving = (action) => ({
    ...action,
    async run(event) {
      await (tool.isStarted ? save() : null);
      await saved;
      return action.run(event);
    },
  });
  const title = card ? (isVideo ? "Save and track on" : "Save") : (isVideo ? "Add and track" : "Add");
  return Object.assign(tool, {
    save,
    reject: (point) => watch.reject(point),
    panel: () => guide(card ? `Mend track ${card.id}` : "Add an animal",
      card ? "Click on what is missing, and right-click on what is too much." : "Click on it, or drag a box around it. Click again on a part that is missing, and right-click on what is too much.",
      addsMany && "Going on to the next animal adds this one.", "The wheel zooms, and Shift with a drag pans.", tool.asking && "Outlining…"),
    keys: () => [
      saving(title, () => save(true)),
      card && isVideo && { keys: ["o"], label: "save this frame only", title: "This frame only", group: "Then", run: () => save(false) },
      ...leaving(watch, "Then"),
      ...(addsMany ? browsing(watch).filter((action) => ["v", "n"].includes(action?.keys?.[0])).map(afterSaving) : []),
    ],
  });
}

export function measuring(watch, animal) {
  const { source, frame } = watch, tool = new Measuring(watch.viewer, animal, () => watch.refresh());
  const save = (points) => async () => {
    await edit({ source: source.name, track: animal.id, action: "line", frames: [frame, frame], points: points() });
    watch.putDown();
  };
  return Object.assign(tool, {
    hides: animal.id,
    panel: () => [
      guide(`Length of track ${animal.id}`, "Drag the white end to the snout and the blue one to the notch or tail tip. Or click a new line along the body, from the snout.",
        watch.isVideo && "The track's length is then the median of your lines alone."),
      h("p", null, h("b", null, `${tool.lengthPx.toFixed(1)} px`)),
    ],
    keys: () => [
      saving("Save", save(() => tool.points)),
      animal.line && { keys: ["delete"], shown: "Del", label: "remove this line", title: "Remove line", group: "Then", run: save(() => []) },
      ...leaving(watch, "Then"),
    ],
  });
}

/** Waits for the track to merge into the chosen one, from the picture, the timeline or the list. */
export function merging(watch, card) {
  return {
    isRoaming: true,
    click: (point) => watch.clicked(point),
    async pick(other) {
      if (other === null || other === card.id) return;
      await edit({ source: card.source, track: card.id, action: "merge", other });
      watch.putDown();
      toast(`Track ${other} is now part of track ${card.id}.`);
    },
    panel: () => [guide(`Merge into track ${card.id}`, "Click the other track, in the picture, the timeline or this list."), watch.list(card.id)],
    keys: () => leaving(watch, "Or"),
  };
}
