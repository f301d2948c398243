// One source with its animals, to look at closely, correct and measure.
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { toast } from "../notices.js";
import { Player } from "../player.js";
import { go, remember, setKeys } from "../shell.js";
import { Viewer, stroke } from "../viewer.js";
import { browsing } from "./actions.js";
import { animalAt, drawAnimals, visible } from "./animals.js";
import { buttonsOf, sourcePicker } from "../review/parts.js";
import { figuresOf, listOf } from "./inspector.js";
import { colourOf, decide, finished, isShown, sourceNamed, survey } from "../review/store.js";
import { Plot, Timeline } from "../review/timeline.js";
import { measuring, merging, outlining, prepareClicks } from "./tools.js";

let lastPlace = {};

class Watch {
  constructor(element, name, parameters) {
    const number = (key) => (parameters[key] ? Number(parameters[key]) : null);
    Object.assign(this, { name, chosen: number("track"), worklist: parameters.worklist, stretchStart: null, tool: null });
    this.hint = parameters.box && { frame: number("frame"), box: parameters.box.split(",").map(Number) };
    this.isVideo = this.source.frames > 1;
    this.viewer = new Viewer({
      width: this.source.width, height: this.source.height,
      picture: (frame) => ["frame", { source: name, frame }],
      load: (frame) => get("outlines", { source: name, frame }),
      draw: (context) => this.draw(context),
      onshown: () => this.shown(),
    });
    const seek = (frame) => this.seek(frame);
    this.timeline = new Timeline(this.source.frames, seek, (id) => this.choose(id), (card) => colourOf(card.id));
    this.plots = [new Plot(seek), new Plot(seek)];
    [this.top, this.panel, this.plotRow] = [h(".bar"), h(".panel.side"), h(".plots.blank", null, this.plots.map((plot) => plot.element))];
    fill(this.top, sourcePicker(name));
    fill(element, h(".column", null, this.top, this.viewer.element, this.isVideo && [this.timeline.element, this.plotRow]), this.panel);
    this.viewer.frame = number("frame") ?? this.card?.frame ?? this.source.effort.first_frame ?? 0;
    if (this.hint) this.viewer.fit(this.hint.box, 6);
    this.putDown();
    this.update();
    if (this.isVideo) get("times", { source: name }).then((times) => this.addPlayer(times));
  }

  addPlayer(times) {
    if (this.isClosed) return;
    this.player = new Player(this.viewer, times);
    this.top.append(this.player.element);
    if (this.viewer.shown) this.player.shown();
    this.refresh();
  }

  close() {
    this.isClosed = true;
    this.player?.stop();
    this.viewer.close();
  }

  get source() { return sourceNamed(this.name); }
  get card() { return this.cardOf(this.chosen); }
  cardOf = (id) => (id === null ? undefined : this.source.cards.find((card) => card.id === id));

  /** The frame in view, which edits apply to. */
  get frame() { return this.viewer.shown?.frame ?? this.viewer.frame; }
  get animals() { return visible(this.viewer.shown?.data ?? [], this.cardOf, this.chosen); }
  get stretch() { return this.stretchStart === null ? null : [this.stretchStart, this.frame].sort((a, b) => a - b); }

  /** The nearest frame in which the chosen track has a length, as interpolated masks have none. */
  outlinedFrame() {
    const frames = this.series?.frame.filter((_, at) => this.series.length_px[at] !== null) ?? [];
    return frames.reduce((best, frame) => (Math.abs(frame - this.frame) < Math.abs(best - this.frame) ? frame : best), frames[0] ?? this.frame);
  }

  /** The survey has changed. */
  update() {
    if (this.source.serial === this.serial) return;
    this.serial = this.source.serial;
    if (!this.viewer.isPlaying) this.viewer.show();
    this.showTrack();
  }

  async showTrack() {
    const { card } = this, asked = (this.asked = {});
    this.timeline.show(this.source, this.chosen);
    this.refresh();
    const series = this.isVideo && card && isShown(card) ? await get("series", { source: this.name, track: card.id }) : null;
    if (this.asked !== asked) return;
    this.series = series;
    if (this.plotRow.classList.toggle("blank", !(series?.frame.length > 1))) return;
    this.plots[0].showTail(series, card.beats);
    this.plots[1].showLength(series);
    this.point();
  }

  /** Draw the panel and set the keys, for the tool in hand or else for browsing. */
  refresh() {
    if (this.isClosed) return;
    const { tool, card } = this, actions = tool?.keys() ?? browsing(this);
    const moves = !tool || tool.isRoaming ? this.player?.keys ?? [] : [];
    setKeys([...moves, ...actions, ...this.viewer.keys]);
    fill(this.panel, tool ? tool.panel() : card && figuresOf(card, this.isVideo), buttonsOf(actions), !tool && !card && this.list());
    this.viewer.redraw();
  }

  list(without) {
    return listOf(this.source.cards.filter((card) => isShown(card) && card.id !== without), (card) => this.goTo(card));
  }

