// The studio of a segment run.
import { h } from "../dom.js";
import { exportScreen } from "../review/export.js";
import { doubtfulFirst, sortScreen } from "../review/sort.js";
import { isDropped, isKept, isUndecided, load, survey, undo } from "../review/store.js";
import { link, start } from "../shell.js";
import { doubts } from "./doubts.js";
import { events } from "./events.js";
import { watch } from "./watch.js";

const sort = sortScreen({
  words: { things: "events", keep: "confirm", drop: "reject" },
  groups: {
    unchecked: { title: "To check", holds: isUndecided, order: doubtfulFirst, isWork: true, empty: "Every event is checked." },
    kept: { title: "Confirmed", holds: isKept, empty: "No event has been confirmed yet." },
    dropped: { title: "Rejected", holds: isDropped, empty: "No event has been rejected." },
  },
  next: () => h("a", { href: link("doubts") }, "Look at where the model was in doubt."),
});

const exporting = exportScreen([
  ["events.csv", "A row for each event that is not rejected, with its place"],
  ["coverage.csv", "Each class's share of each frame"],
  ["doubts.csv", "Where the model is unsure, or the footage is unfamiliar"],
  ["events.geojson", "Events and the vehicle's route, for a GIS"],
  ["report.html", "One page with a timeline and a picture of each event"],
], [
  ["coco", "COCO", "Every mask"],
  ["dataset", "Data set", "Frames and masks, to train on"],
  ["prelabels", "Pre-labels", "Frames to correct in CVAT, Label Studio or LabelMe"],
]);

survey.droppedWord = "rejected";
await start({ screens: [events, sort, watch, doubts, exporting], changed: load, undo });
