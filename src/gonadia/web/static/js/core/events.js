// "changed": the study's calls changed. "status": so did the tables or what can be undone. "restart": load anew.
// "saving": the number of corrections that are on their way. "working": that of other changes.
// "selecting": a function that brings another object into view. No key acts until it has finished.

const listeners = {};

export const events = {
  on: (name, listener) => (listeners[name] ??= []).push(listener),
  emit: (name, detail) => Promise.all((listeners[name] ?? []).map((listener) => listener(detail))),
};
