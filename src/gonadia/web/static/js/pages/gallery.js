// Dozens of tubules, cells or smears of one call: relabel those that are wrong, then confirm the rest.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { choose, linkTo } from "../core/place.js";
import { session } from "../core/session.js";
import { warn } from "../core/toast.js";
import { caption, nameOf, picture } from "../parts/cards.js";
import { choiceButtons, choiceKeys } from "../parts/choices.js";
import { jobChoice } from "../parts/jobs.js";
import { heading } from "../parts/sheet.js";
import { button, empty, names, pager, plural, select, stepButton } from "../parts/widgets.js";

const IN_VIEW = 0.7; // share of a card
const SHOWN_MS = 250;
const ORDERS = [["doubt", "Most doubtful first"], ["random", "Random"]];
const STATES = [[false, "Not reviewed"], [true, "Reviewed"]];

function choices(params) {
  const { scheme, control, noun } = jobChoice(params);
  const slides = session.study.images.filter((image) => image.job === scheme.job && image.has_nuclei);
  const isCell = params.kind === "cell" && slides.length > 0;
  const palette = isCell ? scheme.types : scheme.stages;
  const { call = palette[0][0], reviewed = false, order = "doubt", image = isCell ? slides[0].key : "" } =
    params;
  const pick = (name) => (value) => choose({ [name]: value, offset: null });
  const controls = [
    control,
    slides.length > 0 &&
    select(
      "Show",
      [["tubule", "Tubules"], ["cell", "Cells"]],
      params.kind,
      (kind) => choose({ kind, call: null, offset: null, image: image || null }),
    ),
    select(isCell ? "Type" : "Stage", names(palette), call, pick("call")),
    slides.length > 1 &&
    select(
      "Slide",
      [...(isCell ? [] : [["", "All slides"]]), ...slides.map((slide) => [slide.key, slide.label])],
      image,
      (key) => pick("image")(key || null),
    ),
    select("State", STATES, reviewed, pick("reviewed")),
    select("Order", ORDERS, order, pick("order")),
  ];
  return {
    palette,
    controls,
    noun: isCell ? "cell" : noun,
    asked: { job: scheme.job, call, reviewed, order, image },
  };
}

export async function galleryPage(root, params) {
  const { palette, controls, noun, asked } = choices(params);
  const offset = Number(params.offset ?? 0);
  const sheet = h("div", { class: "sheet terse" });
  let tiles = [];

  const address = location.hash;
  const note = (
    what,
  ) => (session.galleries = { ...session.galleries, [address]: { ...session.galleries[address], ...what } });
  const idOf = ({ image, number, version }) => `${image} ${number} ${version}`;
  const selected = () => tiles.filter(({ element }) => element.ariaPressed === "true");
  const agreed = () => tiles.filter((tile) => tile.element.wasShown && !selected().includes(tile));

  // Nobody signs for a picture that was missing, or that was not on the screen after it had arrived.
  const hasPicture = (element) => element.querySelector("img")?.naturalWidth > 0;
  function watch(element) {
    clearTimeout(element.timer);
    if (element.isInView && hasPicture(element)) {
      element.timer = setTimeout(() => {
        element.wasShown = true;
        count();
      }, SHOWN_MS);
    }
  }
  const watcher = new IntersectionObserver((sightings) => {
    for (const { target, intersectionRatio } of sightings) {
      watch(Object.assign(target, { isInView: intersectionRatio >= IN_VIEW }));
    }
  }, { threshold: IN_VIEW });

  const store = (chosen, value, then) =>
    save(
      chosen.map(({ card }) => change(card, { value })),
      `${plural(chosen.length, noun)} as ${value}`,
      then,
    );
  const relabel = (
    value,
  ) => (selected().length ? store(selected(), value) : warn(`Click the ${noun}s to relabel first.`));
  const confirm = () => agreed().length && store(agreed(), asked.call, () => void sheet.scrollTo(0, 0));
  const [lead, confirming] = [h("span", {}), button("", confirm, { class: "primary" })];
  const footer = h("div", { class: "footer" }, lead, choiceButtons(palette, null, relabel), confirming);
  sheet.addEventListener("load", ({ target }) => watch(target.closest(".card")), true);

  function count() {
    fill(lead, selected().length ? `Relabel ${selected().length} as` : "Click the wrong ones");
    fill(confirming, `Confirm ${agreed().length} seen`, h("kbd", {}, "Enter")).disabled = !agreed().length;
  }

  function tile(card, wasSelected) {
    function toggle() {
      if (!hasPicture(element)) return;
      element.ariaPressed = String(element.ariaPressed !== "true");
      note({ marked: selected().map((tile) => idOf(tile.card)) });
      count();
    }
    const element = stepButton([picture(card, palette), caption(card, palette)], toggle, {
      class: "card",
      "aria-pressed": wasSelected,
      title: `${nameOf(card)}. Double-click to see it in place.`,
      ondblclick: () => (location.hash = linkTo(card)),
    });
    watcher.observe(element);
    return { card, element };
  }

  async function refresh() {
    const found = await get(noun === "cell" ? "gallery/cells" : "gallery/calls", { ...asked, offset });
    if (offset && !found.cards.length) return void choose({ offset: null });
    const marked = new Set(session.galleries[address]?.marked);
    watcher.disconnect();
    tiles = found.cards.map((card) => tile(card, marked.has(idOf(card))));
    footer.hidden = !tiles.length;
    count();
    fill(
      sheet,
      heading({
        title: "Gallery",
        controls,
        actions: pager(found, offset, (next) => choose({ offset: next })),
      }),
      tiles.length
        ? h("div", { class: `grid ${noun}` }, tiles.map(({ element }) => element))
        : empty(`There are no such ${noun}s.`),
    );
  }
  await refresh();
  fill(root, sheet, footer);
  sheet.scrollTop = session.galleries[address]?.top ?? 0;
  const close = () => (watcher.disconnect(), note({ top: sheet.scrollTop }));
  return { refresh, close, keys: () => ({ ...choiceKeys(palette, relabel), Enter: confirm }) };
}
