// The gallery's moving pictures. They are fetched one at a time, so that edits never queue behind them.
import { getBlob, url } from "../api.js";

const MOST_HELD = 600;
const held = new Map(), wanted = new Set();
let isFetching = false, quietUntilMs = 0;

// Decoding takes the processor from a run of quick decisions, which the stills are enough for.
addEventListener("keydown", ({ key }) => { if (/^[kd1-9]$/i.test(key)) quietUntilMs = performance.now() + 800; });

const requestFor = ({ source, id, looks, frame, box }) => {
  const [x, y, width, height] = box.map(Math.ceil);
  return id === null ? ["clip-around", { source, frame, x, y, width, height }] : ["clip", { source, track: id, looks }];
};

const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) wanted[isIntersecting ? "add" : "delete"](target);
  fetchWanted();
}, { rootMargin: "0px 0px 300px" });

/** Have an image show a card's clip once it is in view, and the stored still until then. */
export function showClip(image, card) {
  const request = requestFor(card), address = url(...request);
  if (image.dataset.clip === address) return;
  Object.assign(image, { request }).dataset.clip = address;
  inView.unobserve(image);
  if (held.has(address)) return void (image.src = held.get(address));
  if (!image.src && card.hasStill) image.src = url("thumbnail", request[1]);
  inView.observe(image);
}

/** The focused card's comes first, and then those after it. */
function nextWanted() {
  const focused = document.querySelector(".card[aria-current] img");
  const images = [...document.querySelectorAll(".card img")], at = Math.max(images.indexOf(focused), 0);
  return [...images.slice(at), ...images.slice(0, at)].find((image) => wanted.has(image));
}

async function fetchWanted() {
  if (isFetching) return;
  isFetching = true;
  for (let image; (image = nextWanted()); ) {
    if (performance.now() < quietUntilMs) {
      await new Promise((wake) => setTimeout(wake, 100));
      continue;
    }
    const address = image.dataset.clip;
    wanted.delete(image);
    inView.unobserve(image);
    try {
      held.set(address, URL.createObjectURL(await getBlob(...image.request)));
      if (image.dataset.clip === address) image.src = held.get(address);
    } catch (error) {
      image.dispatchEvent(new CustomEvent("noclip", { bubbles: true, detail: error.message }));
    }
    for (const [oldest, blob] of held.size > MOST_HELD ? [held.entries().next().value] : []) {
      URL.revokeObjectURL(blob);
      held.delete(oldest);
    }
  }
  wanted.clear();
  isFetching = false;
}
