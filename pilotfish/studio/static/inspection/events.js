// Every event in one table.
import { button, clock, fill, fixed, h, sortableTable } from "../dom.js";
import { figure, linkTo, percent, stateTag } from "../review/parts.js";
import { cards, finished, isShown, isUndecided, survey } from "../review/store.js";
import { go, setKeys } from "../shell.js";

const order = {};
const number = (title, name, show) => ({ title, numeric: true, value: ({ row }) => row[name], show: ({ row }) => (row[name] == null ? null : show(row[name])) });
const COLUMNS = [
  { title: "Source", value: (card) => card.source, show: (card) => h("a", { href: linkTo(card) }, card.source) },
  { title: "Event", numeric: true, value: (card) => card.id },
  { title: "Class", value: (card) => card.label, show: (card) => h(".bar", null, h("span.swatch", { style: { background: survey.colours[card.label] ?? "#fff" } }), card.label) },
  number("Start", "start_s", (seconds) => clock(seconds, 1)),
  number("End", "end_s", (seconds) => clock(seconds, 1)),
  number("KP", "kp", (kp) => fixed(kp, 3)),
  number("Depth (m)", "depth_m", (metres) => fixed(metres, 1)),
  number("Of the picture", "area_share", (share) => fixed(100 * share, 1, "%")),
  number("Confidence", "confidence", percent),
  { title: "Review", value: (card) => card.decision ?? "", show: (card) => stateTag(card) ?? h("span.quiet", null, "to check") },
];

function open(element) {
  const [head, notes, list] = [h(".bar.figures"), h(".notes"), h(".scrolls")];
  fill(element, head, notes, h(".panel.tracks", null, list));
  function update() {
    const shown = cards().filter(isShown), undecided = shown.filter(isUndecided).length;
    fill(head, [...Map.groupBy(shown, (card) => card.label)].slice(0, 8).map(([name, own]) => figure(own.length, name)), h(".spacer"),
      figure(undecided, "to check"), button("Sort events", () => go("sort"), { key: "Enter", kind: undecided ? "primary" : null }));
    fill(notes, finished().filter(({ note }) => note).slice(0, 20).map(({ name, note }) => h("p.note", null, `${name}: ${note}`)));
    fill(list, shown.length
      ? sortableTable(COLUMNS, shown, order, (card) => ({ onclick: () => { location.hash = linkTo(card); } }))
      : h("p.empty", null, finished().length ? "There are no events." : "There are no results yet. They appear when the run ends."));
  }
  setKeys([{ keys: ["enter"], shown: "Enter", label: "sort events", run: () => go("sort") }]);
  update();
  return { update };
}

export const events = { name: "survey", title: "Events", open };
