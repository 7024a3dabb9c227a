// Every image of the study: correct its animal or date, take it out, or put it back.

import { address, get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { sheet } from "../parts/sheet.js";
import { button, empty, pager } from "../parts/widgets.js";
import { changing, changingField, suggestions, table } from "../parts/forms.js";

const PAGE = 60;

export async function listPage(root) {
  let [found, offset] = [null, 0];
  const search = h("input", {
    placeholder: "File, animal or date",
    "aria-label": "Search",
    oninput: () => turnTo(0),
  });
  const why = h("input", {
    placeholder: "Reason to take out",
    "aria-label": "Reason",
    maxlength: 200,
  });
  const [pages, lists] = [h("span", {}), h("div", {})];

  function row(image) {
    const { key, run, file, page, um_per_px, duplicate_of } = image;
    const [animal, date] = ["animal", "date"].map((name) =>
      h("input", {
        value: image[name],
        list: name === "animal" && "animals",
        maxlength: 200,
        "aria-label": `${name} of ${file}`,
        onchange: () =>
          changingField(
            post("inputs/describe", Object.assign(image, { animal: animal.value, date: date.value })),
          ),
      })
    );
    const again = () => post("intake/again", { image: key }).then(() => (location.hash = "#/add"));
    const takeOut = () =>
      changing(post("inputs/remove", { file, why: why.value })).then(() => (why.value = ""));
    return [
      h("img", { alt: "", loading: "lazy", src: address(`images/${key}/preview`, { run }) }),
      h("a", { href: `#/${page}/${key}` }, file),
      ...(duplicate_of ? [`None: it is the same picture as ${duplicate_of}`, ""] : [animal, date]),
      page === "slide" && Number(um_per_px.toPrecision(4)),
      [
        page === "slide" &&
        button("Analyse again…", again, {
          "aria-label": `Analyse ${file} again`,
          title: "Analyse it again, with another pixel size, channel or protocol",
        }),
        " ",
        button("Take out", takeOut, { "aria-label": `Take out ${file}` }),
      ],
    ];
  }

  const removedRow = (
    { name, kind, animal, date, who, why: reason },
  ) => [
    name,
    animal,
    date,
    who,
    reason,
    button(
      "Put back",
      () => changing(post("inputs/restore", kind === "animal" ? { animal } : { file: name })),
      { "aria-label": `Put back ${name}` },
    ),
  ];

  const failedRow = (
    { file, path, cause },
  ) => [
    file,
    cause,
    button("Clear from the report", () => changing(post("inputs/forget", { path })), {
      "aria-label": `Clear ${file}`,
    }),
  ];

  function draw() {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const images = found.images.filter(({ file, animal, date }) =>
      wanted.every((word) => [file, animal, date].join(" ").toLowerCase().includes(word))
    );
    if (offset && offset >= images.length) return turnTo(offset - PAGE); // its last image was taken out
    fill(pages, pager({ total: images.length, page: PAGE }, offset, turnTo));
    fill(
      lists,
      suggestions("animals", found.images.map((image) => image.animal)),
      images.length
        ? table([
          "",
          "File",
          "Animal",
          "Date",
          images.some(({ page }) => page === "slide") && "µm per pixel",
          "",
        ], images.slice(offset, offset + PAGE).map(row))
        : empty("There are no such images."),
      found.failed.length > 0 &&
        [h("h2", { class: "divider" }, "Failed"), table(["File", "Cause", ""], found.failed.map(failedRow))],
      found.removed.length > 0 && [
        h("h2", { class: "divider" }, "Taken out"),
        table(["File", "Animal", "Date", "By", "Reason", ""], found.removed.map(removedRow)),
      ],
    );
  }

  function turnTo(next) {
    offset = next;
    draw();
  }

  async function refresh() {
    found = await get("inputs");
    draw();
  }
  await refresh();
  const about =
    "An image that is taken out counts in no result. Its file and corrections are kept, and it can be put back.";
  fill(
    root,
    sheet({ title: "Image list", controls: [search, why], actions: pages, about, look: "narrow" }, lists),
  );
  return { refresh };
}
