// The frame around the screens: tabs, keys, undo, and the server's pulse with its jobs.
import { Unreachable, get, post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { alertOf, dialog, toast } from "./notices.js";

const byId = (id) => document.getElementById(id);

// News waits for the end of a click, which would be lost if its button were drawn again.
let released;
addEventListener("pointerdown", () => {
  released = new Promise((done) => {
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(done), { once: true });
    setTimeout(done, 1000);
  });
}, true);

let app, current, keys = [], version, beating;

/**
 * Start the page.
 *
 * A screen is { name, title, open(element, parameters) }. `open` may return { update, close },
 * and calls `setKeys`. `changed(pulse)` is awaited whenever /api/pulse has a new `version`, and
 * the screen is then updated. `undo()` takes back the last change.
 */
export async function start({ screens, changed, undo }) {
  app = { screens, changed, undo };
  fill(byId("tabs"), screens.map(({ name, title }) => h("a", { href: `#${name}`, "data-name": name }, title)));
  fill(byId("tools"), button("Undo", undo, { key: "Z", id: "undo" }), button("Keys", showKeys, { key: "?" }));
  addEventListener("hashchange", route);
  addEventListener("keydown", press);
  addEventListener("unhandledrejection", (event) => { event.preventDefault(); report(event.reason); });
  await pulse();
  route();
}

export const link = (name, parameters = {}) => `#${name}?${new URLSearchParams(parameters)}`;
export const go = (name, parameters) => { location.hash = link(name, parameters); };

/** Keep a screen's place in the address, so that reloading returns to it. */
export const remember = (name, parameters) => history.replaceState(null, "", link(name, parameters));

/** Draw the screen again from the present data. */
export const update = () => current?.update?.();

/**
 * The keys of the screen as it is now: { keys, label, run, shown, quiet }. `keys` are values of
 * KeyboardEvent.key in lower case, `shown` spells them, and `quiet` ones are only in the help.
 */
export function setKeys(bindings) {
  keys = bindings.filter(Boolean);
  fill(byId("keys"), keys.filter((one) => !one.quiet).map(hint));
}

const hint = ({ keys, shown, label }) => h("span", null, h("kbd", null, shown ?? keys[0].toUpperCase()), label);

function commonKeys() {
  const step = (event) => {
    const at = app.screens.findIndex(({ name }) => name === current.name) + (event.key === "]" ? 1 : -1);
    go(app.screens.at(at % app.screens.length).name);
  };
  return [
    { keys: ["z"], label: "undo", run: app.undo },
    { keys: ["[", "]"], shown: "[ ]", label: "previous or next screen", run: step },
    { keys: ["?"], label: "these keys", run: showKeys },
  ];
}

const showKeys = () => dialog("Keys", h(".help", null, [...keys, ...commonKeys()].map(hint)));

function press(event) {
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("input, select, textarea") || document.querySelector("dialog[open]");
  const isClick = event.target.matches("button, a") && (key === "enter" || key === " ");
  const isChord = (event.ctrlKey || event.metaKey) && !event.altKey; // AltGr types brackets
  if (isTyping || isClick || (isChord && (key !== "z" || event.shiftKey))) return;
  const binding = [...keys, ...commonKeys()].find((one) => one.keys?.includes(key));
  if (!binding || (event.altKey && key.startsWith("arrow"))) return;
  event.preventDefault();
  if (!event.repeat || binding.repeats) binding.run(event);
}

function route() {
  const [name, query] = location.hash.slice(1).split("?");
  const screen = app.screens.find((one) => one.name === name) ?? app.screens[0];
  current?.close?.();
  setKeys([]);
  for (const tab of byId("tabs").children) tab.toggleAttribute("aria-current", tab.dataset.name === screen.name);
  document.activeElement?.blur();
  const element = h(`.screen.${screen.name}`);
  fill(byId("screen"), element);
  current = { name: screen.name, ...screen.open(element, Object.fromEntries(new URLSearchParams(query))) };
}

/** Show a failure. Rejected promises come here by themselves. */
export function report(error) {
  if (error instanceof Unreachable) alertOf("server", error.message);
  else toast(error.message, true);
}

/** The background jobs as last heard of, by name. */
export const jobs = new Map();

/** Ask the server for news now. It is asked every second anyway. */
export async function pulse() {
  clearTimeout(beating);
  try {
    const news = await get("pulse");
    alertOf("server", null);
    const hasJobNews = showJobs(news.jobs);
    const hasChanged = news.version !== version;
    if (hasChanged) await app.changed(news);
    version = news.version;
    await released;
    if (hasChanged) update();
    else if (hasJobNews) current?.jobsChanged?.();
  } catch (error) {
    alertOf("server", error.message);
  }
  clearTimeout(beating);
  beating = setTimeout(pulse, document.hidden ? 5000 : 1000);
}

function showJobs(list) {
  if (JSON.stringify(list) === JSON.stringify([...jobs.values()])) return false;
  for (const name of jobs.keys()) if (!list.some((job) => job.name === name)) alertOf(`job ${name}`, null);
  jobs.clear();
  const order = (job, verb) => () => post(`jobs/${job.name}/${verb}`).then(pulse);
  for (const job of list) {
    jobs.set(job.name, job);
    const failure = job.state === "failed" ? `${job.title} failed: ${job.detail}` : null;
    alertOf(`job ${job.name}`, failure, button(job.retries ? "Try again" : "Dismiss", order(job, "forget")));
  }
  const running = new Map(list.filter((job) => job.state === "running").map((job) => [job.name, job]));
  const shown = new Map([...byId("running").children].map((element) => [element.dataset.name, element]));
  for (const [name, element] of shown) if (!running.has(name)) element.remove();
  for (const [name, { title, detail, share }] of running) {
    const element = shown.get(name) ?? byId("running").appendChild(h("span.job", { "data-name": name }));
    fill(element, h("progress", { value: share }), title).title = detail;
  }
  return true;
}
