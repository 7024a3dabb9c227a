// "changed": the study's calls changed. "status": so did the tables or what can be undone. "restart": load anew.
// "saving": the number of changes that are on their way.

const listeners = {};

export const events = {
  on: (name, listener) => (listeners[name] ??= []).push(listener),
  emit: (name, detail) => Promise.all((listeners[name] ?? []).map((listener) => listener(detail))),
};
