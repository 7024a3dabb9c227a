// The address after the #, which names a page and what it shows: #/slide/KEY?tubule=3

export function query(params) {
  return new URLSearchParams(Object.entries(params).filter(([, value]) => value != null)).toString();
}

export function place() {
  const [path, search] = location.hash.slice(2).split("?");
  const [name, key = ""] = path.split("/");
  return { name: name || "images", key, params: Object.fromEntries(new URLSearchParams(search)) };
}

export const link = (path, params = {}) => `#/${path}?${query(params)}`.replace(/\?$/, "");

export function linkTo({ image, kind, number }, params = {}) {
  if (kind === "smear") return link(`smear/${image}`, params);
  return link(`slide/${image}`, ["tubule", "cell"].includes(kind) ? { [kind]: number, ...params } : params);
}

function amended(changes) {
  const { name, key, params } = place();
  return link(key ? `${name}/${key}` : name, { ...params, ...changes });
}

// Show this page with other choices.
export const choose = (changes) => (location.hash = amended(changes));

// Note a choice that the page shows already, for a reload.
export const remember = (changes) => history.replaceState(null, "", amended(changes));
