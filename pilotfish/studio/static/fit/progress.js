// How good the model is, where it goes wrong, and which labels it disputes.
import { get } from "../api.js";
import { button, counted, fill, fixed, h } from "../dom.js";
import { link } from "../shell.js";
import { curve } from "./curve.js";
import { swatch } from "./palette.js";
import { askForMore, idle, isTraining, run, shortName, trainButton } from "./run.js";
import { SpotCanvas, closeView, loadView } from "./spots.js";

const percent = (share, digits = 0) => fixed(share == null ? null : 100 * share, digits);
const named = (name) => [swatch(run.classes.findIndex((one) => one.name === name)), name];

const countOf = (round) => (run.unit === "points" ? round.labelled_points : round.labelled_train);

/** Each class's own curve, which stands in while there is no mean over all of them. */
const classScores = (rounds) => run.classes.map(({ name, colour }, id) => ({
  name, colour: id === run.background ? "#93a5b1" : colour,
  scores: rounds.filter((one) => one.test_iou[name] != null).map((one) => ({ count: countOf(one), miou: one.test_iou[name] })),
}));

function scoresOf(rounds, split) {
  return rounds.filter((one) => one[`${split}_miou`] != null).map((one) => ({
    count: countOf(one),
    miou: one[`${split}_miou`], low: one[`${split}_miou_low`], high: one[`${split}_miou_high`],
  }));
}

function headline(last, split, reason, hasLines) {
  const [miou, low, high] = ["", "_low", "_high"].map((end) => last[`${split}_miou${end}`]);
  if (miou == null) return h("p.quiet", null, `There is no mIoU yet. ${reason || "No held-out image has a label."}`, hasLines && " The lines are the IoUs of single classes.");
  return h("p", null, h("strong.figure", null, percent(miou, 1)), ` mIoU on the ${split === "val" ? "validation" : "test"} images`,
    low != null && h("span.quiet", null, `, 95% interval ${percent(low)} to ${percent(high)}`));
}

const classTable = ({ classes }) => h("table", null,
  h("thead", null, h("tr", null, h("th", null, "Class"), h("th.number", null, "IoU"), h("th"), h("th.number", null, "Points"), h("th.number", null, "Masks"))),
  h("tbody", null, classes.map(({ name, iou, points, masks }) => h("tr", null,
    h("td", { title: name }, named(name)), h("td.number", null, percent(iou) ?? "–"),
    h("td.meter", null, h("i", { style: { width: `${100 * (iou ?? 0)}%` } })),
    h("td.number", null, points), h("td.number", null, masks)))));

function confusionTable({ classes, confusion }) {
  if (!confusion.length) return h("p.empty", null, "This needs labels on held-out images.");
  const row = (shares, truth) => {
    const total = shares.reduce((sum, share) => sum + share, 0), { name } = classes[truth];
    return h("tr", null, h("td", { title: name }, named(name)), shares.map((share, guess) => {
      const part = total ? share / total : 0;
      return h(guess === truth ? "td.cell.right" : "td.cell", { style: { "--part": part }, title: `${percent(part)}% of ${name} is taken for ${classes[guess].name}` },
        !total ? "–" : part >= 0.005 && percent(part));
    }));
  };
  return h("table.confusion", null,
    h("thead", null, h("tr", null, h("th"), classes.map(({ name }) => h("th", { title: name }, named(name)[0], h("span", null, name))))),
    h("tbody", null, confusion.map(row)));
}

function disputeCard({ image, kind, x, y, label, predicted, size: [width, height] }) {
  const picture = new SpotCanvas("close", 9);
  loadView(image, closeView({ x, y, width, height }, 1 / 3), 240).then((loaded) => picture.show(loaded, { x, y }));
  const href = kind === "mask" ? link("masks", { image }) : link("questions", { point: `${image}#${x},${y}` });
  return h("a.card", { href, title: shortName(image) }, picture.element,
    h("span", null, h("span.quiet", null, kind === "mask" ? "Mask: " : "Point: "), label), h("span", null, h("span.quiet", null, "Model: "), predicted));
}

function open(element) {
  const plot = h(".plot"), actions = h(".bar");
  let data, drawPlot = () => {}, isOpen = true;
  const watcher = new ResizeObserver(() => drawPlot());
  watcher.observe(plot);

  function drawActions() {
    if (!data?.rounds.length) return fill(element, h(".empty", null, idle([h("h2", null, "No model yet"), h("p", null, "It trains by itself once it has the first labels."), h(".buttons", null, trainButton())])));
    fill(actions, h("h2", null, "Learning curve"), h("span.quiet", null, counted(data.rounds.length, "round")),
      data.isStale && !isTraining() && h("span.tag.warn", null, "The model is older than its labels"), h(".spacer"),
      run.finished && run.canTrain && !isTraining() && button("Go on labelling", askForMore), (data.isStale || isTraining()) && trainButton());
  }

  async function update() {
    const fresh = await get("progress");
    if (!isOpen || JSON.stringify(fresh) === JSON.stringify(data)) return;
    const { rounds, findings, disputes } = (data = fresh);
    drawActions();
    if (!rounds.length) return;
    const split = findings?.split ?? (rounds.at(-1).val_miou == null ? "test" : "val"), later = h("p.empty", null, "This comes with the next training.");
    const scores = scoresOf(rounds, split), lines = rounds.at(-1)[`${split}_miou`] == null ? classScores(rounds) : [];
    drawPlot = () => fill(plot, curve(scores, lines, run.tally.budget, run.unit === "points" ? "points" : "masks", plot.clientWidth, plot.clientHeight));
    fill(element,
      h(".panel", null, actions, headline(rounds.at(-1), split, findings?.no_score, lines.some((one) => one.scores.length)), plot),
      h(".panel", null, h("h2", null, "Classes"), findings ? h(".scrolls", null, classTable(findings)) : later),
      h(".panel", null, h(".bar", null, h("h2", null, "Disputed labels"), h("span.quiet", null, "A model that was trained without them disagrees. Click to look again.")),
        disputes.length ? h(".scrolls.cards", null, disputes.map(disputeCard)) : h("p.empty", null, "No label is disputed.")),
      h(".panel", null, h(".bar", null, h("h2", null, "Confusion"), h("span.quiet", null, "What each class is taken for, in percent of its row.")),
        findings ? h(".scrolls", null, confusionTable(findings)) : later.cloneNode(true)));
    drawPlot();
  }

  update();
  return { update, jobsChanged: () => data && drawActions(), close: () => { isOpen = false; watcher.disconnect(); } };
}

export const progress = { name: "progress", title: "Progress", open };
