// Start the app, and show the page that the address names.

import { get } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { events } from "./core/events.js";
import { listenForKeys } from "./core/keys.js";
import { place } from "./core/place.js";
import { session } from "./core/session.js";
import { hush, warn } from "./core/toast.js";
import { candidatesPage } from "./pages/candidates.js";
import { comparePage } from "./pages/compare.js";
import { findingsPage } from "./pages/findings.js";
import { galleryPage } from "./pages/gallery.js";
import { imagesPage } from "./pages/images.js";
import { queuePage } from "./pages/queue.js";
import { readerPage } from "./pages/reader.js";
import { samplePage } from "./pages/sample.js";
import { slidePage } from "./pages/slide.js";
import { smearPage } from "./pages/smear.js";
import { trailPage } from "./pages/trail.js";
import { showHeader } from "./parts/header.js";
import { button } from "./parts/widgets.js";

// A page fills the element that it is given, and may return `keys`, `refresh`, `moved` and `close`.
const ALWAYS = { images: imagesPage, slide: slidePage, smear: smearPage, findings: findingsPage };
const SIGHTED = {
  ...ALWAYS,
  queue: queuePage,
  gallery: galleryPage,
  compare: comparePage,
  candidates: candidatesPage,
  trail: trailPage,
};
const BLIND = { ...ALWAYS, sample: samplePage };

const main = document.querySelector("main");
let page = {};
let shown = null;
let pending = 0;
const busy = { saving: 0, working: 0 };
let isRefreshDue = false;
let turn = Promise.resolve();

const showBusy = () => (main.ariaBusy = String(pending + busy.saving + busy.working > 0));

// One thing at a time, and no keys meanwhile: a key must never act on an object that is not yet in view.
function inTurn(work) {
  pending += 1;
  showBusy();
  turn = turn.then(work).catch(warn).finally(() => {
    pending -= 1;
    showBusy();
  });
  return turn;
}

async function show(anew, frame) {
  const { name, key, params } = place();
  if (!anew && shown === `${name}/${key}` && page.moved) return page.moved(params);
  page.close?.();
  [page, shown] = [{}, null];
  const root = h("div", { class: "page" });
  fill(main, root);
  try {
    const draw = (await frame(name)) ?? (await reviewPage(name, key, anew));
    page = (await draw(root, params, key)) ?? {};
    shown = `${name}/${key}`;
  } catch (error) {
    fill(
      root,
      h(
        "div",
        { class: "notice centred" },
        h("h2", {}, "This page cannot be shown"),
        h("p", {}, error.message),
        h(
          "p",
          {},
          button("Try again", () => events.emit("restart")),
          " ",
          h("a", { href: "#/images" }, "All images"),
        ),
      ),
    );
  }
}

async function reviewPage(name, key, anew) {
  // A command may have added images meanwhile. Only the step to a known image must be too quick to ask.
  if (anew || !session.study || !session.image(key)) session.study = await get("study");
  if (session.study.always_blind) session.blind = true; // any other write could undo what another tab has just set
  showHeader(name);
  if (session.blind && !session.reader && !session.study.is_name_locked) return readerPage;
  const pages = session.blind ? BLIND : SIGHTED;
  return Object.hasOwn(pages, name) && session.study.images.length ? pages[name] : imagesPage;
}

// One refresh serves all the changes that were saved before it began.
function refresh() {
  if (isRefreshDue) return turn;
  isRefreshDue = true;
  return inTurn(() => ((isRefreshDue = false), page.refresh?.()));
}

// `frame` is asked first for each page, by name. It may give a page of its own.
export function start(frame = (_name) => null) {
  events.on("restart", () => inTurn(() => show(true, frame)));
  events.on("changed", refresh);
  events.on("selecting", inTurn);
  for (const name of Object.keys(busy)) {
    events.on(name, (count) => {
      busy[name] = count;
      showBusy();
    });
  }
  addEventListener("hashchange", () => (hush("warned"), inTurn(() => show(false, frame))));
  addEventListener("unhandledrejection", (event) => (event.preventDefault(), warn(event.reason)));
  listenForKeys(() => page.keys?.() ?? {}, () => pending > 0);
  events.emit("restart");
}
