// Steering: go through a dive with the model's overlay, and label any spot or frame.
import { get, post } from "../api.js";
import { button, fill, h } from "../dom.js";
import { toast } from "../notices.js";
import { go, pulse, remember, setKeys } from "../shell.js";
import { dot } from "../viewer.js";
import { DivePlayer, DiveViewer, Overlay } from "./diveview.js";
import { colourOf, labelOf, nameOf, palette, paletteKeys } from "./palette.js";
import { moreLike } from "./queue.js";
import { RegionTool, drawRegions } from "./regions.js";
import { run, shortName, trainButton } from "./run.js";
import { target } from "./spots.js";
import { change, did, setUndo } from "./undo.js";

let place = {}; // where this screen was left

async function undoPoint(point) {
  const undone = await post("answer/undo", { point });
  toast(undone ? "Took back the last point." : "There is nothing to undo.");
  await pulse();
}

function diveScreen(element, all, dive, facts, parameters) {
  const { images, times } = facts, [bar, marks, hint, side] = [h(".bar"), h(".marks"), h("p.quiet.caption"), h(".panel.side")];
  const [tools, name] = [h(".bar"), h("span.quiet.caption")];
  let spot = parameters.x ? { image: parameters.image, x: Number(parameters.x), y: Number(parameters.y) } : null, region = null;
  const viewer = new DiveViewer(images, { draw: drawFrame, onshown });
  const overlay = new Overlay(viewer, () => { viewer.redraw(); draw(); }), player = new DivePlayer(viewer, times, overlay);
  const scrubber = h("input", { type: "range", min: 0, max: images.length - 1, "aria-label": "Frame", oninput: () => player.seek(scrubber.valueAsNumber), onpointerup: () => scrubber.blur() });
  const chooser = h("select", { "aria-label": "Dive", onchange: () => go("dives", { folder: chooser.value }) },
    all.map(({ folder, name }) => h("option", { value: folder, selected: folder === dive.folder }, name || "Stills")));
  const frame = () => viewer.shown?.data, canLabel = () => !run.isSimulation && frame() && !frame().closed;
  const spotTool = { click: ({ x, y }) => {
    player.pause();
    spot = canLabel() ? { image: frame().image, x: Math.floor(x), y: Math.floor(y) } : null;
    viewer.redraw();
    draw();
  } };

  function drawFrame(context, { data }) {
    if (overlay.map) context.drawImage(overlay.map.canvas, 0, 0, data.width, data.height);
    drawRegions(context, viewer, data.image);
    for (const [x, y, id] of data.points) {
      dot(context, x + 0.5, y + 0.5, "#fff", 6, viewer.scale);
      dot(context, x + 0.5, y + 0.5, colourOf(id), 4, viewer.scale);
    }
    if (spot) target(context, spot.x, spot.y, viewer.scale);
    region?.draw(context);
  }

  function onshown({ frame, data }) {
    if (spot?.image !== data.image) spot = null;
    if (!scrubber.matches(":active")) scrubber.value = frame;
    player.shown();
    fill(name, !times && shortName(data.image));
    if (viewer.isPlaying) return;
    remember("dives", (place = { folder: dive.folder, image: data.image }));
    overlay.load();
    draw();
  }

  async function label(id) {
    if (!spot) return toast("Click on a spot first.");
    const { point } = await post("spot", { ...spot, label: labelOf(id) });
    did(() => undoPoint(point));
    toast(`Saved as ${nameOf(id)}.`);
    await pulse();
  }

  async function similar() {
    if (!spot) toast("Click on a spot first.");
    else if (await moreLike(spot) && element.isConnected) go("questions");
  }

  const drawMask = () => canLabel() && go("masks", { image: frame().image });
  const toggleOverlay = () => { overlay.isOn = !overlay.isOn; player.pause(); viewer.redraw(); overlay.load(); };

  function useRegionTool(isOn) {
    region = isOn ? new RegionTool(viewer, dive, () => useRegionTool(false)) : null;
    viewer.tool = region ?? spotTool;
    spot = null;
    viewer.redraw();
    draw();
  }

  function guess() {
    const { map } = overlay, { width, height } = frame();
    if (!map) return "";
    const [x, y] = [(spot.x * map.width) / width, (spot.y * map.height) / height].map(Math.floor);
    return `The model takes this for ${nameOf(map.pixels[y * map.width + x])}. `;
  }

  function instruction() {
    if (region) return "Drag a box over the overlay text, or whatever else is always in the way.";
    if (frame()?.closed || overlay.problem) return frame()?.closed || overlay.problem;
    if (spot && frame()) return `${guess()}Press a class’s key to label it, or M for more like it.`;
    if (overlay.key && !overlay.map) return "The model is looking…";
    return run.isSimulation ? "This run is a simulation, so it takes no labels." : "Click on a spot that the model has wrong, or has never seen.";
  }

  function draw() {
    const at = (position) => `${(100 * position) / Math.max(images.length - 1, 1)}%`;
    fill(marks,
      facts.heldOut.map(([first, last]) => h("i.held", { title: "Held out", style: { left: at(first), width: at(last - first) } })),
      facts.labelled.map((position) => h("i", { style: { left: at(position) } })));
    element.toggleAttribute("data-overlay", Boolean(overlay.map));
    fill(hint, instruction());
    fill(tools,
      button("Model’s overlay", toggleOverlay, { key: "O", disabled: !run.model, "aria-pressed": overlay.isOn && Boolean(run.model) && "true" }),
      !run.isSimulation && [button("Ignore a region", () => useRegionTool(!region), { key: "C", "aria-pressed": Boolean(region) && "true" }),
        button(frame()?.hasMask ? "Edit its mask" : "Draw its mask", drawMask, { key: "Enter", disabled: !canLabel() })]);
    fill(side,
      h("h2", null, run.isSimulation ? "Classes" : "Label a spot"),
      h(".scrolls", null, palette(label, { disabled: !spot })),
      !run.isSimulation && [
        run.regions.length > 0 && [h("h3", null, "Ignored regions"), run.regions.map(({ folder }, index) => h(".bar", null,
          h("span.spacer", null, `${index + 1}. In ${all.find((one) => one.folder === folder && folder)?.name ?? (folder || "all images")}`),
          button("Remove", () => change("regions/remove", { number: index + 1 }))))],
        h(".bar", null, button("More like this", similar, { key: "M", disabled: !spot || !run.model }), h(".spacer"), trainButton())]);
    setKeys([...player.keys, ...viewer.keys,
      { keys: ["o"], label: "overlay", run: toggleOverlay },
      ...(run.isSimulation ? [] : [...paletteKeys(label, "label the spot"),
        { keys: ["m"], label: "more like this", run: similar },
        { keys: ["c"], label: "ignore a region", quiet: true, run: () => useRegionTool(!region) },
        { keys: ["enter"], shown: "Enter", label: "draw this frame’s mask", quiet: true, run: drawMask },
        { keys: ["escape"], shown: "Esc", label: "drop the spot", quiet: true, run: () => useRegionTool(false) }])]);
  }

  const legend = h("span.legend", null, h("i"), "labelled", h("i.held"), "held out");
  fill(bar, chooser, name, tools);
  fill(element, h(".column", null, bar, viewer.element, h(".bar", null, player.element, h(".timeline", null, marks, scrubber)), h(".bar", null, hint, legend)), side);
  viewer.element.classList.add("aiming");
  viewer.tool = spotTool;
  viewer.show(Math.max(images.indexOf(parameters.image), 0));
  return {
    async update() {
      facts = await get("dive", { folder: dive.folder });
      if (!viewer.isPlaying) await viewer.show();
    },
    jobsChanged: draw,
    close() {
      player.stop();
      viewer.close();
      Object.assign(overlay, { isOn: false, changed: () => {} });
    },
  };
}

function open(element, given) {
  const parameters = "folder" in given ? given : place;
  let screen, isOpen = true;
  fill(element, h("p.empty", null, "Opening…"));
  setUndo({ earlier: undoPoint });
  get("dives").then(async (all) => {
    const dive = all.find(({ folder }) => folder === parameters.folder) ?? all[0], facts = await get("dive", { folder: dive.folder });
    if (isOpen) screen = diveScreen(element, all, dive, facts, parameters);
  }).catch((error) => fill(element, h("p.empty.problem", null, error.message)));
  return {
    update: () => screen?.update(),
    jobsChanged: () => screen?.jobsChanged(),
    close: () => { isOpen = false; screen?.close(); setUndo({}); },
  };
}

export const dives = { name: "dives", title: "Dives", open };
