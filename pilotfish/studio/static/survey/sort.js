// The gallery of a tracking run.
import { h } from "../dom.js";
import { doubtfulFirst, sortScreen } from "../review/sort.js";
import { isDropped, isKept, isNearMiss, isUndecided } from "../review/store.js";
import { link } from "../shell.js";
import { nameIndividual } from "./naming.js";

export const sort = sortScreen({
  words: { things: "tracks", keep: "keep", drop: "drop" },
  groups: {
    unchecked: { title: "To check", holds: isUndecided, order: doubtfulFirst, isWork: true, empty: "Every track is checked." },
    near: { title: "Near misses", holds: isNearMiss, order: (a, b) => doubtfulFirst(b, a), isWork: true, empty: "The search left no near misses." },
    new: { title: "New", holds: (card) => card.decision === "new", order: doubtfulFirst, isWork: true, isRare: true, empty: "No track is new since teaching." },
    kept: { title: "Kept", holds: isKept, empty: "No track has been kept yet." },
    dropped: { title: "Dropped", holds: isDropped, empty: "No track has been dropped." },
  },
  next: () => h("a", { href: link("teach") }, "Teach the search from your review."),
  actions: [{ keys: ["i"], label: "one individual", run: nameIndividual }],
});
