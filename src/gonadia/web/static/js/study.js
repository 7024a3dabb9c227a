// The steps of a study, around the pages of its review.

import { get, post } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { session } from "./core/session.js";
import { button } from "./parts/widgets.js";
import { start } from "./shell.js";
import { addPage } from "./steps/add.js";
import { animalsPage } from "./steps/animals.js";
import { listPage } from "./steps/list.js";
import { progressPage } from "./steps/progress.js";
import { resultsPage } from "./steps/results.js";
import { todayPage } from "./steps/today.js";
import { trainPage } from "./steps/train.js";

const STEPS = {
  animals: ["Animals", animalsPage],
  add: ["Add images", addPage],
  today: ["Today", todayPage],
  images: ["Review"],
  list: ["Image list", listPage],
  results: ["Results", resultsPage],
  train: ["Train", trainPage],
};
const steps = document.getElementById("steps");

// What the last task did stays in view until it is put away.
function summary({ title, summary, error }) {
  async function close() {
    // Another tab may have begun a new task, which the same request would stop.
    if (!(await get("task")).task?.is_running) await post("task");
    notice.remove();
  }
  const notice = h(
    "div",
    { class: `summary ${error ? "failed" : ""}`, role: "status" },
    h(
      "div",
      {},
      error ? h("p", {}, `${title} did not succeed: ${error}`) : summary.map((line) => h("p", {}, line)),
    ),
    button("Close", close),
  );
  return notice;
}

async function frame(name) {
  const { name: study, has_days, task } = await get("task");
  const current = Object.hasOwn(STEPS, name) ? name : "images";
  const [, page] = task?.is_running ? [null, progressPage] : session.blind ? [] : STEPS[current];
  steps.hidden = session.blind;
  document.querySelector("header").hidden = Boolean(page);
  if (page) [document.title, session.study] = [`${study} · gonadia`, null]; // the review reads the study anew
  fill(
    steps,
    h(
      "div",
      { class: "bar-of-steps" },
      h(
        "a",
        { class: "brand", href: "../../", title: "All studies" },
        h("img", { src: "icon.svg", alt: "" }),
        "gonadia",
      ),
      h("strong", {}, study),
      h(
        "nav",
        { "aria-label": "Steps" },
        Object.entries(STEPS).filter(([step]) => has_days || step !== "today").map(([step, [title]]) =>
          h("a", { href: `#/${step}`, "aria-current": step === current }, title)
        ),
      ),
    ),
  );
  const isDoneHere = task && !task.is_running && !session.blind && task.page.split("?")[0] === name;
  fill(document.getElementById("summary"), isDoneHere && summary(task));
  return page;
}

// A file that is dropped beside its target must not take the page's place.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());
start(frame);
