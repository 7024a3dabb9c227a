// The study's slides and smears, and how far their review has come.

import { address, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { session } from "../core/session.js";
import { heldBackNotice } from "../parts/doubts.js";
import { relinkNotice } from "../parts/relink.js";
import { colourOf, empty, flags, named, number, plural } from "../parts/widgets.js";

export function imagesPage(root) {
  function draw(study) {
    const missing = study.images.filter((image) => image.missing);
    fill(
      root,
      h(
        "div",
        { class: "sheet" },
        h("h1", {}, session.blind ? "Blind review" : study.name),
        study.simulated &&
          h(
            "p",
            { class: "muted" },
            "These images are simulated: the results say nothing about accuracy on tissue.",
          ),
        !study.images.length && empty("The study has no images yet."),
        missing.length > 0 &&
          relinkNotice(`${plural(missing.length, "image")} missing, such as ${missing[0].label}`),
        heldBackNotice(study.images),
        study.jobs.map((scheme) => job(scheme, study.images.filter((image) => image.job === scheme.job))),
      ),
    );
  }
  draw(session.study);
  return { refresh: async () => draw(session.study = await get("study")) };
}

function progress(images, noun) {
  const [total, reviewed, flagged] = ["total", "reviewed", "flagged"].map((name) =>
    images.reduce((sum, image) => sum + image[name], 0)
  );
  return `${plural(total, noun)}, ${number(reviewed)} ${session.blind ? "scored" : "reviewed"}${
    flagged ? `, ${number(flagged)} flagged` : ""
  }`;
}

function job(scheme, images) {
  const isSmear = scheme.job === "smear";
  return h(
    "section",
    { class: "job" },
    h(
      "div",
      { class: "toolbar" },
      h("h2", {}, scheme.title),
      h("span", { class: "muted" }, progress(images, isSmear ? "smear" : "tubule")),
      h("span", { class: "spacer" }),
      h("span", { class: "key" }, scheme.stages.map(([name]) => named(scheme.stages, name))),
      h(
        "a",
        { class: "button primary", href: `#/${session.blind ? "sample" : "queue"}?job=${scheme.job}` },
        session.blind ? "Score a sample" : "Open the queue",
      ),
    ),
    isSmear
      ? smears(images, scheme)
      : h("div", { class: "slides" }, images.map((image) => slide(image, scheme))),
  );
}

function slide(image, { stages }) {
  const share = ([name, colour]) =>
    image.stages[name] &&
    h("span", {
      title: `${name}: ${image.stages[name]}`,
      style: { flex: image.stages[name], background: colour },
    });
  const thumbnail = h("img", {
    alt: "",
    loading: "lazy",
    src: address(`images/${image.key}/preview`),
    onerror: () => thumbnail.remove(),
  });
  return h(
    "a",
    { class: "card slide", href: `#/slide/${image.key}` },
    h("span", { class: "frame" }, thumbnail),
    h(
      "span",
      { class: "about" },
      h("strong", {}, image.label),
      h(
        "span",
        { class: "muted" },
        [image.animal, image.group].filter(Boolean).join(" · "),
        " ",
        flags([image.missing && "missing", image.held_back && "held back"].filter(Boolean)),
      ),
      h("span", { class: "muted" }, progress([image], "tubule")),
      h("span", { class: "shares" }, stages.map(share)),
    ),
  );
}

function smears(images, { stages }) {
  const chip = (image) => {
    const [stage] = Object.keys(image.stages);
    const title = [image.label, image.date, stage].filter(Boolean).join(" · ");
    return h(
      "a",
      {
        class: "chip",
        href: `#/smear/${image.key}`,
        title,
        "aria-label": title,
        style: { "--stage": stage ? colourOf(stages, stage) : "#ccd3da" },
      },
      h("strong", {}, stage?.[0].toUpperCase(), image.reviewed ? " ✓" : image.flagged ? " ?" : ""),
      h("span", {}, image.date?.replace(/^\d{4}-/, "") ?? image.label),
    );
  };
  const inOrder = (a, b) => (a ?? "").localeCompare(b ?? "", "en", { numeric: true });
  const animals = [...new Set(images.map((image) => image.animal))].sort(inOrder);
  return h(
    "table",
    { class: "animals" },
    animals.map((animal) => {
      const days = images.filter((image) => image.animal === animal).sort((a, b) => inOrder(a.date, b.date));
      return h(
        "tr",
        {},
        animals.some(Boolean) &&
          h("th", {}, animal ?? "No animal", h("div", { class: "muted" }, days[0].group)),
        h("td", {}, h("div", { class: "chips" }, days.map(chip))),
      );
    }),
  );
}
