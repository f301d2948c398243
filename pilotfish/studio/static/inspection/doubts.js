// Where the model is unsure or the footage unfamiliar, and sending that to be labelled.
import { post, url } from "../api.js";
import { button, clock, fill, h } from "../dom.js";
import { finished, survey } from "../review/store.js";
import { jobs, link, pulse } from "../shell.js";

const REASONS = { unsure: "The model is unsure", unfamiliar: "Unlike the training images" };

function open(element) {
  const [head, list] = [h(".bar"), h(".scrolls")];
  fill(element, h(".column", null, head, list));
  const all = () => finished().flatMap((source) => source.doubts.map((doubt) => ({ ...doubt, source })));

  function jobsChanged() {
    const job = jobs.get("pool");
    fill(head, h("span.quiet", null, job?.state === "done" ? job.detail : "Events may be missed in these stretches. Labelling them teaches the model the most."), h(".spacer"),
      survey.hasDataSet && button("Add to the labelling pool", () => post("pool").then(pulse), { kind: "primary", disabled: !all().length || job?.state === "running" }));
  }

  function update() {
    jobsChanged();
    fill(list, all().length ? h(".cards", null, all().map(({ source, reason, start_s, end_s, worst_frame: frame }) =>
      h("a.card", { href: link("watch", { source: source.name, frame }) },
        h("img", { src: url("still", { source: source.name, frame }), alt: "", loading: "lazy" }),
        h(".caption", null, h("b", null, REASONS[reason]),
          h(".bar.quiet", null, h("span.name", null, source.name), h(".spacer"), source.frames > 1 && h("span", null, `${clock(start_s)} to ${clock(end_s)}`))))))
      : h("p.empty", null, "The model was sure throughout, and nothing looked unfamiliar."));
  }

  update();
  return { update, jobsChanged };
}

export const doubts = { name: "doubts", title: "Doubts", open };
