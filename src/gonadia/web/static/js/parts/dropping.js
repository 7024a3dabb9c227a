// Take files and folders that are dropped or chosen, and copy them into the study.

import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { button, number } from "./widgets.js";
import { busy, chooseFolder, fileButton, put } from "./forms.js";

const promised = (call) => new Promise((done, fail) => call(done, fail));

// The files of a dropped entry, each with its path from the drop.
async function filesOf(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await promised((...ends) => entry.file(...ends))]];
  const [reader, files] = [entry.createReader(), []];
  for (let some; (some = await promised((...ends) => reader.readEntries(...ends))).length;) {
    for (const child of some) files.push(...(await filesOf(child)));
  }
  return files;
}

// `then` is given the server's count of the images that were added, and the files that were refused.
export function dropZone(limitBytes, then) {
  const status = h("p", { class: "muted" });
  const limit = `${number(limitBytes / 1e9)} GB`;
  const rest = () =>
    fill(
      status,
      `Dropped files are copied into the study, up to ${limit} each. A folder that you use in place is not copied.`,
    );

  async function send(named) {
    const [{ batch, folder }, refused] = [await post("uploads"), []];
    for (const [index, [name, file]] of named.entries()) {
      fill(status, `Copying ${index + 1} of ${number(named.length)}: ${name}`);
      if (file.size > limitBytes) refused.push(`${name} is larger than ${limit}: use its folder in place.`);
      else await put(`uploads/${batch}`, file, name).catch((error) => refused.push(error.message));
    }
    await then(await post("intake/folder", { folder }).finally(rest), refused);
  }

  async function ondrop({ dataTransfer }) {
    zone.classList.remove("over");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file").map((
      item,
    ) => [item.webkitGetAsEntry(), item.getAsFile()]);
    const named = await Promise.all(
      items.map(([entry, file]) => (entry ? filesOf(entry) : [[file.name, file]])),
    );
    if (named.flat().length) await busy(send(named.flat()));
  }

  async function useFolder() {
    const folder = await chooseFolder(
      "Use a folder in place",
      "Use this folder",
      (listing) => !listing.is_study,
    );
    if (folder) await then(await busy(post("intake/folder", { folder })), []);
  }

  const zone = h(
    "div",
    {
      class: "drop",
      ondrop,
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
    },
    h(
      "div",
      { class: "toolbar" },
      h("strong", {}, "Drop images or a folder here"),
      fileButton(
        "Choose files…",
        { multiple: true },
        (files) => busy(send(files.map((file) => [file.name, file]))),
      ),
      button("Use a folder in place…", useFolder),
    ),
    rest(),
  );
  return zone;
}