  shown() {
    this.player?.shown();
    this.point();
    if (this.viewer.isPlaying) return;
    this.keepPlace();
    if (this.isVideo) this.refresh();
    prepareOnce();
  }

  keepPlace() {
    if (this.isClosed) return; // an edit may be answered after the person has moved on
    lastPlace = { source: this.name, frame: this.frame, ...(this.card && { track: this.chosen }), ...(this.worklist && { worklist: 1 }) };
    remember("watch", lastPlace);
  }

  point() {
    for (const strip of [this.timeline, ...this.plots]) strip.point(this.frame, this.stretch);
  }

  draw(context) {
    const { scale } = this.viewer, hidden = this.tool?.hides ?? (this.tool?.answer ? this.mending : null);
    if (!this.isBare) drawAnimals(context, this.animals.filter(({ id }) => id !== hidden), this.cardOf, this.chosen, scale);
    if (this.hint?.frame === this.frame && !this.isBare) {
      const path = new Path2D();
      path.rect(...this.hint.box);
      stroke(context, path, "#fff", 1, scale);
    }
    this.tool?.draw?.(context);
  }

  seek(frame) {
    if (this.tool && !this.tool.isRoaming) this.putDown();
    return this.player?.seek(frame);
  }

  clicked(point) {
    this.choose(animalAt(this.animals, point, this.viewer.scale)?.id ?? null);
  }

  /** Drop the track under a point, or keep it again. */
  reject(point) {
    const card = this.cardOf(animalAt(this.animals, point, this.viewer.scale)?.id ?? null);
    return card && decide([card], isShown(card) ? "drop" : "keep");
  }

  choose(id) {
    if (this.tool?.pick) return this.tool.pick(id);
    this.chosen = id;
    this.keepPlace();
    return this.showTrack();
  }

  goTo(card) {
    const isInView = this.tool?.pick || card.spans.some(([first, last]) => first <= this.frame && this.frame <= last);
    if (!isInView) this.seek(card.frame);
    return this.choose(card.id);
  }

  nextTrack(way) {
    const tracks = this.source.cards.filter((card) => isShown(card) || card === this.card), at = tracks.indexOf(this.card);
    if (tracks.length) this.goTo(tracks.at(at < 0 ? Math.min(way, 0) : (at + way) % tracks.length));
  }

  nextSource(way) {
    const places = this.worklist && survey.teaching ? survey.teaching.to_check : finished().map(({ name }) => [name, ""]);
    const away = ([name, frame]) => (name === this.name ? Math.abs(frame - this.frame) : Infinity);
    const next = places[places.indexOf(places.reduce((a, b) => (away(b) < away(a) ? b : a))) + way];
    if (next) go("watch", { source: next[0], frame: next[1], ...(this.worklist && { worklist: 1 }) });
    else toast(way > 0 ? "That was the last." : "This is the first.");
  }

  markStretch(start) {
    this.stretchStart = start;
    if (start !== null) toast("Go to the stretch's other end. Leave out and the counting keys then apply to all of it.");
    this.point();
    this.refresh();
  }

  toggleOutlines() {
    this.isBare = !this.isBare;
    this.viewer.redraw();
  }

  zoomToTrack() {
    this.viewer.fit(this.viewer.zoom > 1 ? null : this.animals.find(({ id }) => id === this.chosen)?.box);
  }

  takeUp(tool) {
    this.player?.seek(this.frame);
    this.tool = this.viewer.tool = tool;
    this.viewer.element.classList.add("aiming");
    this.refresh();
  }

  putDown() {
    [this.tool, this.viewer.tool] = [null, { click: (point, { button }) => (button === 2 ? this.reject(point) : this.clicked(point)) }];
    this.viewer.element.classList.remove("aiming", "busy");
    this.refresh();
  }

  outline(card) {
    this.mending = card?.id;
    this.takeUp(outlining(this, card));
  }

  merge() {
    this.takeUp(merging(this, this.card));
  }

  measure() {
    const animal = this.animals.find(({ id }) => id === this.chosen);
    if (!animal) return toast(`Track ${this.chosen} is not in this frame.`, true);
    this.takeUp(measuring(this, animal));
    return this.viewer.zoom > 1 || this.viewer.fit(animal.box, 1.6);
  }
}

let isPrepared = false;

/** SAM 2 loads once the first picture is there, and so is ready by the first click. */
function prepareOnce() {
  if (!isPrepared) prepareClicks();
  isPrepared = true;
}

function open(element, given) {
  const parameters = given.source ? given : lastPlace, known = finished();
  const source = known.find(({ name }) => name === parameters.source) ?? known.find(({ cards }) => cards.some(isShown)) ?? known[0];
  if (!source) {
    fill(element, h("p.empty", null, "No source has been searched to its end yet."));
    return { update: () => finished().length && go("watch", { source: finished()[0].name }) };
  }
  const screen = new Watch(element, source.name, source.name === parameters.source ? parameters : {});
  return { update: () => screen.update(), close: () => screen.close() };
}

export const watch = { name: "watch", title: "Watch", open };
