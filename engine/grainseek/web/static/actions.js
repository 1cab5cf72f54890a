// The moves that several parts of the page offer.

import { $ } from "./dom.js";
import { nameOf } from "./places.js";
import { go, NO_VIEW, state } from "./state.js";

/** @import { Item, Spot } from "./types.js" */

export const MATCH = 0.5; // the score from which a hit is likely the same surface

/** Whether a hit is likely another surface. Only some methods' scores say. @param {Item} item */
export const isWeak = ({ score = 1 }) => Boolean(state.info?.weighs) && score < MATCH;

/** What a new sample does away with. Filters and options stay. */
export const NO_SAMPLE = {
  upload: null,
  key: null,
  region: null,
  like: [],
  unlike: [],
  blend: false,
  within: null,
};

/** @param {Item} item */
export function searchFrom(item) {
  const poses = item.file ? {} : { any_rotation: false, any_scale: false }; // they need pixels
  go({ ...NO_SAMPLE, ...NO_VIEW, ...poses, key: nameOf(item) });
  $("main").focus({ preventScroll: true }); // the list starts anew, at its top
}

/**
 * Give a mark, or take it back.
 * @param {"like" | "unlike"} kind @param {Spot} spot
 */
export function mark(kind, spot) {
  const name = nameOf(spot);
  const [like, unlike] = [state.like, state.unlike].map((all) => all.filter((n) => n !== name));
  const marks = { like, unlike };
  if (!state[kind].includes(name)) marks[kind].push(name);
  go(marks);
}

/**
 * Open the viewer, or show something else in it.
 * @param {Spot} spot
 */
export function look({ key, box }) {
  const open = Boolean(state.view || state.view_upload);
  go({ ...NO_VIEW, view: key, box: box ?? null, heat: state.heat }, open);
}

/**
 * Keep a double click from acting twice: by its second half, something else lies under it.
 * @param {HTMLElement} area
 */
export function clickOnce(area) {
  area.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
  area.addEventListener("click", ({ detail, clientX, clientY }) => {
    if (!detail) return; // by keyboard
    const soon = AbortSignal.timeout(400);
    /** @param {MouseEvent} next */
    const swallow = (next) => {
      if (Math.hypot(next.clientX - clientX, next.clientY - clientY) > 6) return;
      next.preventDefault();
      next.stopPropagation();
    };
    addEventListener("click", swallow, { capture: true, signal: soon });
  });
  area.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
}
