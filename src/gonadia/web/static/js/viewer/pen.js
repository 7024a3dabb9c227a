// Take a point, a line or an outline from the mouse: click corner by corner, or drag.

import { fill, h } from "../core/dom.js";
import { warn } from "../core/toast.js";
import { button } from "../parts/widgets.js";
import { L } from "./leaflet.js";

const STEP_PX = 6; // between the corners of a dragged line
const FEWEST_CORNERS = { line: 2, outline: 3 };

export function createPen(map, element) {
  const hint = h("div", { class: "hint", hidden: true });
  element.after(hint);
  let task = null;
  let isDown = false;

  const corners = () => task.line.getLatLngs().flat();
  const isTracing = () => task && task.shape !== "point";

  function cancel() {
    task?.line.remove();
    task = null;
    hint.hidden = true;
    element.classList.remove("drawing");
    map.dragging.enable();
  }

  function finish() {
    const { shape, then } = task;
    const points = corners().map(({ lng, lat }) => [lng, lat]);
    if (points.length && points.length < FEWEST_CORNERS[shape]) {
      return warn("Add more corners, or press Esc.");
    }
    cancel();
    if (points.length) then(points);
  }

  const dropCorner = () => task.line.setLatLngs(corners().slice(0, -1));

  // `shape` is "point", "line" or "outline". `then` is given its corners. Points are taken until the end.
  function start(shape, text, then, keys = {}) {
    cancel();
    const line = (shape === "outline" ? L.polygon : L.polyline)([], { className: "pen", interactive: false })
      .addTo(map);
    const usual = shape === "point"
      ? { Enter: cancel }
      : { Enter: finish, Undo: dropCorner, Backspace: dropCorner };
    task = { shape, line, then, keys: { Escape: cancel, ...usual, ...keys } };
    element.classList.add("drawing");
    if (isTracing()) map.dragging.disable();
    fill(
      hint,
      text,
      isTracing() && button(["Finish", h("kbd", {}, "Enter")], finish, { class: "primary" }),
      button([isTracing() ? "Cancel" : "Done", h("kbd", {}, "Esc")], cancel),
    ).hidden = false;
  }

  function extend({ latlng, containerPoint }) {
    const last = corners().at(-1);
    if (!last || map.latLngToContainerPoint(last).distanceTo(containerPoint) >= STEP_PX) {
      task.line.addLatLng(latlng);
    }
  }

  map.on("mousedown", (event) => {
    isDown = isTracing() && event.originalEvent.button === 0;
    // Else the browser would select the page's text on a shift-click, and drag that selection about.
    if (isDown || event.originalEvent.shiftKey) {
      event.originalEvent.preventDefault();
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    }
    if (isDown) extend(event);
  });
  map.on("mousemove", (event) => isDown && isTracing() && event.originalEvent.buttons === 1 && extend(event));
  map.on("dblclick", () => isTracing() && finish());

  return {
    start,
    cancel,
    keys: () => task?.keys,
    // Whether the pen has used this click.
    takes({ lng, lat }) {
      const isActive = Boolean(task);
      if (task?.shape === "point") task.then([[lng, lat]]);
      return isActive;
    },
  };
}
