// Add images: take them in, match them to animals, and start the analysis.

import { get, post } from "../../js/core/api.js";
import { fill, h } from "../../js/core/dom.js";
import { events } from "../../js/core/events.js";
import { hush, tell, warn } from "../../js/core/toast.js";
import { button, plural, select } from "../../js/parts/widgets.js";
import { dropZone } from "../dropping.js";
import { busy, suggestions } from "../parts.js";
import { matcher, readName } from "./matching.js";
import { previewOf, scaleBar, slideQuestions } from "./questions.js";

const today = () => new Date().toLocaleDateString("sv");

export async function addPage(root) {
  let intake = await get("intake");
  let matching;
  let saved = Promise.resolve();
  const [waiting, footer] = [h("div", {}), h("div", { class: "footer" })];
  const cards = h("div", {});
  const isSmear = () => intake.job === "smear";

  // Every answer is stored at once, in order, so that a reload or a stop loses none.
  function store(more = {}) {
    const answers = Object.fromEntries(intake.images.map(({ id, animal, date, um_per_px, nuclear_channel }) => [id, { animal, date, um_per_px, nuclear_channel }]));
    return busy((saved = saved.catch(() => {}).then(() => post("intake", { answers, rack: intake.rack, ...more }))));
  }
  const storeAndReload = (more) => busy(store(more).then(refresh));
  const answered = () => (hush("warned"), store(), drawCards());

  async function added({ added: count, skipped }, refused) {
    const before = new Set(intake.images.map((image) => image.id));
    await saved;
    intake = await get("intake");
    for (const image of intake.images.filter(({ id }) => !before.has(id))) {
      readName(image, intake.animals);
      if (isSmear()) image.date ||= today();
    }
    draw();
    await store();
    const passedOver = skipped.length ? ` Passed over, as no image: ${skipped.slice(0, 3).join(", ")}${skipped.length > 3 ? "…" : ""}` : "";
    (refused.length || !count ? warn : tell)([`Added ${plural(count, "new image")}.${passedOver}`, ...refused.slice(0, 3)].join(" "));
  }

  function card(image, index) {
    const typed = (name, attributes) => h("input", {
      value: image[name], ...attributes, onchange: ({ target }) => ((image[name] = target.value.trim()), store(), matching.count()),
    });
    const source = previewOf(image, isSmear() ? 240 : 480, image.nuclear_channel);
    return h("div", { class: "card waiting" },
      h("span", { class: "picture" }, image.width_px > 0 && h("img", { alt: "", loading: "lazy", src: source }), !isSmear() && scaleBar(image, intake.max_field_px)),
      h("div", { class: "answers" },
        h("div", { class: "title" },
          h("span", { title: image.name }, image.name),
          button("×", () => storeAndReload({ discarded: [image.id] }), { "aria-label": `Leave out ${image.name}`, title: "Leave out" })),
        h("div", { class: "row" },
          typed("animal", { list: "animals", placeholder: "Animal", maxlength: 200, "aria-label": `Animal of ${image.name}` }),
          button("→", () => matching.goOnFrom(index), { tabindex: -1, "aria-label": `Go on from ${image.name}`, title: "Match the following pictures in rack order, from this animal on" })),
        isSmear() ? typed("date", { type: "date", tabindex: -1, "aria-label": `Date of ${image.name}` }) : slideQuestions(image, intake.images, answered),
        image.problem && h("p", { class: "problem" }, `It cannot be analysed: ${image.problem}.`)));
  }

  async function analyse() {
    await busy(store().then(() => post("analyse")));
    hush();
    events.emit("restart");
  }

  function drawCards() {
    cards.className = isSmear() ? "grid photographs" : "grid slides";
    fill(cards, intake.images.map(card));
    matching.count();
  }

  function draw() {
    const { images } = intake;
    matching = matcher(intake, answered);
    drawCards();
    fill(waiting, suggestions("animals", intake.animals), images.length > 0 && [matching.element, cards]);
    fill(footer,
      button("Leave out all", () => storeAndReload({ discarded: images.map(({ id }) => id) })), h("span", { class: "spacer" }),
      button(`Analyse ${plural(images.length, "image")}`, analyse, { class: "primary" })).hidden = !images.length;
  }

  async function refresh() {
    intake = await get("intake");
    draw();
  }

  draw();
  fill(root,
    h("div", { class: "sheet" },
      h("div", { class: "toolbar" }, h("h1", {}, "Add images"), select("They show", intake.jobs, intake.job, (job) => storeAndReload({ job }))),
      dropZone(intake.max_upload_bytes, added), waiting),
    footer);
  return { refresh };
}
