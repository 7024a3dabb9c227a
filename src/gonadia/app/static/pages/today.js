// The animals of the study's latest day by stage, with the doubtful and the missing ones. It prints on one page.

import { get } from "../../js/core/api.js";
import { fill, h } from "../../js/core/dom.js";
import { session } from "../../js/core/session.js";
import { startWalk } from "../../js/core/walk.js";
import { button, colourOf, empty, flags, named, plural } from "../../js/parts/widgets.js";

function chip({ animal, group, status, fields: [image], last_date }) {
  const note = status === "missing" && last_date ? `last ${last_date}` : group;
  return h(image ? "a" : "span", { class: "chip", href: image && `#/smear/${image}` },
    h("strong", {}, animal, status === "doubtful" && " ?"), h("span", {}, note));
}

export async function todayPage(root) {
  const [animals, study] = await Promise.all([get("today"), get("study")]);
  session.study = study;
  if (!animals.length) return void fill(root, empty("No smear has an animal and a date yet. Add images, or fill these in under Image list."));
  const days = [...new Set(animals.map((row) => row.date))];
  const [doubtful, missing] = ["doubtful", "missing"].map((status) => animals.filter((row) => row.status === status));
  const line = (title, rows, colour) => h("tr", { style: { "--stage": colour } },
    h("th", {}, title, h("div", { class: "muted" }, plural(rows.length, "animal"))), h("td", {}, h("div", { class: "chips" }, rows.map(chip))));
  const stages = session.scheme("smear")?.stages ?? [];
  const byStage = [...new Set([...stages.map(([stage]) => stage), ...animals.map((row) => row.stage)])].filter(Boolean)
    .map((stage) => [named(stages, stage), animals.filter((row) => row.stage === stage), colourOf(stages, stage)]);
  const cards = doubtful.flatMap((row) => row.fields.map((image) => ({ image, kind: "smear", number: 0 })));
  fill(root, h("div", { class: "sheet today" },
    h("div", { class: "toolbar" },
      h("h1", {}, `${study.name}: ${days.join(" and ")}`),
      days.some((day) => /^\d{4}-/.test(day) && day !== new Date().toLocaleDateString("sv")) && h("span", { class: "flag" }, "the latest day, not today"),
      h("span", { class: "spacer" }),
      cards.length > 0 && button("Review the doubtful", () => startWalk({ title: "Doubtful smears", home: "#/today", cards }, 0), { class: "primary" }),
      button("Print", () => print())),
    h("table", { class: "animals" },
      byStage.filter(([, rows]) => rows.length).map((rows) => line(...rows)),
      missing.length > 0 && line("No smear", missing, "#ccd3da")),
    doubtful.length > 0 && h("section", { class: "doubts" },
      h("h2", {}, "? Doubtful"),
      doubtful.map((row) => h("p", { class: "tags" }, h("strong", {}, row.animal), row.stage, flags(row.flags))))));
}
