// A source with its masks and events, to confirm, reject or relabel them beside the footage.
import { get } from "../api.js";
import { button, clock, fill, fixed, h } from "../dom.js";
import { Player } from "../player.js";
import { buttonsOf, percent, sourcePicker, stateTag } from "../review/parts.js";
import { decide, finished, relabel, sourceNamed, survey } from "../review/store.js";
import { Timeline } from "../review/timeline.js";
import { remember, setKeys } from "../shell.js";
import { Viewer, pathOf, stroke } from "../viewer.js";

const colourOf = (card) => survey.colours[card.label] ?? "#fff";

function open(element, parameters) {
  const first = sourceNamed(parameters.source) ?? finished()[0];
  if (!first) return void fill(element, h("p.empty", null, "There are no results yet."));
  const { name, width, height, frames } = first, source = () => sourceNamed(name), card = () => source().cards.find(({ id }) => id === chosen);
  let chosen = Number(parameters.track) || null, player, masked = [], isBare = false, isClosed = false;
  const viewer = new Viewer({
    width, height, draw, onshown,
    picture: (frame) => ["frame", { source: name, frame }],
    load: (frame) => get("outlines", { source: name, frame }),
  });
  // A pause lands on the nearest frame that has a mask, as a sampled run has one for only some.
  const nearest = (frame) => masked.reduce((best, one) => (Math.abs(one - frame) < Math.abs(best - frame) ? one : best), masked[0] ?? frame);
  const seek = (frame) => (player ? player.seek(nearest(frame)) : viewer.show(frame));
  const timeline = new Timeline(frames, seek, (id) => choose(id), colourOf);
  const [top, summary, list] = [h(".bar", null, sourcePicker(name)), h(".column.fitted"), h(".list.scrolls")];
  fill(element, h(".column", null, top, viewer.element, frames > 1 && timeline.element), h(".panel.side", null, summary, h("h3", null, "Events"), list));

  function draw(context, { frame, data }) {
    if (isBare) return;
    for (const [label, lines] of Object.entries(data?.parts ?? {})) {
      const path = new Path2D();
      path.addPath(pathOf(lines), new DOMMatrix().scale(width / data.width, height / data.height));
      context.fillStyle = `${survey.colours[label]}30`;
      context.fill(path, "evenodd");
      stroke(context, path, survey.colours[label], label === card()?.label ? 2 : 1, viewer.scale);
    }
    if (card()?.frame !== frame) return;
    const box = new Path2D();
    box.rect(...card().box);
    stroke(context, box, "#fff", 1, viewer.scale);
  }

  function onshown({ frame }) {
    player?.shown();
    timeline.point(frame);
    if (!viewer.isPlaying) remember("watch", { source: name, frame, ...(chosen && { track: chosen }) });
  }

  function choose(id, frame) {
    if (isClosed) return;
    chosen = id;
    if (frame !== undefined) seek(frame);
    update();
    list.querySelector("[aria-pressed]")?.scrollIntoView({ block: "nearest" });
  }

  function next(way) {
    const { cards } = source(), other = cards[card() ? cards.indexOf(card()) + way : 0];
    if (other) choose(other.id, other.frame);
  }

  function update() {
    const own = card(), row = own?.row, line = (title, value) => value != null && [h("dt", null, title), h("dd", null, value)];
    const judge = (action) => () => { next(1); return decide([own], action); };
    const actions = [
      own && { keys: ["k"], label: "confirm", title: "Confirm", group: "Decide", run: judge("keep") },
      own && { keys: ["d"], label: "reject", title: "Reject", group: "Decide", run: judge("drop") },
      own && { keys: ["l"], label: "relabel", title: "Relabel", group: "Decide", run: () => relabel([own]) },
      { keys: ["arrowup", "arrowdown"], shown: "↑ ↓", label: "event", repeats: true, run: ({ key }) => next(key === "ArrowUp" ? -1 : 1) },
      { keys: ["h"], label: "hide the masks", run: () => { isBare = !isBare; viewer.redraw(); } },
    ];
    setKeys([...(player?.keys ?? []), ...actions, ...viewer.keys]);
    fill(summary, own ? [
      h(".bar", null, h("h2", null, `${own.id}. ${own.label}`), h(".spacer"), stateTag(own)),
      h("dl", null, frames > 1 && line("Time", `${clock(row.start_s, 1)} to ${clock(row.end_s, 1)}`), line("Confidence", percent(own.confidence)),
        line("KP", fixed(row.kp, 3)), line("Depth", fixed(row.depth_m, 1, " m")), line("No position", row.position_note)),
      buttonsOf(actions)] : h("p.quiet", null, "Choose an event in the list or the timeline."));
    fill(list, source().cards.map((one) => button(
      [h("span.swatch", { style: { background: colourOf(one) } }), frames > 1 && clock(one.startS), " ", one.label, h(".spacer"), stateTag(one)],
      () => choose(one.id, one.frame), { "aria-pressed": one === own && "true" })));
    timeline.show(source(), chosen);
    viewer.redraw();
  }

  viewer.frame = parameters.frame ? Number(parameters.frame) : first.cards[0]?.frame ?? 0;
  choose(chosen);
  if (frames > 1) {
    Promise.all([get("times", { source: name }), get("masked", { source: name })]).then(([times, withMasks]) => {
      if (isClosed) return;
      [player, masked] = [new Player(viewer, times, nearest), withMasks];
      top.append(player.element);
      if (viewer.shown) player.shown();
      update();
    });
  }
  return { update, close() { isClosed = true; player?.stop(); viewer.close(); } };
}

export const watch = { name: "watch", title: "Watch", open };
