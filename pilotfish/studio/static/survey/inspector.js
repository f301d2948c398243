// The panel beside the picture: the chosen track's figures, and the actions as buttons.
import { button, fixed, h } from "../dom.js";
import { byPerson, percent, stateTag } from "../review/parts.js";
import { colourOf, isShown, survey } from "../review/store.js";

export function figuresOf(card, isVideo) {
  const { row } = card, interval = (name) => `${name}_low` in row && h("span.quiet", null, ` ${fixed(row[`${name}_low`], 2)} to ${fixed(row[`${name}_high`], 2)}`);
  const line = (title, value, ...rest) => value != null && [h("dt", null, title), h("dd", null, value, rest)];
  const lacks = (text) => isShown(card) && "track_id" in row ? h("span.quiet", null, text) : null;
  return h("section", null,
    h(".bar", null, h("span.swatch", { style: { background: colourOf(card.id) } }), h("h2", null, `Track ${card.id}`), h(".spacer"), stateTag(card)),
    h("dl", null,
      line("Label", card.label || null),
      line("Individual", card.individual || null),
      line("Confidence", percent(card.confidence)),
      line("Length", fixed(row.length_m, 2, " m") ?? fixed(row.length_px, 1, " px") ?? lacks("none"), byPerson(row, "length", "frames"), interval("length_m")),
      isVideo && line("From", row.good_frames, row.good_frames === 1 ? " frame" : " frames"),
      isVideo && line("Tailbeat", fixed(row.tailbeat_hz, 2, " Hz") ?? lacks(`none: ${survey.words.failures[row.tailbeat_failed]}`), byPerson(row, "tailbeat"), interval("tailbeat_hz")),
      line("Speed", fixed(row.speed_m_s, 2, " m/s") ?? fixed(row.speed_bl_s, 2, " lengths/s"))),
    h(".buttons", null, (row.flags || "").split(" ").filter(Boolean).map((flag) =>
      h("span.tag.warn", { title: survey.words.flags[flag] }, flag.replaceAll("_", " ")))));
}

export const listOf = (tracks, choose) => h("section", null, h("h3", null, "Tracks"),
  tracks.length ? h(".list", null, tracks.map((card) =>
    button([h("span.swatch", { style: { background: colourOf(card.id) } }), `${card.id} ${card.label}`, h(".spacer"), stateTag(card)], () => choose(card))))
    : h("p.quiet", null, "None here."));
