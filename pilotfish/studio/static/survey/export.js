// Every table and format, with all edits in it.
import { get, post, url } from "../api.js";
import { button, fill, h } from "../dom.js";
import { jobs, pulse } from "../shell.js";

const TABLES = [
  ["tracks.csv", "A row for each animal: length, tailbeat, speed and position"],
  ["sources.csv", "A row for each video or photo: effort and MaxN"],
  ["tracks.geojson", "Tracks and flights, for a GIS"],
  ["report.html", "One page with every track, to send to others"],
  ["tables.zip", "All of those, and each source's frames, counts and tailbeats"],
];
const FORMATS = [
  ["coco", "COCO", "Every mask, with its label, track and lengths"],
  ["morphometrix", "MorphoMetriX", "A sheet and a picture for each animal, for CollatriX"],
  ["xcertainty", "Xcertainty", "Lengths and widths with the camera's readings"],
  ["dataset", "Data set", "Frames and masks, to train a segmenter"],
  ["prelabels", "Pre-labels", "Frames to correct in CVAT, Label Studio or LabelMe"],
  ["overlays", "Overlays", "The footage with the reviewed outlines, drawn again"],
];

const download = (name) => h("a.button", { href: url("download", { name }), "aria-label": `Download ${name}`, download: true }, "Download");
const item = (title, text, ...rest) => h(".item", null, h("div", null, h("b", null, title), h("p.quiet", null, text)), rest);

function open(element) {
  const formats = h(".panel");
  fill(element, h(".panel", null, h("h2", null, "Tables"), TABLES.map(([name, text]) => item(name, text, download(name)))), formats);

  async function update() {
    const { folder, names } = await get("exports");
    fill(formats, h("h2", null, "Other formats"), FORMATS.map(([kind, title, text]) => {
      const job = jobs.get(kind), make = () => post(`export/${kind}`).then(pulse);
      const newest = kind === "overlays" ? job?.state === "done" && "overlays.zip" : names.find((name) => name.startsWith(kind));
      if (job?.state === "running") return item(title, job.detail || text, h("progress", { value: job.share }));
      return item(title, [text, newest && h("span.made", null, newest)], newest && download(newest), button(newest ? "Make again" : "Make", make, { "aria-label": `Make ${title}` }));
    }), h("p.quiet.folder", null, `Exports are kept in ${folder}`));
  }

  update();
  return { jobsChanged: update };
}

export const exporting = { name: "export", title: "Export", open };
