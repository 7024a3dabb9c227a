// "changed": the study's calls changed. "status": so did the tables or what can be undone. "restart": load anew.
// "saving": the number of corrections that are on their way. "working": that of other changes.

const listeners = {};

export const events = {
  on: (name, listener) => (listeners[name] ??= []).push(listener),
  emit: (name, detail) => Promise.all((listeners[name] ?? []).map((listener) => listener(detail))),
};
