// Every table and format, with all edits in it.
import { get, post, url } from "../api.js";
import { button, fill, h } from "../dom.js";
import { jobs, pulse } from "../shell.js";

const download = (name) => h("a.button", { href: url("download", { name }), "aria-label": `Download ${name}`, download: true }, "Download");
const item = (title, text, ...rest) => h(".item", null, h("div", null, h("b", null, title), h("p.quiet", null, text)), rest);

function open(element, offered, kinds) {
  const [files, formats] = [h(".panel"), h(".panel")];
  let shown;
  fill(element, files, formats);

  async function update() {
    const { folder, names, tables } = await get("exports");
    const state = JSON.stringify([names, tables, kinds.map(([kind]) => jobs.get(kind))]);
    if (state === shown) return; // a button that is replaced under the pointer loses its click
    shown = state;
    fill(files, h("h2", null, "Tables"), offered.filter(([name]) => tables.includes(name)).map(([name, text]) => item(name, text, download(name))));
    fill(formats, h("h2", null, "Other formats"), kinds.map(([kind, title, text]) => {
      const job = jobs.get(kind), make = () => post(`export/${kind}`).then(pulse);
      const newest = kind === "overlays" ? job?.state === "done" && "overlays.zip" : names.find((name) => name.startsWith(kind));
      if (job?.state === "running") return item(title, job.detail || text, h("progress", { value: job.share }));
      return item(title, [text, newest && h("span.made", null, newest)], newest && download(newest), button(newest ? "Make again" : "Make", make, { "aria-label": `Make ${title}` }));
    }), h("p.quiet.folder", null, `Exports are kept in ${folder}`));
  }

  update();
  return { jobsChanged: update };
}

/** A table is [file, meaning], and a format [name, title, meaning]. */
export const exportScreen = (tables, formats) => ({ name: "export", title: "Export", open: (element) => open(element, tables, formats) });
