// What this tab knows: the study, and the choices that outlast a reload.

export const session = {
  study: null,
  why: "",
  scheme: (job) => session.study.jobs.find((scheme) => scheme.job === job),
  image: (key) => session.study.images.find((image) => image.key === key),
};

const LAUNCH = location.pathname.split("/")[1];

function keep(name, usual, storage, slot = location.pathname + name) {
  Object.defineProperty(session, name, {
    get: () => JSON.parse(storage.getItem(slot)) ?? structuredClone(usual),
    set: (value) => storage.setItem(slot, JSON.stringify(value)),
  });
}

// The name holds in every tab of this launch.
export const NAME_SLOT = `${LAUNCH}/who`;
keep("who", "", localStorage, NAME_SLOT);
// So does blind mode, with the name of the person who is reading.
export const BLIND_SLOT = `${location.pathname}blind`;
keep("blind", false, localStorage, BLIND_SLOT);
keep("reader", "", localStorage, `${BLIND_SLOT} reader`);
keep("walk", null, sessionStorage);
keep("galleries", {}, sessionStorage); // by address: the marked cards, and how far it was scrolled
keep("contrasts", {}, sessionStorage); // by image and run
