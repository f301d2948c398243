// What a tracking run can be exported as.
import { exportScreen } from "../review/export.js";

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

export const exporting = exportScreen(TABLES, FORMATS);
