// Start the app, and show the page that the address names.

import { get } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { events } from "./core/events.js";
import { listenForKeys } from "./core/keys.js";
import { place } from "./core/place.js";
import { session } from "./core/session.js";
import { warn } from "./core/toast.js";
import { comparePage } from "./pages/compare.js";
import { galleryPage } from "./pages/gallery.js";
import { imagesPage } from "./pages/images.js";
import { queuePage } from "./pages/queue.js";
import { samplePage } from "./pages/sample.js";
import { slidePage } from "./pages/slide.js";
import { smearPage } from "./pages/smear.js";
import { trailPage } from "./pages/trail.js";
import { showHeader } from "./parts/header.js";

// A page fills the element that it is given, and may return `keys`, `refresh`, `moved` and `close`.
const ALWAYS = { images: imagesPage, slide: slidePage, smear: smearPage };
const SIGHTED = { ...ALWAYS, queue: queuePage, gallery: galleryPage, compare: comparePage, trail: trailPage };
const BLIND = { ...ALWAYS, sample: samplePage };

const main = document.querySelector("main");
let page = {};
let shown = null;
let pending = 0;
let turn = Promise.resolve();

// One thing at a time, and no keys meanwhile: a key must never act on an object that is not yet in view.
function inTurn(work) {
  pending += 1;
  main.ariaBusy = "true";
  turn = turn.then(work).catch(warn).finally(() => (main.ariaBusy = String((pending -= 1) > 0)));
  return turn;
}

async function show(anew) {
  const { name, key, params } = place();
  if (!anew && shown === `${name}/${key}` && page.moved) return page.moved(params);
  page.close?.();
  [page, shown] = [{}, null];
  const root = h("div", { class: "page" });
  fill(main, root);
  try {
    if (anew) session.study = await get("study");
    session.blind ||= session.study.always_blind;
    showHeader(name);
    const pages = session.blind ? BLIND : SIGHTED;
    page = (await (Object.hasOwn(pages, name) ? pages[name] : imagesPage)(root, params, key)) ?? {};
    shown = `${name}/${key}`;
  } catch (error) {
    fill(root, h("div", { class: "notice centred" }, h("h2", {}, "This page cannot be shown"), h("p", {}, error.message)));
  }
}

events.on("restart", () => inTurn(() => show(true)));
events.on("changed", () => inTurn(() => page.refresh?.()));
addEventListener("hashchange", () => inTurn(() => show(false)));
addEventListener("unhandledrejection", (event) => (event.preventDefault(), warn(event.reason)));
listenForKeys(() => (pending ? {} : page.keys?.() ?? {}));
events.emit("restart");
