// A running analysis or training, which can be stopped.

import { get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { events } from "../core/events.js";
import { hush } from "../core/toast.js";
import { button, number } from "../parts/widgets.js";

const POLL_MS = 500;

export async function progressPage(root) {
  const [title, bar, count, lines] = [
    h("h1", {}),
    h("progress", {}),
    h("span", { class: "muted" }),
    h("div", { class: "lines muted" }),
  ];
  const stop = button("Stop", () => post("task"));
  let timer;

  async function poll() {
    const { task } = await get("task").catch((error) => {
      if (root.isConnected) timer = setTimeout(poll, POLL_MS); // a tunnel may have failed only for a moment
      throw error;
    });
    if (!root.isConnected) return;
    hush("warned");
    if (!task?.is_running) {
      if (task) history.replaceState(null, "", `#/${task.page}`);
      return void events.emit("restart");
    }
    fill(title, task.title);
    if (task.total > 1) Object.assign(bar, { max: task.total, value: task.done });
    fill(
      count,
      [task.total > 0 && `${number(task.done)} of ${number(task.total)}`, task.step].filter(Boolean).join(
        " · ",
      ),
    );
    fill(stop, task.is_stopping ? "Stopping…" : "Stop").disabled = task.is_stopping;
    fill(lines, task.lines.map((line) => h("p", {}, line)));
    timer = setTimeout(poll, POLL_MS);
  }
  fill(
    root,
    h(
      "div",
      { class: "sheet narrow" },
      title,
      bar,
      h("div", { class: "toolbar" }, count, h("span", { class: "spacer" }), stop),
      h(
        "p",
        {},
        "You can close this tab meanwhile. If you stop, what is finished is kept, and you can go on later.",
      ),
      lines,
    ),
  );
  await poll();
  return { close: () => clearTimeout(timer) };
}
