// The gallery: one key keeps, drops or relabels the focused card, or all that are selected.
import { button, clamp, clock, fill, h } from "../dom.js";
import { remember, setKeys } from "../shell.js";
import { showClip } from "./clips.js";
import { linkTo, percent, stateTag } from "./parts.js";
import { cards, decide, isDropped, isKept, isNearMiss, isUndecided, labels, relabel, sourceNamed } from "./store.js";

export const doubtfulFirst = (a, b) => (a.confidence ?? 2) - (b.confidence ?? 2);
const BATCH = 60;
const lastFocused = {};

function open(element, parameters, { words, groups, next, actions = [] }) {
  const [head, notes, grid, end] = [h(".bar"), h(".notes"), h(".cards"), h(".end")];
  const scroller = h(".scrolls", { onnoclip: ({ detail }) => fill(notes, h("p.note", null, detail)) }, grid, end);
  const elements = new Map(), selected = new Set();
  // Cards keep their places when they are decided, so that the eye can stay where it is.
  let group, order, byKey, at, drawn;
  fill(element, head, notes, scroller);

  function choose(name) {
    [group, order, at, drawn] = [name, [], 0, BATCH];
    selected.clear();
    remember("sort", { show: name });
    update();
    focus(Math.max(order.indexOf(lastFocused[name]), 0));
  }

  function update() {
    const all = cards(), { holds, order: compare = () => 0, isWork } = groups[group];
    byKey = new Map(all.map((card) => [card.key, card]));
    const focused = order[at], listed = new Set(order);
    order = [...order.filter((key) => byKey.has(key)), ...all.filter((card) => holds(card) && !listed.has(card.key)).sort(compare).map((card) => card.key)];
    at = byKey.has(focused) ? order.indexOf(focused) : clamp(at, 0, Math.max(order.length - 1, 0));
    for (const key of selected) if (!byKey.has(key)) selected.delete(key);
    const tracks = all.filter((card) => card.id !== null && !isNearMiss(card)), left = all.filter(isUndecided).length;
    fill(head,
      Object.entries(groups).map(([name, one]) => [name, one, all.filter(one.holds).length])
        .filter(([name, one, count]) => !one.isRare || count || group === name)
        .map(([name, { title }, count]) => button(`${title} ${count}`, () => choose(name), { "aria-pressed": name === group && "true" })),
      h(".spacer"), h("span.quiet", { id: "checked" }, `${tracks.length - left} of ${tracks.length} ${words.things} checked`),
      h("progress", { value: tracks.length - left, max: tracks.length || 1 }));
    const isDone = !order.some((key) => holds(byKey.get(key)));
    fill(end, (!order.length || (isDone && isWork)) && h("p.empty", null, order.length ? "All of these are decided." : groups[group].empty, " ",
      isWork && next()));
    bind();
    draw();
  }

  function draw() {
    drawn = Math.max(drawn, at + BATCH / 2);
    const children = order.slice(0, drawn).map((key, place) => {
      if (!elements.has(key)) elements.set(key, newCard(key));
      const own = elements.get(key), card = byKey.get(key);
      own.toggleAttribute("aria-current", place === at);
      own.setAttribute("aria-selected", selected.has(key));
      if (own.card !== card) describe(own, card);
      return own;
    });
    if (children.length !== grid.children.length || children.some((child, place) => child !== grid.children[place])) fill(grid, children);
  }

  const newCard = (key) => h(".card", {
    onclick: (event) => clicked(key, event),
    ondblclick: () => { location.hash = linkTo(byKey.get(key)); },
  }, h("img", { alt: "", draggable: "false" }), h(".caption"));

  function describe(own, card) {
    const when = sourceNamed(card.source).frames > 1 && clock(card.startS);
    Object.assign(own, { card }).dataset.state = isDropped(card) ? "dropped" : isKept(card) ? "kept" : "";
    Object.assign(own.dataset, { source: card.source, track: card.id ?? "", box: card.box.join(",") });
    showClip(own.firstChild, card);
    fill(own.lastChild,
      h(".bar", null, h("b", null, card.label || "animal"), h("span.quiet", null, percent(card.confidence)),
        card.individual && h("span.tag", null, card.individual), h(".spacer"), stateTag(card)),
      h(".bar.quiet", { title: card.source }, h("span.name", null, card.source), h(".spacer"), when, card.id !== null && h("span", null, `#${card.id}`)));
  }

  function focus(place, extend = false) {
    const from = at;
    at = clamp(place, 0, Math.max(order.length - 1, 0));
    if (extend) for (const key of order.slice(Math.min(from, at), Math.max(from, at) + 1)) selected.add(key);
    lastFocused[group] = order[at];
    draw();
    elements.get(order[at])?.scrollIntoView({ block: "nearest" });
  }

  function toggle(key) {
    if (key && !selected.delete(key)) selected.add(key);
    draw();
  }

  function clicked(key, { shiftKey, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) {
      if (!selected.size && key !== order[at]) selected.add(order[at]);
      toggle(key);
    } else if (!shiftKey) selected.clear();
    focus(order.indexOf(key), shiftKey);
  }

  const chosen = () => (selected.size ? [...selected] : order.slice(at, at + 1)).map((key) => byKey.get(key));

  /** The focus moves on at once, so that the next key is for the next card whatever the wait. */
  function moveOn(targets) {
    selected.clear();
    focus(Math.max(...targets.map((card) => order.indexOf(card.key))) + 1);
  }

  function judge(action, label) {
    const targets = chosen();
    if (!targets.length) return undefined;
    moveOn(targets);
    return decide(targets, action, label);
  }

  function bind() {
    const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const move = ({ key, shiftKey }) => focus(at + { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns(), ArrowDown: columns() }[key], shiftKey);
    const names = Object.keys(groups), known = labels().slice(0, 9), some = (run) => () => chosen().length && run(chosen());
    setKeys([
      { keys: ["k"], label: words.keep, run: () => judge("keep") },
      { keys: ["d"], label: words.drop, run: () => judge("drop") },
      ...known.map((label, place) => ({ keys: [`${place + 1}`], label, quiet: place > 2 || known.length < 2, run: () => judge("label", label) })),
      { keys: ["l"], label: "other label", run: some(async (targets) => (await relabel(targets)) && moveOn(targets)) },
      { keys: ["arrowleft", "arrowright", "arrowup", "arrowdown"], shown: "← →", label: "move (Shift: select)", repeats: true, run: move },
      { keys: [" "], shown: "Space", label: "select", run: () => toggle(order[at]) },
      { keys: ["a"], label: "select the rest", run: () => { order.slice(at).forEach((key) => selected.add(key)); draw(); } },
      { keys: ["escape"], shown: "Esc", label: "select none", quiet: true, run: () => { selected.clear(); draw(); } },
      ...actions.map((action) => ({ ...action, run: some(action.run) })),
      { keys: ["enter"], shown: "Enter", label: "watch", run: some(() => { location.hash = linkTo(byKey.get(order[at])); }) },
      { keys: ["g"], label: "next group", quiet: true, run: () => choose(names[(names.indexOf(group) + 1) % names.length]) },
    ]);
  }

  const nearTheEnd = new IntersectionObserver(([{ isIntersecting }]) => {
    if (!isIntersecting || drawn >= order.length) return;
    drawn += BATCH;
    draw();
  }, { root: scroller, rootMargin: "600px" });
  nearTheEnd.observe(end);
  choose(Object.hasOwn(groups, parameters.show) ? parameters.show : "unchecked");
  return { update, close: () => nearTheEnd.disconnect() };
}

/** A group is { title, holds, order, empty, isWork, isRare }. `next()` is offered when its work is done. */
export const sortScreen = (options) => ({ name: "sort", title: "Sort", open: (element, parameters) => open(element, parameters, options) });
