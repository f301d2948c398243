// Naming individuals.
import { counted } from "../dom.js";
import { askText, toast } from "../notices.js";
import { cards, edit, isShown } from "../review/store.js";

/** Give tracks one individual's name. If some have names already, their namesakes come along. */
export async function nameIndividual(chosen) {
  const tracks = chosen.filter(isShown), known = cards().filter((card) => isShown(card) && card.individual);
  if (!tracks.length) return toast("Only a kept track can be an individual.", true);
  const names = [...new Set(known.map((card) => card.individual))].sort();
  const own = new Set(tracks.map((card) => card.individual).filter(Boolean));
  let number = names.length + 1;
  while (names.includes(`A${number}`)) number += 1;
  const hint = `Tracks with the same name, in any video, are one animal. ${counted(tracks.length, "track")} will get this name; an empty one takes it away.`;
  const text = await askText("Individual", hint, [...own][0] ?? `A${number}`, names);
  if (text === undefined) return;
  const all = new Set([...tracks, ...known.filter((card) => text && tracks.length > 1 && own.has(card.individual))]);
  await edit(...[...all].map(({ source, id }) => ({ source, action: "individual", track: id, text })));
}
