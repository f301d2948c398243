// A dive's frames in a viewer, with the model's overlay on the frame that it was made for.
import { get } from "../api.js";
import { clamp } from "../dom.js";
import { Player } from "../player.js";
import { Viewer } from "../viewer.js";
import { ClassMap } from "./classmap.js";
import { run } from "./run.js";

const KEPT = 12, SETTLE_MS = 120, SLIDE_MS = 450;
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Stills differ in size, so each frame's facts come before its picture. */
export class DiveViewer extends Viewer {
  constructor(images, options) {
    super({ width: 1, height: 1, picture: (frame) => ["picture", { image: images[frame] }], ...options });
    this.images = images;
  }

  async fetch(frame, mostPx) {
    const data = await get("frame", { image: this.images[frame] });
    if (data.width !== this.width || data.height !== this.height) {
      Object.assign(this, { width: data.width, height: data.height, zoom: 1, centre: { x: data.width / 2, y: data.height / 2 } });
    }
    return { ...(await super.fetch(frame, mostPx)), data };
  }
}

export class Overlay {
  /** `changed()` follows when one has come. */
  constructor(viewer, changed) {
    Object.assign(this, { viewer, changed, isOn: true, kept: new Map(), problem: "" });
  }

  /** What the shown frame's overlay is kept under, or null if it is to have none. */
  get key() {
    const data = this.viewer.shown?.data;
    return this.isOn && run.model && data && !data.closed ? JSON.stringify([data.image, run.model, run.classes]) : null;
  }

  get map() {
    return this.kept.get(this.key);
  }

  /** Fetch the shown frame's, once the viewer has come to rest. */
  load() {
    return (this.loading ??= (async () => {
      try {
        for (await null; this.key && !this.map && !this.viewer.isPlaying;) {
          const key = this.key;
          await sleep(SETTLE_MS);
          if (key !== this.key) continue;
          this.kept.set(key, new ClassMap(await get("overlay", { image: this.viewer.shown.data.image })));
          if (this.kept.size > KEPT) this.kept.delete(this.kept.keys().next().value);
          this.problem = "";
        }
      } catch (error) {
        this.problem = error.message;
      }
      this.loading = null;
      this.changed();
    })());
  }
}

/** With the overlay, or through stills, it plays a second at a time, as fast as the model goes. */
export class DivePlayer extends Player {
  constructor(viewer, times, overlay) {
    super(viewer, times ?? [...viewer.images.keys()]);
    Object.assign(this, { overlay, isVideo: Boolean(times) });
    if (times) this.place.style.minWidth = "15.5rem"; // so that the timeline holds still
  }

  shown() {
    if (this.isVideo) super.shown();
    else this.place.textContent = `${this.viewer.shown.frame + 1} of ${this.times.length}`;
  }

  async play() {
    if (this.isVideo && !(this.overlay.isOn && run.model)) return super.play();
    const { viewer, times } = this, mine = (this.playing = {}), last = times.length - 1;
    this.toggler.textContent = "❚❚";
    try {
      while (this.playing === mine && viewer.frame < last && viewer.element.isConnected) {
        await viewer.show(clamp(this.frameAt(times[viewer.frame] + 1), viewer.frame + 1, last));
        await this.overlay.load();
        await sleep(SLIDE_MS / this.speed);
      }
    } finally {
      if (this.playing === mine) this.stop();
    }
  }
}
