// The start page: make a study, open one, or try the demo.

import { get, post } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { session } from "./core/session.js";
import { tell, warn } from "./core/toast.js";
import { button } from "./parts/widgets.js";
import { chooseFolder, form } from "./parts/forms.js";

const main = document.querySelector("main");
const addressOf = (key, page = "") => `studies/${key}/#/${page}`;
const enter = (page) => ({ key }) => (location.href = addressOf(key, page));

async function openElsewhere() {
  const folder = await chooseFolder("Open a study", "Open this study", (listing) => listing.is_study);
  if (folder) await post("open", { folder }).then(enter());
}

async function quit() {
  await post("quit");
  fill(document.body, h("p", { class: "empty" }, "gonadia has stopped. You can close this tab."));
}

function studyCard({ key, name, folder, changed }) {
  return h(
    "a",
    { class: "card study", href: addressOf(key), title: folder },
    h("strong", {}, name),
    h("span", { class: "muted" }, `Last changed ${new Date(1000 * changed).toLocaleDateString("sv")}`),
  );
}

async function draw() {
  const { studies, folder, who, version } = await get("studies");
  const name = h("input", {
    required: true,
    maxlength: 80,
    placeholder: "Such as Cycling study 12",
    "aria-label": "Name of the new study",
  });
  const person = h("input", {
    class: "who",
    value: session.who || who,
    maxlength: 80,
    "aria-label": "Your name",
    onchange: () => post("name", { name: session.who = person.value.trim() }),
  });
  fill(
    document.querySelector("header"),
    h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "gonadia"),
    h("span", { class: "spacer" }),
    h("label", { class: "check", title: "Your changes are signed with it" }, "Your name", person),
    button("Quit", quit),
  );
  fill(
    main,
    h(
      "div",
      { class: "sheet narrow" },
      h("h1", {}, "Stage smears and testis slides"),
      h(
        "p",
        { class: "muted" },
        "A study holds your animals, images and results. Everything stays on this computer.",
      ),
      h(
        "section",
        { class: "box" },
        h("h2", {}, "New study"),
        form(
          () => post("studies", { name: name.value }).then(enter("animals")),
          name,
          h("button", { class: "primary" }, "Make the study"),
        ),
        h("p", { class: "muted" }, `It is made in ${folder}`),
      ),
      h(
        "section",
        { class: "box" },
        h(
          "div",
          { class: "toolbar" },
          h("h2", {}, "Your studies"),
          h("span", { class: "spacer" }),
          button("Open another…", openElsewhere),
          button("Try the demo", () => post("demo").then(enter("results"))),
        ),
        studies.length
          ? h("div", { class: "studies" }, studies.map(studyCard))
          : h("p", { class: "muted" }, "There is none yet."),
      ),
      h(
        "div",
        { class: "toolbar" },
        button("Put a launcher on the desktop", async () => tell(`Made ${(await post("launcher")).path}`)),
        h("span", { class: "spacer" }),
        h("span", { class: "muted" }, `Version ${version}`),
      ),
    ),
  );
}

addEventListener("unhandledrejection", (event) => (event.preventDefault(), warn(event.reason)));
draw().finally(() => (main.ariaBusy = "false"));
