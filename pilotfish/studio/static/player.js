// Playing, stepping and scrubbing a viewer through a source's frames.
import { button, clamp, clock, h } from "./dom.js";

const AHEAD = 3, MOST_SKIPPED = 4, PLAYING_PX = 1280;
const SPEEDS = [0.25, 0.5, 1, 2];

export class Player {
  /** `times` has each frame's time in seconds. Call `shown()` from the viewer's `onshown`. A pause lands on `resting(frame)`. */
  constructor(viewer, times, resting = (frame) => frame) {
    Object.assign(this, { viewer, times, resting, speed: 1 });
    this.toggler = button("▶", () => this.toggle(), { "aria-label": "Play or pause", kind: "play" });
    this.pace = button("1×", () => this.nextSpeed(), { title: "Speed" });
    this.place = h("span.place");
    this.element = h(".transport", null, this.toggler, this.pace, this.place);
  }

  shown() {
    const { frame } = this.viewer.shown;
    this.place.textContent = `${clock(this.times[frame], 2)} of ${clock(this.times.at(-1))} · frame ${frame}`;
  }

  /** The last frame at or before a time. */
  frameAt(seconds) {
    let [low, high] = [0, this.times.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      [low, high] = this.times[middle] <= seconds + 1e-6 ? [middle, high] : [low, middle - 1];
    }
    return low;
  }

  seek(frame) {
    this.stop();
    return this.viewer.show(clamp(Math.round(frame), 0, this.times.length - 1));
  }

  stop() {
    this.playing = null;
    this.viewer.isPlaying = false;
    this.toggler.textContent = "▶";
  }

  pause() {
    if (this.playing) return this.seek(this.resting(this.viewer.frame));
  }

  toggle() {
    return this.playing ? this.pause() : this.play();
  }

  nextSpeed() {
    this.speed = SPEEDS[(SPEEDS.indexOf(this.speed) + 1) % SPEEDS.length];
    this.pace.textContent = `${this.speed}×`;
  }

  /** Frames are asked for a few ahead. When they come late some are skipped, and then time slows. */
  async play() {
    const { viewer, times } = this, run = (this.playing = {}), last = times.length - 1, coming = [];
    viewer.isPlaying = true;
    this.toggler.textContent = "❚❚";
    let asked = viewer.frame === last ? -1 : viewer.frame, stride = 1, dueMs = performance.now();
    try {
      while (this.playing === run && (coming.length || asked < last)) {
        while (coming.length < AHEAD && asked < last) {
          asked = Math.min(asked + Math.round(stride), last);
          coming.push(viewer.fetch(asked, PLAYING_PX));
        }
        const next = await coming.shift();
        dueMs += (1000 * Math.max(times[next.frame] - times[viewer.frame], 0)) / this.speed;
        const earlyMs = dueMs - performance.now();
        stride = clamp(stride + (earlyMs < -20 ? 0.25 : -0.1), 1, MOST_SKIPPED);
        if (earlyMs > 0) await new Promise((wake) => setTimeout(wake, earlyMs));
        else dueMs = Math.max(dueMs, performance.now() - 150);
        if (this.playing !== run) break;
        viewer.frame = next.frame;
        viewer.present(next);
      }
    } finally {
      if (this.playing === run) this.pause();
    }
  }

  get keys() {
    const step = ({ key, shiftKey }) => {
      const way = key === "ArrowRight" ? 1 : -1, { frame } = this.viewer;
      const aSecondOn = this.frameAt(this.times[frame] + way);
      this.seek(shiftKey && aSecondOn !== frame ? aSecondOn : frame + way);
    };
    return [
      { keys: [" "], shown: "Space", label: "play", run: () => this.toggle() },
      { keys: ["arrowleft", "arrowright"], shown: "← →", label: "step (Shift: a second)", repeats: true, run: step },
    ];
  }
}
