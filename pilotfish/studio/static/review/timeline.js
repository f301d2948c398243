// A source's tracks along its frames, and below them the chosen track's signals. Both seek.
import { clamp, fill, fixed, h, svg } from "../dom.js";
import { isShown } from "./store.js";

const LANE_PX = 12, MOST_LANES = 5;

/** Have an element call `seek` with the share of its width at which it is pressed or dragged. */
function scrubs(element, seek) {
  const go = (event) => {
    const { left, width } = element.getBoundingClientRect();
    seek(clamp((event.clientX - left) / width, 0, 1), event);
  };
  element.addEventListener("pointerdown", (event) => { go(event); element.setPointerCapture(event.pointerId); });
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && go(event));
  return element;
}

/** A strip over the frames from `first` to `last`, with a playhead and a marked stretch. */
class Strip {
  constructor(kind, seek) {
    [this.content, this.head, this.stretch] = [h(".content"), h(".head"), h(".stretch")];
    [this.first, this.last] = [0, 1];
    this.element = scrubs(h(`.strip.${kind}`, null, this.content, this.stretch, this.head),
      (share, event) => seek(Math.round(this.first + share * (this.last - this.first)), event));
  }

  share = (frame) => (frame - this.first) / (this.last - this.first || 1);
  span = (first, last) => ({ left: `${100 * this.share(first)}%`, width: `${100 * (this.share(last) - this.share(first))}%` });

  point(frame, stretch) {
    this.head.style.left = `${100 * this.share(frame)}%`;
    this.stretch.hidden = !stretch;
    if (stretch) Object.assign(this.stretch.style, this.span(...stretch));
  }
}

export class Timeline extends Strip {
  constructor(frames, seek, select, colourOf) {
    super("timeline", (frame, { type, target }) => {
      if (type === "pointerdown" && target.dataset.track) select(Number(target.dataset.track));
      seek(frame);
    });
    Object.assign(this, { last: frames - 1, colourOf });
  }

  show(source, chosen) {
    const ends = [], tracks = source.cards.filter((card) => isShown(card) || card.id === chosen && chosen !== null);
    const bars = tracks.sort((a, b) => a.spans[0][0] - b.spans[0][0]).flatMap((card) => {
      const free = ends.findIndex((end) => end < card.spans[0][0]), lane = free < 0 ? ends.length : free;
      ends[lane] = card.spans.at(-1)[1] + this.last / 400;
      return card.spans.map((span) => ({ card, span, lane }));
    });
    const lanePx = (LANE_PX * clamp(ends.length, 2, MOST_LANES)) / Math.max(ends.length, 2);
    this.element.style.height = `${lanePx * Math.max(ends.length, 2) + 16}px`;
    fill(this.content,
      bars.map(({ card, span, lane }) => h(card.id === chosen ? ".track.chosen" : ".track", {
        "data-track": card.id, title: `${card.id} ${card.label}`,
        style: { ...this.span(...span), top: `${12 + lane * lanePx}px`, height: `${Math.max(0.75 * lanePx, 1)}px`, background: this.colourOf(card) },
      })),
      source.checked?.map((frame) => h(".tick", { style: this.span(frame, frame), title: `Frame ${frame} is checked` })));
  }
}

/** Draws in a box of 1000 by 100 that is stretched to the strip, with strokes that keep their width. */
export class Plot extends Strip {
  constructor(seek) {
    super("plot", seek);
  }

  draw(title, frames, values, digits, marksOf) {
    [this.first, this.last] = [frames[0], frames.at(-1)];
    const known = values.filter((value) => value !== null);
    const [low, high] = [Math.min, Math.max].map((end) => known.reduce((a, b) => end(a, b), known[0]));
    const x = (frame) => (1000 * this.share(frame)).toFixed(2);
    const place = (at) => `${x(frames[at])} ${(92 - 66 * (high > low ? (values[at] - low) / (high - low) : 0.5)).toFixed(1)}`;
    const paths = Object.entries(marksOf(place, x)).map(([name, d]) => svg("path", { class: name, d }));
    fill(this.content, svg("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none" }, paths),
      h("span.title", null, title, known.length > 0 && ` · ${fixed(low, digits)} to ${fixed(high, digits)}`));
  }

  showTail({ frame, tail_offset_px: values }, beats) {
    const joins = (at) => at > 0 && values[at - 1] !== null && frame[at] === frame[at - 1] + 1;
    this.draw("Tail offset (px)", frame, values, 0, (place, x) => ({
      signal: values.map((value, at) => (value === null ? "" : (joins(at) ? "L" : "M") + place(at))).join(""),
      beats: beats.map((at) => `M${x(at)} 0V100`).join(""),
    }));
  }

  showLength(series) {
    const unit = series.length_m.some((value) => value !== null) ? "m" : "px", values = series[`length_${unit}`];
    const dots = (place, good) => values.map((value, at) => (value !== null && series.good[at] === good ? `M${place(at)}h0.001` : "")).join("");
    this.draw(`Length (${unit}); grey does not count`, series.frame, values, unit === "m" ? 2 : 0,
      (place) => ({ "dots poor": dots(place, false), dots: dots(place, true) }));
  }
}
