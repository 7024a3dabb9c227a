// Add images: take them in, match them to animals, and start the analysis.

import { get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { events } from "../core/events.js";
import { hush, tell, warn } from "../core/toast.js";
import { sheet } from "../parts/sheet.js";
import { button, plural, select } from "../parts/widgets.js";
import { dropZone } from "../parts/dropping.js";
import { asKnown, busy, suggestions } from "../parts/forms.js";
import { folderOf, matcher, readName } from "./matching.js";
import { previewOf, scaleBar, slideQuestions } from "./questions.js";

const today = () => new Date().toLocaleDateString("sv");

const answersOf = ({ animal, date, um_per_px, nuclear_channel, follows }) =>
  JSON.stringify({ animal, date, um_per_px, nuclear_channel, follows });

export async function addPage(root) {
  let intake = await get("intake");
  let stored = new Map(intake.images.map((image) => [image.id, answersOf(image)])); // as the server has them
  let matching;
  let updates = []; // one for each card
  let last = Promise.resolve();
  const [waiting, footer] = [h("div", {}), h("div", { class: "footer" })];
  const cards = h("div", {});
  const isSmear = () => intake.job === "smear";

  const inTurn = (work) => busy(last = last.catch(() => {}).then(work));
  const unsent = () =>
    intake.images.map((image) => [image.id, answersOf(image)]).filter(([id, own]) => own !== stored.get(id));

  // Every answer is stored at once, in order, so that a reload or a stop loses none.
  // Only the new ones are sent, so this tab undoes nothing that was typed in another.
  const store = (more = {}) =>
    inTurn(async () => {
      const news = unsent();
      const answers = Object.fromEntries(news.map(([id, own]) => [id, JSON.parse(own)]));
      await post("intake", { answers, rack: intake.rack, ...more });
      stored = new Map([...stored, ...news]);
    });

  // What the person types while the list is on its way is kept.
  const load = () =>
    inTurn(async () => {
      const fresh = await get("intake");
      const typed = new Map(unsent());
      stored = new Map(fresh.images.map((image) => [image.id, answersOf(image)]));
      for (const image of fresh.images) Object.assign(image, JSON.parse(typed.get(image.id) ?? "{}"));
      intake = fresh;
    });
  const storeAndReload = (more) => busy(store(more).then(refresh));
  const answered = () => (hush("warned"), store(), updateCards());

  async function added({ added: count, relinked, skipped, known }, refused) {
    const before = new Set(intake.images.map((image) => image.id));
    await load();
    const fresh = intake.images.filter(({ id }) => !before.has(id));
    const isOneFolder = new Set(fresh.map(folderOf)).size === 1; // several may be of several days
    for (const image of fresh) {
      readName(image, intake.animals, isSmear());
      if (isSmear() && isOneFolder) image.date ||= today();
    }
    draw();
    await store();
    const passedOver = skipped.length
      ? ` Passed over, as no image: ${skipped.slice(0, 3).join(", ")}${skipped.length > 3 ? "…" : ""}`
      : "";
    const lines = [
      `Added ${plural(count, "new image")}.${passedOver}`,
      relinked > 0 && `Found ${plural(relinked, "waiting image")} again.`,
      known.length > 0 && `Left out ${plural(known.length, "known picture")}:`,
      ...known.slice(0, 3),
      ...refused.slice(0, 3),
    ];
    (refused.length || known.length || !(count + relinked) ? warn : tell)(lines.filter(Boolean).join(" "));
  }

  function card(image, index) {
    const fields = {};
    const spelled = (name) =>
      asKnown(name, [
        ...intake.animals,
        ...intake.images.filter((other) => other !== image).map((other) => other.animal),
      ]);
    const typed = (name, attributes) => (fields[name] = h("input", {
      ...attributes,
      oninput: ({ target }) => (image[name] = target.value),
      onchange: (
        { target },
      ) => ((image[name] = name === "animal" ? spelled(target.value.trim()) : target.value),
        store(),
        updateCards()),
    }));
    const [picture, ruler] = [h("img", { alt: "", loading: "lazy" }), h("span", {})];
    const questions = !isSmear() && slideQuestions(image, intake.images, answered);
    updates.push(() => {
      for (const [name, field] of Object.entries(fields)) {
        if (field.value !== image[name]) field.value = image[name];
      }
      const source = previewOf(image, isSmear() ? 240 : 480, image.nuclear_channel);
      if (image.width_px > 0 && picture.getAttribute("src") !== source) picture.src = source;
      if (questions) questions.update(), fill(ruler, scaleBar(image, intake.max_field_px));
    });
    return h(
      "div",
      { class: "card waiting" },
      h("span", { class: "picture" }, image.width_px > 0 && picture, ruler),
      h(
        "div",
        { class: "answers" },
        h(
          "div",
          { class: "title" },
          h("span", { title: image.name }, image.name),
          button("×", () => storeAndReload({ discarded: [image.id] }), {
            "aria-label": `Leave out ${image.name}`,
            title: "Leave out",
          }),
        ),
        h(
          "div",
          { class: "row" },
          typed("animal", {
            list: "animals",
            placeholder: "Animal",
            maxlength: 200,
            "aria-label": `Animal of ${image.name}`,
          }),
          button("→", () => matching.goOnFrom(index), {
            tabindex: -1,
            "aria-label": `Go on from ${image.name}`,
            title: "Match the following pictures in rack order, from this animal on",
          }),
        ),
        isSmear()
          ? typed("date", { type: "date", tabindex: -1, "aria-label": `Date of ${image.name}` })
          : questions.element,
        image.channel_files.length > 0 &&
          h(
            "p",
            { class: "muted" },
            `${plural(image.paths.length, "file")}, joined as the channels ${
              image.channel_files.map(([name]) => name).join(", ")
            }.`,
          ),
        image.analysed_as && h(
          "p",
          { class: "muted" },
          image.analysed_as === intake.job
            ? "It is analysed anew. A correction lapses if its tubule or cell is not found again."
            : "Its result by the earlier protocol is taken out, with its corrections and findings.",
        ),
        image.problem && h("p", { class: "problem" }, `It cannot be analysed: ${image.problem}.`),
      ),
    );
  }

  async function analyse() {
    await busy(store().then(() => post("analyse")));
    hush();
    events.emit("restart");
  }

  function drawCards() {
    cards.className = isSmear() ? "grid photographs" : "grid slides";
    updates = [];
    fill(cards, intake.images.map(card));
    updateCards();
  }

  function updateCards() {
    for (const update of updates) update();
    matching.count();
  }

  function draw() {
    const { images, left_out } = intake;
    const typingIn = document.activeElement.ariaLabel;
    matching = matcher(intake, answered);
    drawCards();
    fill(waiting, suggestions("animals", intake.animals), images.length > 0 && [matching.element, cards]);
    fill(
      footer,
      images.length > 0 &&
        button("Leave out all", () => storeAndReload({ discarded: images.map(({ id }) => id) })),
      left_out.length > 0 &&
        button(`Put back ${plural(left_out.length, "image")}`, () => storeAndReload({ restored: true })),
      h("span", { class: "spacer" }),
      images.length > 0 && button(`Analyse ${plural(images.length, "image")}`, analyse, { class: "primary" }),
    ).hidden = !(images.length + left_out.length);
    if (typingIn) waiting.querySelector(`input[aria-label="${CSS.escape(typingIn)}"]`)?.focus();
  }

  async function refresh() {
    await load();
    draw();
    if (unsent().length) await store();
  }

  draw();
  const controls = select("They show", intake.jobs, intake.job, (job) => storeAndReload({ job }));
  fill(
    root,
    sheet({ title: "Add images", controls }, dropZone(intake.max_upload_bytes, added), waiting),
    footer,
  );
  return { refresh };
}
