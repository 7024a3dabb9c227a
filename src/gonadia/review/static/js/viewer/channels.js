// Switch channels on and off, and set their contrast. The colours of a bright-field image move together.

import { h } from "../core/dom.js";
import { checkbox, section, swatch } from "../parts/widgets.js";

export function channelControls(image, showChannels) {
  const { channels } = image;
  const update = () => showChannels(channels);

  function sliders(group, name) {
    const [first] = group;
    const [min, step] = [Math.min(0, first.low), first.limit > 100 ? 1 : first.limit / 500];
    const slider = (end, title) => {
      const onchange = () => {
        const level = input.valueAsNumber;
        const apart = end === "low" ? Math.min(level, first.high - step) : Math.max(level, first.low + step);
        for (const channel of group) channel[end] = input.value = apart;
        update();
      };
      const input = h("input", { type: "range", min, max: first.limit, step, value: first[end], "aria-label": `${name} ${title}`, onchange });
      return h("label", { class: "slider" }, h("span", {}, title), input);
    };
    return h("div", { class: "sliders" }, slider("low", "black"), slider("high", "white"));
  }

  if (!image.fluorescent) return section("Contrast", sliders(channels, "Image"));
  return section("Channels", channels.map((channel) => {
    const label = [swatch(`#${channel.colour}`), /^\d+$/.test(channel.name) ? `Channel ${channel.name}` : channel.name];
    const box = checkbox(label, channel.shown, (shown) => ((channel.shown = shown), update()));
    box.firstChild.dataset.channel = channel.number;
    return h("div", { class: "channel" }, box, sliders([channel], channel.name));
  }));
}
