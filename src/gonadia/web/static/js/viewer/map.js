// An image to pan and zoom. Zoom 0 is the file's own resolution, and a place is its pixel: lng is x, lat is y.

import { address } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { warn } from "../core/toast.js";
import { L } from "./leaflet.js";

const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const FINEST_UM_PER_PX = 0.04;
export const ZOOMS = { minZoom: -20, maxZoom: 8 };

export const pixelBounds = (left, top, right, bottom) => L.latLngBounds([top, left], [bottom, right]);

export function createMap(element, image) {
  const whole = pixelBounds(0, 0, image.width, image.height);
  const map = L.map(element, {
    crs: PIXELS,
    minZoom: Math.min(0, Math.log2(300 / Math.max(image.width, image.height))),
    maxZoom: image.um_per_px ? Math.max(1, Math.ceil(Math.log2(image.um_per_px / FINEST_UM_PER_PX))) : 3,
    zoomSnap: 0.1,
    wheelPxPerZoomLevel: 90,
    maxBounds: whole.pad(1),
    attributionControl: false,
    doubleClickZoom: false,
    boxZoom: false,
    keyboard: false,
  });
  map.showWhole = () => map.fitBounds(whole, { animate: false, padding: [8, 8] });
  map.showWhole();
  map.whole = whole;
  control(
    map,
    "topleft",
    h(
      "div",
      { class: "leaflet-bar" },
      h(
        "a",
        { role: "button", title: "Whole image", "aria-label": "Whole image", onclick: map.showWhole },
        "⤢",
      ),
    ),
  );
  if (image.um_per_px) scaleBar(map, image.um_per_px);
  return map;
}

export function control(map, position, element) {
  L.DomEvent.disableClickPropagation(element);
  Object.assign(L.control({ position }), { onAdd: () => element }).addTo(map);
  return element;
}

// The longest of 1, 2 or 5 times a power of ten that fits.
export function roundLength(longestUm) {
  const power = 10 ** Math.floor(Math.log10(longestUm));
  const um = [5, 2, 1].find((step) => step * power <= longestUm) * power;
  return { um, text: um >= 1000 ? `${um / 1000} mm` : `${um} µm` };
}

function scaleBar(map, umPerPx) {
  const bar = control(map, "bottomleft", h("div", { class: "scale" }));
  function update() {
    const screenUmPerPx = umPerPx / 2 ** map.getZoom();
    const { um, text } = roundLength(150 * screenUmPerPx);
    fill(bar, text, h("div", { style: { width: `${um / screenUmPerPx}px` } }));
  }
  map.on("zoomend", update);
  update();
}

// Add the image's tiles. The result can `show` them with other channels or contrast.
// Its `ifSeen` wraps an action, so that nobody signs for a picture that has not yet arrived.
export function addTiles(map, image) {
  let isSeen = false;
  const template = (channels) => {
    const shown = channels.filter((channel) => channel.shown);
    // White nuclei would outshine a marker.
    const colourOf = (
      { number, colour },
    ) => (number === image.nuclear_channel && shown.length > 1 ? "808080" : colour);
    const show = shown.map((channel) =>
      [channel.number, channel.low, channel.high, colourOf(channel), channel.gamma].join(":")
    );
    return address(`images/${image.key}/tiles/{z}/{x}/{y}`, { show: show.join(","), run: image.run });
  };
  const layer = (channels) =>
    // Levels count down as zoom counts up. A tile at the edge is smaller than the others.
    L.tileLayer(template(channels), {
      ...ZOOMS,
      maxNativeZoom: 0,
      zoomReverse: true,
      zoomOffset: -ZOOMS.maxZoom,
      tileSize: image.tile_px,
      bounds: map.whole,
      updateWhenZooming: false,
    })
      .on("tileload", ({ tile }) =>
        Object.assign(tile.style, { width: `${tile.naturalWidth}px`, height: `${tile.naturalHeight}px` }))
      .on("tileerror", retry)
      .addTo(map);
  if (image.has_preview) {
    // A file without a pyramid takes seconds to read whole.
    map.createPane("preview").style.zIndex = 100;
    L.imageOverlay(address(`images/${image.key}/preview`, { run: image.run }), map.whole, { pane: "preview" })
      .addTo(map);
  }
  const layers = [layer(image.channels)];
  function show(channels) {
    const next = layer(channels);
    layers.push(next);
    // The old tiles stay until the new ones cover them.
    next.once(
      "load",
      () => setTimeout(() => layers.splice(0, layers.indexOf(next)).forEach((old) => old.remove()), 250),
    );
  }

  function hasArrived() {
    const tiles = [...layers.at(-1).getContainer().querySelectorAll("img")];
    return !layers.at(-1).isLoading() && tiles.some((tile) => tile.naturalWidth);
  }
  map.on("jump", () => (isSeen = false)); // to another object
  map.on("movestart", () => (isSeen ||= hasArrived()));
  const ifSeen = (action) => (...given) => {
    isSeen ||= hasArrived();
    return isSeen ? action(...given) : warn("Nothing was saved: the picture has not arrived yet.");
  };
  return { show, ifSeen };
}

// The server opens a file afresh after a read error, so a second try often works.
function retry({ tile }) {
  if (tile.wasRetried) return warn("A part of this image cannot be read. Reload the page to try again.");
  Object.assign(tile, { wasRetried: true, src: `${tile.src}&again` });
}

export function mapKeys(map) {
  const { classList } = map.getContainer();
  function hideOutlines() {
    classList.add("bare");
    addEventListener("keyup", () => classList.remove("bare"), { once: true });
  }
  return { "+": () => map.zoomIn(), "=": () => map.zoomIn(), "-": () => map.zoomOut(), h: hideOutlines };
}
