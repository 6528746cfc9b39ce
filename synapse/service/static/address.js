// The address holds all that the page shows: run, trial, filters and what-if. So a reload, Back
// and a bookmark all work. It is kept after the #, which a browser sends to no server.

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function hashOf(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(given)}`;
}

let listener;

export function follow(update) {
  listener = update;
  addEventListener("popstate", update);
}

// A place that Back returns from.
export function visit(fields) {
  if (hashOf(fields) !== location.hash) history.pushState(null, "", hashOf(fields));
  return listener();
}

// A change within this place. Undefined removes a field.
export function amend(changes) {
  history.replaceState(null, "", hashOf({ ...address(), ...changes }));
  return listener();
}

// Filters and settings go along to the next trial. Words typed over this one do not.
export function visitTrial(trial) {
  const { own, keywords, label, from, to, ...kept } = address();
  return visit({ ...kept, trial });
}
