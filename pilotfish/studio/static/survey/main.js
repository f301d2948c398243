// The studio of a tracking run.
import { start } from "../shell.js";
import { exporting } from "./export.js";
import { overview } from "./overview.js";
import { sort } from "./sort.js";
import { load, undo } from "../review/store.js";
import { teach } from "./teach.js";
import { watch } from "./watch.js";

await start({ screens: [overview, sort, watch, teach, exporting], changed: load, undo });
