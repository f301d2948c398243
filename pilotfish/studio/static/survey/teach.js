// One button learns from the review and searches again.
import { post, url } from "../api.js";
import { button, counted, fill, h } from "../dom.js";
import { jobs, link, pulse, setKeys } from "../shell.js";
import { figure } from "../review/parts.js";
import { cards, finished, isDropped, isKept, sourceNamed, survey } from "../review/store.js";

function open(element) {
  const [lesson, worklist] = [h(".panel.lesson"), h(".panel.worklist")];
  const begin = () => post("teach").then(pulse), stop = () => post("jobs/teach/stop").then(pulse);
  fill(element, lesson, worklist);

  function showLesson() {
    const [kept, dropped] = [isKept, isDropped].map((test) => cards().filter(test).length);
    const checked = finished().reduce((sum, source) => sum + source.checked.length, 0);
    const job = jobs.get("teach"), isRunning = job?.state === "running", outcome = survey.teaching?.outcome;
    const canTeach = kept + dropped + checked > 0 && !isRunning;
    fill(lesson,
      h("h2", null, "Teach the search"),
      h("p.quiet", null, "It learns from your review so far, and searches all the footage again. What you have decided, added or measured stays as it is."),
      h(".bar.figures", null, figure(kept, "kept"), figure(dropped, "dropped"), figure(checked, checked === 1 ? "picture checked" : "pictures checked")),
      h("p.quiet", null, "It learns most from whole pictures: in Watch, add each missed animal, drop the false ones, and press V. Five to ten are a good start."),
      isRunning
        ? [h("progress.wide", { value: job.share }), h("p.quiet.detail", null, job.detail || "Starting…"), h(".buttons", null, button("Stop", stop), h("span.quiet", null, "You can go on reviewing meanwhile."))]
        : h(".buttons", null, button("Teach and search again", begin, { key: "Enter", kind: "primary", disabled: !canTeach })),
      outcome && !isRunning && h("section", { id: "outcome" }, h("h3", null, "The last search"),
        h("p", null, `${counted(outcome.new, "new track")}, ${outcome.again} found again, and ${outcome.withdrawn} moved to the near misses. `,
          outcome.new > 0 && h("a", { href: link("sort", { show: "new" }) }, "Sort the new ones."))),
      survey.teaching && !isRunning && h("section", null, h("h3", null, "For other footage"),
        h("p.quiet", null, `Give the run's folder ${survey.teaching.detector} as --model.detector.`)));
    setKeys([canTeach && { keys: ["enter"], shown: "Enter", label: "teach and search again", run: begin }]);
  }

  function update() {
    showLesson();
    const places = (survey.teaching?.to_check ?? []).filter(([name]) => sourceNamed(name)?.cards);
    fill(worklist, h("h2", null, "Most worth checking"), places.length
      ? h(".scrolls", null, h(".cards", null, places.map(([source, frame]) => {
        const { checked, frames } = sourceNamed(source), isChecked = checked.includes(frame);
        return h("a.card", { href: link("watch", { source, frame, worklist: 1 }) },
          h("img", { src: url("frame", { source, frame, side: 480 }), alt: "", loading: "lazy" }),
          h(".caption", null, h(".bar", null, h("span.name", null, source), h(".spacer"),
            frames > 1 && h("span.quiet", null, `frame ${frame}`), isChecked && h("span.tag.good", null, "checked"))));
      })))
      : h("p.empty", null, "After teaching, the pictures that the search is least sure of appear here. Check those, and teach again."));
  }

  update();
  return { update, jobsChanged: showLesson };
}

export const teach = { name: "teach", title: "Teach", open };
