// Set a marker's threshold on its histogram. The positives in view follow as it is dragged.

import { get } from "../core/api.js";
import { fill, h, svg } from "../core/dom.js";
import { save } from "../core/edits.js";
import { warn } from "../core/toast.js";
import { bars, button, number, percent, section, select } from "../parts/widgets.js";

const REGIONS = [["nucleus", "Nucleus"], ["ring", "Ring around it"]];

function histogram({ bins }) {
  const tallest = Math.sqrt(Math.max(1, ...bins)); // the root keeps a rare bright group in sight
  const bar = (count, i) => svg("rect", { x: i, width: 0.9, y: 1 - Math.sqrt(count) / tallest, height: 1 });
  return svg("svg", { viewBox: `0 0 ${bins.length} 1`, preserveAspectRatio: "none" }, bins.map(bar));
}

// `panel` shows the histogram of the channel that `open` is given, until it is closed.
export function markerPanel(image, look, overlay, onclose) {
  let channel, data, typed, asked;
  const named = h("input", { maxlength: 200, "aria-label": "Name of the marker" });
  const name = () => named.value.trim();
  const [controls, results] = [h("div", {}), h("div", {})];
  const panel = h(
    "div",
    {},
    controls,
    h(
      "div",
      { class: "row" },
      button("Save for all slides", () => store(true), {
        class: "primary",
        title: "Each slide that has a channel of this name",
      }),
      button("This slide only", () => store(false)),
    ),
    results,
    h("p", { class: "muted" }, "At high power, positive cells are outlined in green."),
  );

  function store(everywhere) {
    const target = { image: image.key, kind: "marker", number: channel.number, version: data.version };
    const value = typed.valueAsNumber;
    if (!(value >= 0)) return warn("Nothing was saved: the threshold must be a number from 0.");
    save(
      [{ ...target, name: name(), region: data.region, value, everywhere }],
      `${name()} is positive above ${value}${everywhere ? " on all slides" : ""}`,
    );
  }

  async function open(chosen, region, threshold) {
    const request = (asked = get(`images/${image.key}/markers/${chosen.number}`, { region, threshold }));
    const fresh = await request;
    if (request !== asked) return; // the panel was closed, or given another value, meanwhile
    data = region ? { ...fresh, version: data.version } : fresh; // trying a value is no sight of another tab's
    channel = chosen;
    if (!region) named.value = data.saved?.name ?? channel.name;
    threshold ??= data.saved?.threshold ?? data.steps[data.steps.length >> 1];
    look.marker = { source: { channel: channel.number, region: data.region }, threshold };
    draw();
    await overlay.reload();
  }

  function draw() {
    const { marker } = look;
    const line = h("div", { class: "above" });
    typed = h("input", {
      type: "number",
      min: 0,
      step: "any",
      "aria-label": "Threshold",
      onchange: () =>
        typed.valueAsNumber >= 0 && open(channel, data.region, marker.threshold = typed.valueAsNumber),
    });
    const slider = h("input", {
      type: "range",
      min: 0,
      max: data.top,
      step: "any",
      "aria-label": "Threshold on the histogram",
      oninput: () => move(data.steps.find((step) => step >= slider.valueAsNumber) ?? data.steps.at(-1)),
    });

    function move(threshold) {
      marker.threshold = slider.value = typed.value = threshold;
      line.style.left = `${(100 * threshold) / data.top}%`;
      const at = data.steps.indexOf(threshold);
      const found = data.types.filter((row) => row.cells);
      const [positive, all] = [(row) => row.positives[at], (row) => row.cells].map((of) =>
        found.reduce((sum, row) => sum + of(row), 0)
      );
      fill(
        results,
        section(
          `${number(positive)} of ${number(all)} cells are positive`,
          bars(found.map((row) => [row.type, row.positives[at] / row.cells]), look.scheme.types, percent, 1),
        ),
      );
      overlay.repaint();
    }

    const { saved } = data;
    fill(
      controls,
      h("div", { class: "title" }, h("h2", {}, `Marker ${name()}`), button("Close", close)),
      h(
        "p",
        { class: "muted" },
        saved?.threshold == null
          ? "It has no threshold yet."
          : `Saved: ${saved.threshold}${saved.automatic ? ", chosen automatically" : ""}`,
      ),
      h("label", { class: "field" }, h("span", {}, "Name"), named),
      h("div", { class: "histogram" }, histogram(data), line, slider),
      h(
        "div",
        { class: "axis muted" },
        h("span", {}, "0"),
        h("span", {}, "mean grey level"),
        h("span", {}, Number(data.top.toPrecision(3))),
      ),
      h(
        "div",
        { class: "row" },
        h("label", { class: "field" }, h("span", {}, "Threshold"), typed),
        select(
          "Region",
          REGIONS,
          data.region,
          (region) => open(channel, data.region = region, marker.threshold),
        ),
      ),
    );
    move(marker.threshold);
  }

  function close() {
    look.marker = asked = null;
    overlay.repaint();
    onclose();
  }

  return { panel, open, close, refresh: () => look.marker && open(channel) };
}
