// Tubules and cells over a slide. Each tile fetches and paints only what lies on it.

import { get } from "../core/api.js";
import { warn } from "../core/toast.js";
import { L } from "./leaflet.js";
import { ZOOMS } from "./map.js";
import { paint } from "./painting.js";

const SHARPNESS = Math.max(1.5, Math.min(2, devicePixelRatio));

// `look` holds what to show, and is read at each painting.
export function addOverlay(map, image, look) {
  const tiles = new Map(); // by canvas

  function repaint({ canvas, coords, shapes }) {
    const [context, scale] = [canvas.getContext("2d"), 2 ** coords.z];
    context.reset();
    context.scale(SHARPNESS, SHARPNESS);
    context.translate(-coords.x * image.tile_px, -coords.y * image.tile_px);
    if (shapes) paint(context, shapes, scale, image.um_per_px / scale, look);
  }

  async function load(tile) {
    const { x, y, z } = tile.coords;
    const asked = (tile.asked = get(`images/${image.key}/shapes/${-z}/${x}/${y}`, look.marker?.source));
    const shapes = await asked;
    if (asked === tile.asked) repaint(Object.assign(tile, { shapes }));
  }

  const layer = L.gridLayer({
    ...ZOOMS,
    tileSize: image.tile_px,
    bounds: map.whole,
    pane: "overlayPane",
    className: "shapes",
    updateWhenZooming: false,
    keepBuffer: 1,
  });
  layer.createTile = (coords, done) => {
    const canvas = document.createElement("canvas");
    canvas.width = canvas.height = image.tile_px * SHARPNESS;
    tiles.set(canvas, { canvas, coords });
    load(tiles.get(canvas)).catch(warn).then(() => done(null, canvas));
    return canvas;
  };
  layer.on("tileunload", ({ tile }) => tiles.delete(tile)).addTo(map);

  return {
    repaint: () => tiles.forEach(repaint),
    reload: () => Promise.all([...tiles.values()].map(load)),
    showsCells: () =>
      look.cells &&
      [...tiles.values()].some((tile) => tile.coords.z === Math.round(map.getZoom()) && tile.shapes?.cells),
  };
}
