// Take a point, a line or an outline from the mouse: click corner by corner, or drag.

import { fill, h } from "../core/dom.js";
import { button } from "../parts/widgets.js";

const STEP_PX = 6; // between the corners of a dragged line

export function createPen(map, element) {
  const hint = h("div", { class: "hint", hidden: true });
  element.after(hint);
  let task = null;
  let isDown = false;

  function cancel() {
    task?.line.remove();
    task = null;
    hint.hidden = true;
    element.classList.remove("drawing");
    map.dragging.enable();
  }

  function finish() {
    const { line, then } = task;
    const points = line.getLatLngs().flat().map(({ lng, lat }) => [lng, lat]);
    cancel();
    if (points.length) then(points);
  }

  // `shape` is "point", "line" or "outline". `then` is given its corners. Points are taken until the end.
  function start(shape, text, then) {
    cancel();
    const line = (shape === "outline" ? L.polygon : L.polyline)([], { className: "pen", interactive: false }).addTo(map);
    task = { shape, line, then };
    element.classList.add("drawing");
    if (shape !== "point") map.dragging.disable();
    fill(hint, text,
      shape !== "point" && button(["Finish", h("kbd", {}, "Enter")], finish, { class: "primary" }),
      button([shape === "point" ? "Done" : "Cancel", h("kbd", {}, "Esc")], cancel)).hidden = false;
  }

  function extend({ latlng, containerPoint }) {
    const last = task.line.getLatLngs().flat().at(-1);
    if (!last || map.latLngToContainerPoint(last).distanceTo(containerPoint) >= STEP_PX) task.line.addLatLng(latlng);
  }

  const isTracing = () => task && task.shape !== "point";
  map.on("mousedown", (event) => (isDown = isTracing() && event.originalEvent.button === 0) && extend(event));
  map.on("mousemove", (event) => isDown && isTracing() && event.originalEvent.buttons === 1 && extend(event));
  map.on("dblclick", () => isTracing() && finish());

  return {
    start,
    cancel,
    keys: () => task && { Escape: cancel, Enter: finish },
    // Whether the pen has used this click.
    takes({ lng, lat }) {
      const isActive = Boolean(task);
      if (task?.shape === "point") task.then([[lng, lat]]);
      return isActive;
    },
  };
}
