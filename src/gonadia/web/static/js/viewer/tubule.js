// The selected tubule: its evidence, and all that can be done to it.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { session } from "../core/session.js";
import { warn } from "../core/toast.js";
import { currentWalk, step, stopOf } from "../core/walk.js";
import { choiceButtons, choiceKeys } from "../parts/choices.js";
import { evidence, verdict } from "../parts/verdict.js";
import { button, checkbox, number, section, select } from "../parts/widgets.js";

const CONDITIONS = ["normal", "depleted", "sertoli-only"].map((name) => [name, name]);

export function tubulePanel(tubule, { scheme, pen, pick, note, ifSeen }) {
  const name = `tubule ${tubule.number}`;
  const moveOn = () => stopOf(tubule) === currentWalk()?.index && step(1);
  const setStage = ifSeen((value) => save([change(tubule, { value })], `${name} is ${value}`, moveOn));
  const title = h("h2", {}, `Tubule ${tubule.number}`);
  const choices = choiceButtons(scheme.stages, tubule.call, setStage);
  const keys = choiceKeys(scheme.stages, setStage);
  if (session.blind) return { keys, content: [title, verdict(tubule), choices] };

  const excluded = !tubule.excluded;
  const exclude = ifSeen(() =>
    save(
      [change(tubule, { field: "excluded", value: excluded })],
      `${name} is ${excluded ? "excluded" : "included"}`,
      moveOn,
    )
  );
  const drawn = (action, done) => (points) =>
    save([change(tubule, { action, points })], `${name} is ${done}`);
  const remove = () =>
    save([change(tubule, { action: "delete" })], `${name} is deleted`, () => void pick(null));

  async function mergeAt([[x, y]]) {
    const hit = (await get(`images/${tubule.image}/at`, { x, y })).tubule;
    if (hit == null || hit === tubule.number) return warn("Click another tubule.");
    const { number, version } = await get(`images/${tubule.image}/tubules/${hit}`);
    pen.cancel();
    save(
      [change(tubule, { action: "merge", other: { number, version } })],
      `tubules ${tubule.number} and ${number} are merged`,
      (answer) => void note("tubule", answer.number),
    );
  }

  const [isPartlyCounted, isCountedByHand] = ["partly-counted", "counted-by-hand"].map((flag) =>
    tubule.flags.includes(flag)
  );
  const size = [
    `${number(tubule.diameter_um)} µm`,
    tubule.touches_edge && "at the edge",
    tubule.drawn && "redrawn",
  ];
  return {
    keys: { ...keys, Enter: () => setStage(tubule.call), x: exclude },
    content: [
      h("div", { class: "title" }, title, h("span", { class: "muted" }, size.filter(Boolean).join(", "))),
      verdict(tubule),
      choices,
      h(
        "div",
        { class: "row" },
        button(["Confirm", h("kbd", {}, "Enter")], () => setStage(tubule.call), { class: "primary" }),
        button([excluded ? "Exclude" : "Include", h("kbd", {}, "X")], exclude),
      ),
      h(
        "div",
        { class: "row small" },
        button(
          "Redraw",
          () => pen.start("outline", "Drag or click around the tubule.", drawn("redraw", "redrawn")),
        ),
        button(
          "Split",
          () => pen.start("line", "Draw a line right across the tubule.", drawn("split", "split")),
        ),
        button(
          "Merge",
          () => pen.start("point", "Click the tubule to merge with this one.", mergeAt, { Undo: pen.cancel }),
        ),
        button("Delete", remove),
      ),
      (isPartlyCounted || isCountedByHand) &&
      section(
        "Cell ratios",
        checkbox("All of its cells are marked", isCountedByHand, (value) =>
          save(
            [change(tubule, { field: "counted", value })],
            `${name} is ${value ? "in" : "left out of"} the cell ratios`,
          )),
        h(
          "p",
          { class: "muted" },
          "The model did not look for cells throughout this outline. Add them, and then tick this to let it enter the ratios.",
        ),
      ),
      evidence(tubule, scheme),
      section(
        "Condition",
        select(
          "Condition",
          tubule.condition ? CONDITIONS : [["", "not judged"], ...CONDITIONS],
          tubule.condition,
          (value) => save([change(tubule, { field: "condition", value })], `${name} is ${value}`),
        ),
      ),
    ],
  };
}
