// The bar at the top: the pages, who is reviewing and why, Undo, and whether the tables are current.

import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { loadStatus, redoLast, undoLast } from "../core/edits.js";
import { events } from "../core/events.js";
import { place } from "../core/place.js";
import { BLIND_SLOT, NAME_SLOT, session } from "../core/session.js";
import { hush } from "../core/toast.js";
import { button, checkbox } from "./widgets.js";

const SIGHTED = {
  images: "Images",
  queue: "Queue",
  gallery: "Gallery",
  compare: "Compare",
  candidates: "Candidates",
  findings: "Findings",
  trail: "Audit trail",
};
const BLIND = { images: "Images", sample: "Random sample", findings: "Findings" };
const POLL_MS = 4000;

const why = h("input", {
  class: "why",
  placeholder: "Reason (optional)",
  title: "Goes into the audit trail with your next change",
  "aria-label": "Reason",
  maxlength: 1000,
  oninput: () => (session.why = why.value),
});
const undo = button("Undo", undoLast, { disabled: true });
const redo = button("Redo", redoLast, { disabled: true });
const tables = button("Tables current", updateTables, { class: "tables", disabled: true });
let poll;

async function updateTables() {
  fill(tables, "Updating…").disabled = true;
  await post("publish").finally(loadStatus);
}

events.on("status", (status) => {
  why.value = session.why;
  undo.disabled = !status.undo;
  undo.title = status.undo ? `Undo your change to ${status.undo.what} (Ctrl+Z)` : "You have nothing to undo";
  redo.disabled = !status.redo;
  redo.title = status.redo ? `Redo your change to ${status.redo.what} (Ctrl+Y)` : "You have nothing to redo";
  fill(tables, status.behind ? "Update tables" : "Tables current").disabled = !status.behind;
  tables.classList.toggle("failed", Boolean(status.failure));
  tables.title = status.failure ||
    "Corrections are saved at once. The tables and report follow when you pause or stop.";
  clearTimeout(poll);
  if (status.behind) poll = setTimeout(() => loadStatus().catch(() => {}), POLL_MS);
});

// Another tab has changed the name, or blind mode.
addEventListener("storage", ({ key }) => {
  if (key === BLIND_SLOT) changeMode();
  else if (key === NAME_SLOT || key?.startsWith(BLIND_SLOT)) events.emit("restart");
});

function setBlind(isBlind) {
  Object.assign(session, { reader: "", blind: isBlind });
  changeMode();
}

// A slide that stayed in view would give away its code name, and a queue its doubtful calls.
function changeMode() {
  session.walk = null;
  hush();
  const page = place().name === "findings" ? "findings" : session.blind ? "sample" : "images";
  history.replaceState(null, "", `#/${page}`);
  events.emit("restart");
}

export function showHeader(current) {
  const { study, blind } = session;
  const who = h("input", {
    class: "who",
    value: study.is_name_locked ? study.who : blind ? session.reader : session.who || study.who,
    disabled: blind,
    "aria-label": "Your name",
    title: blind ? "A blind review keeps one reader's name" : "Your name, for the audit trail",
    maxlength: 100,
    onchange: () => ((session.who = who.value.trim()), loadStatus()),
  });
  const hasNuclei = study.images.some((image) => image.has_nuclei);
  const isOfUse = {
    compare: hasNuclei,
    candidates: hasNuclei,
    findings: study.jobs.some(({ job }) => job !== "smear"),
  };
  const pages = Object.entries(blind ? BLIND : SIGHTED).filter(([name]) => isOfUse[name] ?? true);
  const toggle = checkbox("Blind", blind, setBlind);
  toggle.firstChild.disabled = study.always_blind;
  document.title = [study.name, "gonadia"].filter(Boolean).join(" · ");
  document.body.classList.toggle("blind", blind);
  document.querySelector("header").hidden = false;
  fill(
    document.querySelector("header"),
    h("a", { class: "brand", href: "#/images" }, h("img", { src: "icon.svg", alt: "" }), "gonadia"),
    h(
      "nav",
      {},
      pages.map(([name, title]) => h("a", { href: `#/${name}`, "aria-current": name === current }, title)),
      !blind && h("a", { href: "files/report.html", target: "_blank" }, "Report"),
    ),
    why,
    who,
    toggle,
    undo,
    redo,
    tables,
  );
  loadStatus();
}
