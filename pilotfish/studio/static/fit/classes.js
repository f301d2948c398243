// Adding, renaming and merging classes.
import { get } from "../api.js";
import { button, counted, fill, h } from "../dom.js";
import { dialog } from "../notices.js";
import { link, setKeys } from "../shell.js";
import { addClass, keyOf, nameDialog, swatch } from "./palette.js";
import { run } from "./run.js";
import { change } from "./undo.js";

const rename = (name) =>
  nameDialog(`Rename ${name}`, "Its labels stay. Exports that use the old name still import.", "Rename", name, (other) => ({ action: "rename", name, other }));

const merge = (name) => dialog(`Merge ${name} into…`,
  [h("p.quiet", null, `All masks and points of ${name} take that class. The masks as they are now are kept in the history.`),
    h("select", { name: "other", "aria-label": "Into" }, run.classes.filter((one) => one.name !== name).map((one) => h("option", { value: one.name }, one.name)))],
  "Merge", ({ other }) => change("classes", { action: "merge", name, other }));

const absent = (name, count) => dialog(`No ${name} in older masks?`,
  h("p", null, `Only say so if ${name} is nowhere in the ${counted(count, "image")}. The model will learn that it is not.`),
  "It is in none of them", () => change("classes", { action: "absent", name }));

function row({ name }, id, { points, older, former }) {
  return h("tr", null,
    h("td", null, keyOf(id) && h("kbd", null, keyOf(id))),
    h("td", { title: name }, swatch(id), name, former.length > 0 && h("span.quiet", null, ` was ${former.join(", ")}`)),
    h("td.number", null, points),
    h("td.roomy", null, older > 0 && h(".bar", null, h("a", { href: link("masks") }, `${counted(older, "mask")} to revisit`), button("It is in none", () => absent(name, older)))),
    h("td", null, h(".bar", null, h(".spacer"),
      button("Rename", () => rename(name), { "aria-label": `Rename ${name}` }),
      button("Merge", () => merge(name), { "aria-label": `Merge ${name}`, disabled: run.classes.length < 3 }))));
}

function open(element) {
  async function update() {
    const counts = await get("classes");
    if (counts.length !== run.classes.length) return; // the next pulse brings the rest
    fill(element, h(".panel", null,
      h(".bar", null, h("h2", null, "Classes"), h(".spacer"), button("New class", addClass, { key: "N", kind: "primary" })),
      h(".scrolls", null, h("table", null,
        h("thead", null, h("tr", null, h("th", null, "Key"), h("th", null, "Name"), h("th.number", null, "Points"), h("th", null, counts.some(({ older }) => older) && "Masks that are older than it"), h("th"))),
        h("tbody", null, run.classes.map((one, id) => row(one, id, counts[id]))))),
      h("p.quiet", null, "To leave out overlay text or another fixed part of the picture, ", h("a", { href: link("dives") }, "ignore that region in a dive"), ".")));
  }

  setKeys([{ keys: ["n"], label: "new class", run: addClass }]);
  update();
  return { update };
}

export const classes = { name: "classes", title: "Classes", open };
