// What can be done in the Watch screen, as key bindings. A `group` also gives one a button.
import { toast } from "../notices.js";
import { askFacts } from "./facts.js";
import { decide, edit, isShown, isUndecided, relabel } from "../review/store.js";
import { nameIndividual } from "./naming.js";

/** While no tool is in hand. */
export function browsing(watch) {
  const { card, source, isVideo } = watch, isLive = card && isShown(card), frame = () => watch.frame;
  const change = (action, more) => edit({ source: source.name, track: card.id, action, frames: [frame(), frame()], ...more });
  const overStretch = (action) => async () => {
    await change(action, { frames: watch.stretch ?? [frame(), frame()] });
    watch.markStretch(null);
  };
  const only = async () => {
    const own = { source: source.name, track: card.id };
    await edit({ ...own, action: "skip", frames: [card.spans[0][0], card.spans.at(-1)[1]] }, { ...own, action: "count", frames: watch.stretch ?? [watch.outlinedFrame(), watch.outlinedFrame()] });
    watch.markStretch(null);
  };
  const single = (action) => (watch.stretch ? overStretch(action) : () => change(action, { frames: [watch.outlinedFrame(), watch.outlinedFrame()] }));
  const isChecked = source.checked.includes(frame()), where = watch.stretch ? "the stretch" : "this frame";
  const [picture, track, correct, measure] = [isVideo ? "This frame" : "This photo", "Decide", "Correct", "Measure"];
  return [
    card && { keys: ["k"], label: "keep", title: "Keep", group: track, run: () => decide([card], "keep") },
    card && { keys: ["d"], label: "drop", title: "Drop", group: track, run: () => decide([card], "drop") },
    card && { keys: ["l"], label: "label", title: "Label", group: track, quiet: true, run: () => relabel([card]) },
    isLive && { keys: ["i"], label: "name the individual", title: "Individual", group: track, quiet: true, run: () => nameIndividual([card]) },
    isLive && { keys: ["e"], label: "mend the mask", title: "Mend mask", group: correct, run: () => watch.outline(card) },
    ...(isLive && isVideo ? [
      { keys: ["s"], label: "split before this frame", title: "Split here", group: correct, quiet: true, run: () => change("split", { other: frame() }) },
      { keys: ["j"], label: "merge another track into this one", title: "Merge", group: correct, quiet: true, run: () => watch.merge() },
      { keys: ["x"], label: `leave ${where} out of the track`, title: "Leave out", group: correct, quiet: true, run: overStretch("omit") },
    ] : []),
    isLive && { keys: ["m"], label: "measure the length", title: "Length", group: measure, run: () => watch.measure() },
    ...(isLive && isVideo ? [
      { keys: ["t"], label: "mark a tailbeat, each time the tail is furthest to one side", title: "Mark beat", group: measure, quiet: true,
        run: async () => { await change("beat"); if (watch.card?.beats.length === 1) toast("Mark the next time that the tail is furthest to this side, and so on."); } },
      { keys: ["c"], label: `count ${where} for the length`, title: "Count", group: measure, quiet: true, run: single("count") },
      { keys: ["u"], label: `do not count ${where}`, title: "Don't count", group: measure, quiet: true, run: single("skip") },
      { keys: ["o"], label: `count only ${where}`, title: "Count only", group: measure, quiet: true, run: only },
    ] : []),
    !isVideo && { shown: "Right-click", label: "drop" },
    { keys: ["a"], label: "add an animal", title: "Add animal", group: picture, run: () => watch.outline(null) },
    { keys: ["v"], label: "every animal here is marked", title: "All marked", group: picture, isPressed: isChecked, quiet: Boolean(card),
      run: async () => {
        const undecided = isChecked ? [] : watch.animals.filter(({ id }) => isUndecided(watch.cardOf(id)));
        await edit({ source: source.name, action: "check", frames: [frame(), frame()] },
          ...undecided.map(({ id }) => ({ source: source.name, action: "keep", track: id })));
        toast(isChecked ? "No longer marked as checked." : "Checked: teaching takes the rest of this picture as background.");
      } },
    isVideo && { keys: ["r"], label: watch.stretchStart === null ? "mark a stretch from here" : "forget the stretch", title: "Mark stretch", group: picture,
      isPressed: watch.stretchStart !== null, quiet: !card, run: () => watch.markStretch(watch.stretchStart === null ? frame() : null) },
    { keys: ["arrowup", "arrowdown"], shown: "↑ ↓", label: "track", repeats: true, run: ({ key }) => watch.nextTrack(key === "ArrowUp" ? -1 : 1) },
    { keys: ["n", "p"], shown: "N P", label: watch.worklist ? "next or previous to check" : "next or previous source", run: ({ key }) => watch.nextSource(key.toLowerCase() === "p" ? -1 : 1) },
    card && { keys: ["enter"], shown: "Enter", label: "zoom to the track", quiet: true, run: () => watch.zoomToTrack() },
    { keys: ["h"], label: "hide or show the outlines", quiet: true, run: () => watch.toggleOutlines() },
    { keys: ["f"], label: "facts for metres", quiet: true, run: () => askFacts(source.name) },
    { keys: ["escape"], shown: "Esc", label: "choose no track", quiet: true, run: () => { watch.markStretch(null); watch.choose(null); } },
  ];
}

/** Beside a tool's own: taking back its last click, and putting it down. */
export const leaving = (watch, group) => [
  watch.tool.back && { keys: ["backspace", "z"], shown: "⌫", label: "take back a click", title: "Back", group, run: () => watch.tool.back() },
  { keys: ["escape"], shown: "Esc", label: "leave", title: "Leave", group, run: () => watch.putDown() },
];
