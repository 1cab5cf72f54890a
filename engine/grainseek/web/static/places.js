// Boxes in an original's pixels, and the names of images and tiles.

/** @import { Box, Spot } from "./types.js" */

const LEAST_SIDE = 32; // of a part that can be described

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/** @param {string} key */
export const baseName = (key) => key.split("/").findLast(Boolean) ?? key;

/** @param {Spot} spot */
export const nameOf = ({ key, box }) => (box ? `${key}#xywh=${box}` : key);

/**
 * @param {string} name
 * @returns {Spot}
 */
export function spotOf(name) {
  const [, key = name, box] = name.match(/^(.+)#xywh=(\d+,\d+,\d+,\d+)$/s) ?? [];
  return { key, box: boxOf(box) };
}

/** @param {string | null | undefined} text */
export function boxOf(text) {
  if (!text || !/^-?\d+,-?\d+,\d+,\d+$/.test(text)) return null;
  return /** @type {Box} */ (text.split(",").map(Number));
}

/** @param {Box} box */
export const boxText = ([x, y, width, height]) => `${width} × ${height} at ${x}, ${y}`;

/**
 * @param {Box} a @param {Box} b
 * @returns {Box | null}
 */
export function overlap(a, b) {
  const [x, y] = [0, 1].map((i) => Math.max(a[i], b[i]));
  const [right, bottom] = [0, 1].map((i) => Math.min(a[i] + a[i + 2], b[i] + b[i + 2]));
  return right > x && bottom > y ? [x, y, right - x, bottom - y] : null;
}

/**
 * The box between two points, in whole pixels, inside `bounds`, and large enough to describe.
 * @param {number[]} a @param {number[]} b @param {Box} bounds
 * @returns {Box}
 */
export function boxBetween(a, b, bounds) {
  const [[x, width], [y, height]] = [0, 1].map((i) => {
    const [first, last] = [bounds[i], bounds[i] + bounds[i + 2]];
    const ends = [a[i], b[i]].map((end) => clamp(Math.round(end), first, last));
    const side = clamp(Math.abs(ends[0] - ends[1]), Math.min(LEAST_SIDE, last - first), Infinity);
    return [Math.min(...ends, last - side), side];
  });
  return [x, y, width, height];
}

/**
 * Lay an element over a box, in a parent that shows `shown`.
 * @param {HTMLElement} element @param {Box | null | undefined} box @param {Box | null} shown
 */
export function outline(element, box, shown) {
  element.hidden = !box || !shown;
  if (!box || !shown) return;
  const shares = box.map((length, i) => (length - (i < 2 ? shown[i] : 0)) / shown[2 + (i % 2)]);
  ["left", "top", "width", "height"].forEach((side, i) => {
    element.style.setProperty(side, `${100 * shares[i]}%`);
  });
}

/**
 * Give a frame the shape of what it shows. A long strip is squeezed, so that it can be seen.
 * @param {HTMLElement} frame @param {Box} shown
 */
export function shape(frame, shown) {
  frame.style.setProperty("--ratio", String(clamp(shown[2] / shown[3], 1 / 6, 6)));
}
