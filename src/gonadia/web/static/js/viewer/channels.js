// Switch channels on and off, and set their contrast. The colours of a bright-field image move together.

import { fill, h } from "../core/dom.js";
import { session } from "../core/session.js";
import { button, checkbox, section, swatch } from "../parts/widgets.js";

export const titleOf = ({ name }) => (/^\d+$/.test(name) ? `Channel ${name}` : name);

// A contrast that was set with the names in view would tell a blind reader which slide this is.
const slotOf = (image) => `${image.key} ${image.run} ${session.blind}`;

// `image`, with the channels as the person last set them in this tab.
export const withOwnContrast = (image) => ({
  ...image,
  usualChannels: structuredClone(image.channels),
  channels: session.contrasts[slotOf(image)] ?? image.channels,
});

export function channelControls(image, showChannels) {
  const panel = section();
  const resetting = button("Reset", reset, { "aria-label": "Reset the contrast" });
  const isUsual = () => JSON.stringify(image.channels) === JSON.stringify(image.usualChannels);

  function update() {
    session.contrasts = { ...session.contrasts, [slotOf(image)]: isUsual() ? undefined : image.channels };
    resetting.disabled = isUsual();
    showChannels(image.channels);
  }

  function reset() {
    image.channels = structuredClone(image.usualChannels);
    draw();
    update();
  }

  function sliders(group, name) {
    const [first] = group;
    const [min, step] = [Math.min(0, first.low), first.limit > 100 ? 1 : first.limit / 500];
    const slider = (end, title) => {
      const onchange = () => {
        const level = input.valueAsNumber;
        const apart = end === "low" ? Math.min(level, first.high - step) : Math.max(level, first.low + step);
        const ratios = group.map((channel) => (end === "high" ? channel.high / first.high || 1 : 1)); // glass stays white
        group.forEach((channel, index) => (channel[end] = apart * ratios[index]));
        for (const channel of group) channel.high = Math.max(channel.high, channel.low + step);
        input.value = apart;
        update();
      };
      const input = h("input", {
        type: "range",
        min,
        max: first.limit,
        step,
        value: first[end],
        "aria-label": `${name} ${title}`,
        onchange,
      });
      return h("label", { class: "slider" }, h("span", {}, title), input);
    };
    return h("div", { class: "sliders" }, slider("low", "black"), slider("high", "white"));
  }

  function oneChannel(channel) {
    const label = [swatch(`#${channel.colour}`), titleOf(channel)];
    const box = checkbox(label, channel.shown, (shown) => ((channel.shown = shown), update()));
    box.firstChild.dataset.channel = channel.number;
    return h("div", { class: "channel" }, box, sliders([channel], channel.name));
  }

  function draw() {
    resetting.disabled = isUsual();
    return fill(
      panel,
      h("div", { class: "title" }, h("h3", {}, image.fluorescent ? "Channels" : "Contrast"), resetting),
      image.fluorescent ? image.channels.map(oneChannel) : sliders(image.channels, "Image"),
    );
  }
  return draw();
}
