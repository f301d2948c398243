// Flights and tracks on a plain plane, north up. The wheel zooms and a drag pans.
import { fill, h, svg } from "../dom.js";
import { linkTo } from "../review/parts.js";
import { isShown } from "../review/store.js";

const DEGREE_M = 111_195, LEAST_SPAN_M = 20;

export class SurveyMap {
  constructor() {
    this.drawing = svg("svg", { role: "img", "aria-label": "Flights and tracks" });
    this.bar = h(".scale");
    this.element = h(".map", null, this.drawing, this.bar, h("span.north.quiet", null, "N ↑"));
    new ResizeObserver(() => this.place()).observe(this.element);
    this.drawing.addEventListener("wheel", (event) => {
      event.preventDefault();
      const { left, top, width, height } = this.drawing.getBoundingClientRect(), before = this.pixelM;
      this.spanM = Math.max(this.spanM * Math.exp(Math.sign(event.deltaY) * 0.25), 2);
      this.centre[0] += (event.clientX - left - width / 2) * (before - this.pixelM);
      this.centre[1] += (event.clientY - top - height / 2) * (before - this.pixelM);
      this.place();
    }, { passive: false });
    this.drawing.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      this.centre = [this.centre[0] - movementX * this.pixelM, this.centre[1] - movementY * this.pixelM];
      this.place();
    });
  }

  get pixelM() {
    return this.spanM / (Math.min(this.element.clientWidth, this.element.clientHeight) || 1);
  }

  /** Returns whether anything has a place. */
  show(sources) {
    const flights = sources.map((source) => ({ path: source.flight_path, title: source.name }));
    const tracks = sources.flatMap((source) => source.cards.filter(isShown))
      .map((card) => ({ path: card.path, title: `${card.source}, track ${card.id}`, href: linkTo(card) }));
    const lines = [...flights, ...tracks].filter(({ path }) => path.length);
    if (!lines.length) return false;
    const [east, north] = lines[0].path[0], narrowing = Math.cos((north * Math.PI) / 180);
    const placed = ([longitude, latitude]) => [(((longitude - east + 540) % 360) - 180) * narrowing * DEGREE_M, (north - latitude) * DEGREE_M];
    const points = lines.map(({ path }) => path.map(placed));
    fill(this.drawing, lines.map(({ title, href }, at) =>
      svg(href ? "a" : "g", { href }, svg("title", null, title),
        svg("polyline", { points: points[at].join(" ") }),
        svg("path", { d: `M${points[at].at(-1)}h0.0001` }))));
    const names = sources.map(({ name }) => name).join();
    if (names !== this.names) this.fit(points.flat());
    this.names = names;
    this.place();
    return true;
  }

  fit(points) {
    const ends = [0, 1].map((axis) => [Math.min, Math.max].map((end) => points.reduce((so, point) => end(so, point[axis]), points[0][axis])));
    this.centre = ends.map(([low, high]) => (low + high) / 2);
    this.spanM = 1.2 * Math.max(...ends.map(([low, high]) => high - low), LEAST_SPAN_M);
  }

  place() {
    if (!this.centre) return;
    const [width, height] = [this.element.clientWidth, this.element.clientHeight].map((side) => side * this.pixelM);
    this.drawing.setAttribute("viewBox", [this.centre[0] - width / 2, this.centre[1] - height / 2, width, height].join(" "));
    const barM = 10 ** Math.floor(Math.log10(200 * this.pixelM));
    this.bar.style.width = `${barM / this.pixelM}px`;
    this.bar.textContent = barM < 1000 ? `${barM} m` : `${barM / 1000} km`;
  }
}
