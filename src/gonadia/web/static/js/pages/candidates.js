// The tubules that differ most from the controls, each beside a control tubule. They are no diagnoses.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { choose, linkTo } from "../core/place.js";
import { session } from "../core/session.js";
import { warn } from "../core/toast.js";
import { BAR_UM, nameOf, picture } from "../parts/cards.js";
import { askForFinding, findingList } from "../parts/findings.js";
import { jobChoice } from "../parts/jobs.js";
import { sheet } from "../parts/sheet.js";
import { button, empty, named, pager, select } from "../parts/widgets.js";

const withUnits = (text) => text.replace(/\bum2\b/g, "µm²").replace(/\bum\b/g, "µm");

export async function candidatesPage(root, params) {
  const slidesOf = (job) => session.study.images.filter((image) => image.job === job && image.has_nuclei);
  const { scheme, control } = jobChoice(params, session.study.jobs.filter(({ job }) => slidesOf(job).length));
  const { image = "", kind = "" } = params;
  const offset = Number(params.offset ?? 0);
  const found = await get("candidates", { job: scheme.job, image, kind, offset });
  let findings;

  function card(tubule, sideUm, title) {
    return h(
      "a",
      { class: "card", href: linkTo(tubule), title: nameOf(tubule), tabindex: -1 },
      picture(tubule, scheme.stages, { sideUm, sizePx: 560 }),
      h(
        "span",
        { class: "caption" },
        named(scheme.stages, tubule.call),
        h("span", { class: "muted" }, title),
      ),
    );
  }

  function pair(tubule) {
    const sideUm = Math.max(...[tubule, tubule.control].map((own) => own.frame[2] * own.um_per_px));
    const recorded = h("div", {});
    function record() {
      if (!element.querySelector("img")?.naturalWidth) return warn("The picture has not arrived yet.");
      const dialog = askForFinding(tubule.image, tubule, findings);
      dialog.classList.toggle(
        "on-left",
        element.getBoundingClientRect().right > dialog.getBoundingClientRect().left,
      );
      element.classList.add("asked");
      dialog.addEventListener("close", () => element.classList.remove("asked"));
    }
    const element = h(
      "article",
      { class: "candidate", tabindex: 0, "aria-label": nameOf(tubule) },
      h(
        "div",
        { class: "title" },
        h("strong", {}, nameOf(tubule)),
        h("span", { class: "muted" }, session.image(tubule.image).group),
      ),
      h(
        "div",
        { class: "pair" },
        card(tubule, sideUm, "candidate"),
        card(
          tubule.control,
          sideUm,
          found.control && session.image(tubule.control.image).group === found.control
            ? "control"
            : "typical",
        ),
      ),
      tubule.reasons.map(([name, reason]) =>
        h("p", {}, h("strong", {}, `${found.kinds[name]}? `), withUnits(reason))
      ),
      recorded,
      button(["Record a finding", h("kbd", {}, "F")], record, { tabindex: -1 }),
    );
    return { tubule, element, record, recorded };
  }

  const pairs = found.cards.map(pair);
  const focused = () => pairs.find(({ element }) => element.contains(document.activeElement));

  function move(by) {
    const next = pairs.indexOf(focused()) + by;
    if (next >= pairs.length && offset + found.page < found.total) choose({ offset: offset + found.page });
    else if (next === -1 && offset) choose({ offset: Math.max(0, offset - found.page) });
    else pairs[Math.max(0, next)]?.element.focus();
  }

  // A finding changes no rank, so only the findings are read again.
  async function refresh() {
    findings = await get("findings");
    for (const { tubule, recorded } of pairs) {
      fill(
        recorded,
        findingList(
          findings.rows.filter((row) => row.image === tubule.image && row.tubule === tubule.number),
        ),
      );
    }
  }
  await refresh();

  const pick = (name) => (value) => choose({ [name]: value || null, offset: null });
  const against = found.control
    ? "the control group"
    : "the rest of the study, since no control group is chosen";
  const slides = [["", "All"], ...slidesOf(scheme.job).map(({ key, label }) => [key, label])];
  const top = {
    title: "Candidates",
    controls: [
      control,
      select("Slide", slides, image, pick("image")),
      select("Kind", [["", "Any"], ...Object.entries(found.kinds)], kind, pick("kind")),
    ],
    actions: pager(found, offset, (next) => choose({ offset: next })),
    about:
      `These tubules differ most from ${against}. They are places to look, not diagnoses: a fold or a poor cut also ranks high, and a lesion can be missed. The bar is ${BAR_UM} µm.`,
  };
  const grid = pairs.length
    ? h("div", { class: "grid candidates" }, pairs.map(({ element }) => element))
    : empty("No tubule stands out. That does not show that the tissue is normal.");
  fill(root, sheet(top, grid));
  pairs[0]?.element.focus({ preventScroll: true });
  const keys = {
    ArrowLeft: () => move(-1),
    ArrowRight: () => move(1),
    f: () => focused()?.record(),
    Enter: () => focused() && (location.hash = linkTo(focused().tubule)),
  };
  return { refresh, keys: () => keys };
}
