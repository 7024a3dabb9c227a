// Each slide with a pathologist's findings, and the list of terms. From here the slides are examined in turn.

import { get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { session } from "../core/session.js";
import { startWalk } from "../core/walk.js";
import { findingList } from "../parts/findings.js";
import { changing, form, table } from "../parts/forms.js";
import { heading } from "../parts/sheet.js";
import { button, number, plural } from "../parts/widgets.js";

function termEditor() {
  const text = h("textarea", { rows: 12, required: true, "aria-label": "Terms" });
  const store = () => changing(post("findings/terms", { terms: text.value.split("\n") }));
  const element = h(
    "details",
    { class: "terms" },
    h("summary", {}, "Edit the list of terms"),
    h(
      "p",
      { class: "muted" },
      "Write one term on each line. The first list has the usual INHAND terms. A finding that is recorded keeps its term.",
    ),
    form(store, text, h("button", {}, "Save the terms")),
  );
  return { element, show: (terms) => element.open || (text.value = terms.join("\n")) };
}

export async function findingsPage(root) {
  const slides = session.study.images.filter((image) => image.job !== "smear");
  const [content, terms] = [h("div", {}), termEditor()];
  let examine;

  async function refresh() {
    const found = await get("findings");
    const bySlide = Map.groupBy(found.rows, (row) => row.image);
    const left = slides.filter(({ key }) => !bySlide.has(key));
    const cards = left.map(({ key }) => ({ image: key, kind: "slide" }));
    examine = () => left.length && startWalk({ title: "Slides to examine", home: "#/findings", cards }, 0);
    const line = ({ key, label, animal, group }) => [
      h("a", { href: `#/slide/${key}` }, label),
      ...(session.blind ? [] : [animal, group]),
      findingList(bySlide.get(key) ?? []) || h("span", { class: "muted" }, "not examined"),
    ];
    terms.show(found.terms);
    const top = {
      title: "Findings",
      controls: h(
        "span",
        { class: "muted" },
        `${number(slides.length - left.length)} of ${plural(slides.length, "slide")} examined`,
      ),
      actions: button(
        [left.length < slides.length ? "Examine the rest" : "Examine the slides", h("kbd", {}, "Enter")],
        examine,
        { class: "primary", disabled: !left.length },
      ),
      about: [
        "On each slide, record your findings, or say that you found nothing. Only examined slides count in the report's incidence table. ",
        session.blind
          ? "You see only the findings that you recorded blind. They count like any others."
          : 'Tick "Blind" to examine them without names and groups.',
      ],
    };
    const heads = ["Slide", ...(session.blind ? [] : ["Animal", "Group"]), "Findings"];
    fill(content, heading(top), table(heads, slides.map(line)));
  }
  await refresh();
  fill(root, h("div", { class: "sheet narrow" }, content, terms.element));
  return { refresh, keys: () => ({ Enter: () => examine() }) };
}
