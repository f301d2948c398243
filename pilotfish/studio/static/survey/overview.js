// The survey at a glance: its sources, its tracks and where they were.
import { button, clock, counted, fill, fixed, h, sortableTable } from "../dom.js";
import { go, link, setKeys } from "../shell.js";
import { askFacts, lacking } from "./facts.js";
import { SurveyMap } from "./map.js";
import { byPerson, figure, linkTo, percent, stateTag } from "../review/parts.js";
import { isShown, isUndecided, sourceNamed, sources, survey } from "../review/store.js";

const STATES = { failed: "bad", damaged: "bad", waiting: "accent", unfinished: "warn", skipped: "warn" };
const orders = { sources: {}, tracks: {} };
const count = (source, test) => source.cards?.filter(test).length;
const isVideo = (card) => sourceNamed(card.source).frames > 1;
const measured = (title, name, digits, ...marks) => ({
  title, numeric: true, value: ({ row }) => row[name],
  show: ({ row }) => (name in row ? [byPerson(row, ...marks), fixed(row[name], digits)] : null),
});

const SOURCE_COLUMNS = [
  { title: "Source", value: (source) => source.name },
  { title: "State", value: (source) => source.status,
    show: ({ status, error }) => (status in STATES ? h(`span.tag.${STATES[status]}`, { title: error }, status) : h("span.quiet", null, "done")) },
  { title: "Time", numeric: true, value: (source) => source.effort?.duration_s,
    show: ({ effort }) => (effort?.duration_s ? clock(effort.duration_s) : null) },
  { title: "Tracks", numeric: true, value: (source) => count(source, isShown) },
  { title: "MaxN", numeric: true, value: (source) => source.effort?.max_n },
];
const TRACK_COLUMNS = [
  { title: "Source", value: (card) => card.source, show: (card) => h("a", { href: linkTo(card) }, card.source) },
  { title: "Track", numeric: true, value: (card) => card.id },
  { title: "Label", value: (card) => card.label || null },
  { title: "Individual", value: (card) => card.individual || null },
  { title: "Start", numeric: true, value: (card) => (isVideo(card) ? card.startS : null), show: (card) => (isVideo(card) ? clock(card.startS) : null) },
  { title: "Confidence", numeric: true, value: (card) => card.confidence, show: (card) => percent(card.confidence) },
  measured("Length (m)", "length_m", 2, "length", "frames"),
  measured("Length (px)", "length_px", 0, "length", "frames"),
  measured("Tailbeat (Hz)", "tailbeat_hz", 2, "tailbeat"),
  measured("Speed (m/s)", "speed_m_s", 2),
  { title: "Review", value: (card) => card.decision ?? "", show: (card) => stateTag(card) ?? h("span.quiet", null, "to check") },
];

function open(element) {
  const [head, notes, sourceList, trackList] = [h(".bar.figures"), h(".notes"), h(".scrolls"), h(".scrolls")];
  const map = new SurveyMap(), mapPanel = h(".panel.placed", null, map.element), trackTitle = h(".bar");
  let only = null;
  const choose = (name) => { only = only === name ? null : name; update(); };
  fill(element, head, notes, h(".panels", null,
    h(".column.sources", null, h(".panel", null, h("h2", null, "Sources"), sourceList), mapPanel),
    h(".panel.tracks", null, trackTitle, trackList)));

  function update() {
    const all = sources(), done = all.filter((source) => source.cards);
    const chosen = done.filter(({ name }) => !only || name === only);
    const everything = done.flatMap((source) => source.cards), tracks = chosen.flatMap((source) => source.cards).filter(isShown);
    const undecided = everything.filter(isUndecided).length, seconds = done.reduce((sum, { effort }) => sum + (effort.duration_s ?? 0), 0);
    fill(head,
      figure(done.length < all.length ? `${done.length} of ${all.length}` : all.length, all.length === 1 ? "source" : "sources"),
      seconds > 0 && figure(clock(seconds), "of video"),
      figure(everything.filter(isShown).length, "tracks"), figure(undecided, "to check"), h(".spacer"),
      button("Facts for metres", () => askFacts(only ?? ""), { key: "F" }),
      button("Sort tracks", () => go("sort"), { key: "Enter", kind: undecided ? "primary" : null }));
    const source = only && sourceNamed(only), lacks = lacking(chosen);
    fill(notes,
      survey.isRunning && h("p.note.calm", null, "The search is still running. Sources appear as they finish, and can be reviewed at once."),
      lacks && h("p.note", null, `Metres stay empty until ${lacks} ${lacks.includes(" and ") ? "are" : "is"} known. Press F to give the facts.`),
      [source?.error, ...(source?.notes ?? [])].filter(Boolean).map((text) => h("p.note", null, text)));
    fill(sourceList, sortableTable(SOURCE_COLUMNS, all, orders.sources,
      ({ name }) => ({ onclick: () => choose(name), "aria-selected": name === only && "true", title: name })));
    fill(trackTitle, h("h2", null, only ? `${counted(tracks.length, "track")} in ${only}` : "Tracks"), h(".spacer"),
      source?.cards && h("a.button", { href: link("watch", { source: only }) }, "Watch"), only && button("All sources", () => choose(only)));
    fill(trackList, tracks.length
      ? sortableTable(TRACK_COLUMNS, tracks, orders.tracks, (card) => ({ onclick: () => { location.hash = linkTo(card); } }))
      : h("p.empty", null, "No tracks here. Sort offers the near misses, and in Watch you can add an animal with one click."));
    mapPanel.hidden = !map.show(chosen);
  }

  setKeys([
    { keys: ["enter"], shown: "Enter", label: "sort tracks", run: () => go("sort") },
    { keys: ["f"], label: "facts for metres", run: () => askFacts(only ?? "") },
  ]);
  update();
  return { update };
}

export const overview = { name: "survey", title: "Survey", open };
