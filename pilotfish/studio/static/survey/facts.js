// The form for the facts that metres need.
import { h } from "../dom.js";
import { dialog, toast } from "../notices.js";
import { change, finished, sourceNamed, survey } from "../review/store.js";

const FACTS = [
  ["focal_35mm", "Lens, as a 35 mm equivalent", "mm", "if the camera is not in the list"],
  ["height_m", "Height above take-off", "m", "if there is no flight log"],
  ["launch_height_m", "Take-off above the water", "m", "0 from the waterline"],
  ["gimbal_pitch_deg", "Camera's pitch", "°", "-90 is straight down"],
  ["depth_m", "Animal's depth", "m", "0 at the surface"],
];
const NOUNS = { focal_35mm: "the lens", height_m: "the height", launch_height_m: "the take-off height", gimbal_pitch_deg: "the pitch", depth_m: "the depth" };

/** What these sources lack for metres, in words; empty if nothing. */
export function lacking(sources) {
  const missing = new Set(sources.flatMap((source) => source.missing));
  return new Intl.ListFormat("en-GB").format(Object.keys(NOUNS).filter((name) => missing.has(name)).map((name) => NOUNS[name]));
}

/** A number with a decimal point or comma. An empty field is null: the fact is not stated. */
function numberIn(text, title) {
  const plain = text.trim().replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(plain)) throw new Error(`${title}: “${text}” can be read in two ways. Use a decimal point.`);
  if (plain && !/^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(plain)) throw new Error(`${title}: “${text}” is not a number.`);
  return plain ? Number(plain.replace(",", ".")) : null;
}

export function askFacts(preferred = "") {
  const option = (value, text = value) => h("option", { value }, text);
  const scope = h("select", { name: "source", onchange: () => show() }, option("", "All sources"), finished().map(({ name }) => option(name)));
  const camera = h("select", { name: "camera" }, option("", "Not in the list, or from the files"), survey.words.cameras.map((name) => option(name)));
  const whole = h("select", { name: "whole_frame" }, option("", "As the files say"), option("true", "All that the camera saw, perhaps resized"), option("false", "Cropped or zoomed"));
  const inputs = Object.fromEntries(FACTS.map(([name]) => [name, h("input", { name, inputmode: "decimal", autocomplete: "off" })]));
  let before;
  function show() {
    const chosen = scope.value ? [sourceNamed(scope.value)] : finished();
    before = { ...survey.settings, ...(scope.value && chosen[0].stated) };
    camera.value = before.camera ?? "";
    whole.value = String(before.whole_frame ?? "");
    for (const [name, input] of Object.entries(inputs)) {
      input.value = before[name] ?? "";
      input.placeholder = chosen.some((source) => source.missing.includes(name)) ? "missing" : "known";
      input.classList.toggle("missing", input.placeholder === "missing");
    }
  }
  scope.value = preferred;
  show();
  const row = (title, field, hint) => h("label", null, h("span", null, title), field, hint && h("span.quiet", null, hint));
  const content = [
    h("p.quiet", null, "Metres need the lens, the height above the water, the pitch and the depth. None is assumed, and what the files say need not be typed."),
    h(".facts", null, row("For", scope), row("Camera", camera), row("The picture is", whole),
      FACTS.map(([name, title, unit, hint]) => row(`${title} (${unit})`, inputs[name], hint))),
  ];
  return dialog("Facts for metres", content, "Measure", async (fields) => {
    const typed = [["camera", fields.camera || null], ["whole_frame", JSON.parse(fields.whole_frame || "null")],
      ...FACTS.map(([name, title]) => [name, numberIn(fields[name], title)])];
    const values = Object.fromEntries(typed.filter(([name, value]) => value !== (before[name] ?? null)));
    if (!Object.keys(values).length) return;
    await change("facts", { source: fields.source || null, values });
    toast("Saved. The tracks are being measured again.");
  });
}
