// What this tab knows: the study, and the choices that outlast a reload.

export const session = {
  study: null,
  why: "",
  scheme: (job) => session.study.jobs.find((scheme) => scheme.job === job),
  image: (key) => session.study.images.find((image) => image.key === key),
};

for (const [name, usual] of Object.entries({ who: "", blind: false, walk: null })) {
  const slot = location.pathname + name;
  Object.defineProperty(session, name, {
    get: () => JSON.parse(sessionStorage.getItem(slot)) ?? usual,
    set: (value) => sessionStorage.setItem(slot, JSON.stringify(value)),
  });
}
