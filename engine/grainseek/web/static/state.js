// The one state object. Its `Place` is the page's address; the rest is what the server answered.
// Modules `watch` the parts that they draw, and change them only through `go` and `set`.

import { fromQuery, toQuery } from "./address.js";
import { boxOf } from "./places.js";

/** @import { Box, Info, Results } from "./types.js" */

/** The sample, and how it is compared. The names are the API's, but for `upload`. */
const COMPARISON = {
  /** The id of a file that this browser keeps. */
  upload: /** @type {string | null} */ (null),
  key: /** @type {string | null} */ (null),
  region: /** @type {Box | null} */ (null),
  like: /** @type {string[]} */ ([]),
  unlike: /** @type {string[]} */ ([]),
  blend: false,
  any_rotation: false,
  any_scale: false,
  color: 1,
  lightness: 1,
};

/** All that decides the hits. */
const QUESTION = {
  ...COMPARISON,
  under: /** @type {string[]} */ ([]),
  where: /** @type {string[]} */ ([]),
  within: /** @type {string | null} */ (null),
  places: false,
  refine: false,
  min_score: 0,
};

/** What the viewer shows. */
export const NO_VIEW = {
  view: /** @type {string | null} */ (null),
  /** The uploaded sample, which has no key. */
  view_upload: false,
  /** The hit's tile. */
  box: /** @type {Box | null} */ (null),
  /** What is in sight, once the user has panned or zoomed. */
  at: /** @type {Box | null} */ (null),
  heat: false,
};

const HOME = { ...QUESTION, pages: 1, ...NO_VIEW };
const BOXES = ["region", "box", "at"];

/** @typedef {typeof HOME} Place */
/** @typedef {typeof state} State */

export const state = {
  ...placeAt(location.search),
  info: /** @type {Info | null} */ (null),
  stamp: "",
  results: /** @type {Results | null} */ (null),
  busy: true,
  /** Where to scroll once the results are drawn. */
  scroll: /** @type {number | null} */ (history.state?.scroll ?? null),
};

/** @template {object} T @param {T} object */
const namesOf = (object) => /** @type {(keyof T)[]} */ (Object.keys(object));

export const COMPARED = namesOf(COMPARISON);
export const ASKED = namesOf(QUESTION);
/** Marks steer a list; any other change starts a new one. */
export const RESTARTING = ASKED.filter((name) => name !== "like" && name !== "unlike");

/** @param {unknown} a @param {unknown} b */
const same = (a, b) => a === b || (Array.isArray(a) && JSON.stringify(a) === JSON.stringify(b));

/**
 * Those of the named parts that differ from their defaults.
 * @param {(keyof Place)[]} names
 * @returns {Partial<Place>}
 */
export function chosen(names) {
  const changed = names.filter((name) => !same(state[name], HOME[name]));
  return Object.fromEntries(changed.map((name) => [name, state[name]]));
}

export const hasSample = () => Boolean(state.upload || state.key);

/**
 * @param {string} query
 * @returns {Place}
 */
function placeAt(query) {
  const given = fromQuery(query);
  const read = Object.entries(HOME).map(([name, usual]) => {
    const values = given.get(name);
    if (!values) return [name, usual];
    if (BOXES.includes(name)) return [name, boxOf(values[0])];
    if (Array.isArray(usual)) return [name, values];
    if (typeof usual === "boolean") return [name, values[0] === "true"];
    if (typeof usual === "number") return [name, +values[0] >= 0 ? +values[0] : usual];
    return [name, values[0] || null];
  });
  return Object.fromEntries(read);
}

/** @type {[(keyof State)[], () => unknown][]} */
const watchers = [];

/**
 * Call `react` whenever one of the named parts changes, and first when the index is known.
 * @param {(keyof State)[]} names @param {() => unknown} react
 */
export function watch(names, react) {
  watchers.push([names, react]);
  if (state.info) react();
}

/** @param {Partial<State>} changes */
export function set(changes) {
  const first = !state.info;
  const changed = namesOf(changes).filter((name) => !same(state[name], changes[name]));
  Object.assign(state, changes);
  if (!state.info) return;
  for (const [names, react] of watchers) {
    if (first || names.some((name) => changed.includes(name))) react();
  }
}

/**
 * Move to another place. With `replace`, Back passes over the one that is left.
 * @param {Partial<Place>} changes
 */
export function go(changes, replace = false) {
  const restarts = RESTARTING.some((name) => name in changes && !same(state[name], changes[name]));
  const before = toQuery(chosen(namesOf(HOME)));
  keepScroll();
  set(restarts ? { pages: 1, ...changes } : changes);
  const after = toQuery(chosen(namesOf(HOME)));
  if (after === before) return;
  history[replace ? "replaceState" : "pushState"]({ scroll: scrollY }, "", after || "./");
}

function keepScroll() {
  if (state.scroll === null) history.replaceState({ scroll: scrollY }, "");
}

history.scrollRestoration = "manual"; // the browser would scroll before the results are there
addEventListener("scrollend", keepScroll);
addEventListener("popstate", (event) => {
  set({ ...placeAt(location.search), scroll: event.state?.scroll ?? null });
});
