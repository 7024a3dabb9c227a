// The legend of a slide, which also filters it to one stage and one cell type.

import { fill, h } from "../core/dom.js";
import { remember } from "../core/place.js";
import { session } from "../core/session.js";
import { button, checkbox, meaning, section, swatch } from "../parts/widgets.js";

export function filterControls(image, look, onchange) {
  const set = (choice) => (Object.assign(look, choice), onchange(choice));

  function legend(name, palette) {
    const list = h("div", { class: "legend", role: "group", "aria-label": `Filter by ${name}` });
    const pick = (value) => {
      const choice = { [name]: look[name] === value ? null : value };
      set(choice);
      remember(choice);
      draw();
    };
    const draw = () =>
      fill(
        list,
        palette.map(([value, colour]) =>
          button([swatch(colour), value], () => pick(value), {
            "aria-pressed": look[name] === value,
            title: `Show only ${meaning(value) ?? value}`,
          })
        ),
      );
    return draw();
  }

  const tubules = checkbox("Tubules", look.tubules, (tubules) => set({ tubules }));
  if (session.blind) return section(tubules);
  return [
    section(tubules, legend("stage", look.scheme.stages)),
    image.has_nuclei &&
    section(checkbox("Cells", look.cells, (cells) => set({ cells })), legend("type", look.scheme.types)),
  ];
}
