// Loads the pages for this kind of run.
import { get } from "./api.js";
import { alertOf } from "./notices.js";

history.replaceState(null, "", `/${location.hash}`); // the token is in a cookie by now
try {
  const run = await get("run");
  document.title = `${run.name} · pilotfish`;
  document.getElementById("run").textContent = run.name;
  await import(`./${run.kind}/main.js`);
} catch (error) {
  alertOf("start", error.message);
}
