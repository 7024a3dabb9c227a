// Step through the tubules of the chosen stage, or else the cells of the chosen type, and count them.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number, plural, stepButton } from "../parts/widgets.js";

const PAUSE_MS = 800;

export function matchStepper(image, look, selection) {
  const element = h("div", { class: "matches", role: "group", "aria-label": "Matches", hidden: true });
  let [numbers, asked] = [[], null];
  let timer;
  let gap = 0; // where the selection was in the list, before it was given another stage or type
  const kind = () => (look.stage ? "tubule" : "cell");
  const index = () =>
    numbers.indexOf(
      selection.wanted?.kind === kind() ? selection.wanted.number : look.stage && selection.object?.tubule,
    );

  function draw() {
    const at = index();
    if (at >= 0) gap = at;
    element.hidden = !look.stage && !look.type;
    fill(
      element,
      stepButton("‹", () => go(-1), {
        disabled: !numbers.length,
        "aria-label": "Previous match",
        title: "Previous (↑)",
      }),
      h("span", {}, at >= 0 && `${number(at + 1)} of `, plural(numbers.length, kind())),
      stepButton("›", () => go(1), {
        disabled: !numbers.length,
        "aria-label": "Next match",
        title: "Next (↓)",
      }),
    );
  }

  async function go(by) {
    if (!numbers.length) return;
    const next = index() >= 0 ? index() + by : gap + Math.min(by, 0);
    await selection.pick(kind(), numbers.at(next % numbers.length));
    selection.centre();
  }

  async function load() {
    const request =
      (asked = look.stage || look.type
        ? get(`images/${image.key}/matches`, look.stage ? { stage: look.stage } : { type: look.type })
        : []);
    const found = await request;
    if (request !== asked) return;
    numbers = found;
    draw();
  }

  // Counting passes over all of the slide's cells, so it waits for a pause in the corrections.
  function loadSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => element.isConnected && load(), PAUSE_MS);
  }

  return {
    element,
    draw,
    load,
    loadSoon,
    restart: () => ((gap = 0), load()),
    keys: { ArrowUp: () => go(-1), ArrowDown: () => go(1) },
  };
}
