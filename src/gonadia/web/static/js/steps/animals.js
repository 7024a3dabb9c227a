// The study's animals and their groups, typed or from a sheet.

import { get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { button, empty, plural } from "../parts/widgets.js";
import {
  changing,
  changingField,
  fileButton,
  form,
  labelled,
  namesIn,
  put,
  some,
  suggestions,
  table,
} from "../parts/forms.js";

function row({ animal, group, images }) {
  const regroup = ({ target }) => changingField(post("animals", { groups: { [animal]: target.value } }));
  return [
    animal,
    h("input", { value: group, list: "groups", "aria-label": `Group of ${animal}`, onchange: regroup }),
    images,
    !images &&
    button("Remove", () => changing(post("animals", { drop: [animal] })), {
      "aria-label": `Remove ${animal}`,
    }),
  ];
}

export async function animalsPage(root) {
  const names = h("input", {
    required: true,
    class: "wide",
    placeholder: "M1-M20, or M1, M4, M9",
    "aria-label": "Animals",
    oninput: showReading,
  });
  const reading = h("p", { class: "muted", role: "status" });
  const typed = () => namesIn(names.value, animals.map((known) => known.animal));
  const group = h("input", { list: "groups", placeholder: "control", "aria-label": "Group" });
  const list = h("div", {});
  let animals = [];

  function showReading() {
    fill(
      reading,
      names.value.trim() &&
        `Read as ${plural(typed().length, "animal")}: ${some(typed())}. A name in "quotes" stays whole.`,
    );
  }

  // An animal that is named again without a group keeps the one that it has.
  async function add() {
    animals = await get("animals");
    const groupOf = (name) =>
      group.value.trim() || (animals.find((known) => known.animal === name)?.group ?? "");
    await changing(
      post("animals", { groups: Object.fromEntries(typed().map((name) => [name, groupOf(name)])) }),
    );
    names.value = group.value = "";
    showReading();
  }

  async function refresh() {
    animals = await get("animals");
    fill(
      list,
      suggestions("groups", animals.map((known) => known.group)),
      animals.length > 0 &&
        h(
          "div",
          { class: "toolbar" },
          h("h2", {}, plural(animals.length, "animal")),
          h("span", { class: "spacer" }),
          h("a", { class: "button primary", href: "#/add" }, "Next: add images"),
        ),
      animals.length
        ? table(["Animal", "Group", "Images", ""], animals.map(row))
        : empty("The study has no animals yet."),
    );
  }
  await refresh();
  fill(
    root,
    h(
      "div",
      { class: "sheet narrow" },
      h("h1", {}, "Animals"),
      h(
        "section",
        { class: "box" },
        form(
          add,
          labelled("Animals", names),
          labelled("Group", group),
          h("button", { class: "primary" }, "Add"),
        ),
        reading,
        h(
          "div",
          { class: "toolbar" },
          h(
            "span",
            { class: "muted" },
            "Or take them from a CSV or Excel file with the columns animal and group:",
          ),
          fileButton(
            "Read a sheet…",
            { accept: ".csv,.tsv,.txt,.xlsx,.xls,.ods" },
            ([file]) => changing(put("animals", file)),
          ),
        ),
      ),
      list,
    ),
  );
  return { refresh };
}
