// Choose the control group and the periods, and open the report and the tables.

import { fileAddress, get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { heldBackNotice } from "../parts/doubts.js";
import { sheet } from "../parts/sheet.js";
import { button, select } from "../parts/widgets.js";
import { changing, changingField, form, labelled } from "../parts/forms.js";

function periodRow([name, first, last] = []) {
  const day = (label, value) =>
    labelled(label, h("input", { value, placeholder: "2026-03-16", maxlength: 40, "aria-label": label }));
  const row = h(
    "div",
    { class: "toolbar period" },
    labelled(
      "Period",
      h("input", {
        value: name,
        required: true,
        placeholder: "dosing",
        maxlength: 80,
        "aria-label": "Period",
      }),
    ),
    day("First day", first),
    day("Last day", last),
    button("Remove", () => row.remove()),
  );
  return row;
}

export async function resultsPage(root) {
  async function refresh() {
    const [found, { images }] = [await get("results"), await get("study")];
    const control = select(
      "Control group",
      [["", "None: compare no groups"], ...found.groups.map((name) => [name, name])],
      found.control ?? "",
      (name) => changingField(post("results", { control: name })).then(() => get("results")).then(showFiles),
    );
    const periods = h("div", {}, found.periods.map(periodRow));
    const save = () =>
      changing(post("results", {
        periods: [...periods.children].map((row) =>
          [...row.querySelectorAll("input")].map((input) => input.value.trim())
        ),
      }));
    const download = (file) =>
      h(
        "a",
        { href: fileAddress(file), download: true },
        file.split("/").at(-1),
      );
    const downloads = h("div", { class: "downloads" });
    const report = h(
      "a",
      { class: "button primary", href: "files/report.html", target: "_blank" },
      "Open the report",
    );
    const showFiles = ({ files }) => fill(downloads, files.map(download));
    fill(
      root,
      sheet(
        { title: "Results", actions: report, look: "narrow" },
        found.failure && h("p", { class: "notice" }, found.failure),
        heldBackNotice(images),
        h(
          "section",
          { class: "box" },
          h("h2", {}, "What to compare"),
          form(
            save,
            h(
              "div",
              { class: "stack" },
              h(
                "div",
                { class: "toolbar" },
                control,
                !found.groups.length && h("a", { href: "#/animals" }, "Give the animals groups first"),
              ),
              found.has_days && periods,
              found.has_days &&
                h(
                  "div",
                  { class: "toolbar" },
                  button("Add a period", () => periods.append(periodRow())),
                  h(
                    "span",
                    { class: "muted" },
                    "Cycles are summed up for each period, such as before and during dosing.",
                  ),
                  h("span", { class: "spacer" }),
                  h("button", { class: "primary" }, "Save the periods"),
                ),
            ),
          ),
        ),
        h(
          "section",
          { class: "box" },
          h("h2", {}, "Tables"),
          showFiles(found),
          h(
            "p",
            { class: "muted" },
            `These files, the figures and the exports for QuPath lie in ${found.folder}`,
          ),
        ),
      ),
    );
  }
  await refresh();
  return { refresh };
}
