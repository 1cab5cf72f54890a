// Thumbnails load as they come into sight, and again when the index changes.

import { call, shownBy } from "./api.js";
import { watch } from "./state.js";

/** @import { Box, Spot } from "./types.js" */
/** @typedef {{ spot: Spot, side: number, onShown?: (shown: Box) => void, tag?: string | null }} Job */

const LANES = 5; // of a browser's six connections, so that a search never waits for one

/** @type {WeakMap<Element, Job>} */
const jobs = new WeakMap();
/** @type {HTMLImageElement[]} */
const waiting = [];
let loading = 0;

const sight = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      hurry([/** @type {HTMLImageElement} */ (target)]);
    }
  },
  { rootMargin: "50% 0px" },
);

function advance() {
  while (loading < LANES && waiting.length) {
    const image = /** @type {HTMLImageElement} */ (waiting.shift());
    const job = jobs.get(image);
    if (!job || !image.isConnected) continue;
    loading++;
    load(image, job).finally(() => {
      loading--;
      advance();
    });
  }
}

/** @param {HTMLImageElement} image @param {Job} job */
async function load(image, job) {
  try {
    const { key, box } = job.spot;
    const response = await call("thumbnail", { key, box, side: job.side });
    const [tag, jpeg] = [response.headers.get("ETag"), await response.bytes()];
    if (jobs.get(image) !== job || (tag && tag === job.tag)) return;
    job.tag = tag;
    job.onShown?.(shownBy(response));
    show(image, jpeg);
  } catch {
    if (jobs.get(image) !== job) return;
    job.tag = null;
    image.removeAttribute("src");
    image.classList.add("missing");
  }
}

/**
 * As a data address, which unlike a blob's needs no trip to the browser's main process.
 * @param {HTMLImageElement} image @param {Uint8Array} jpeg
 */
export function show(image, jpeg) {
  image.src = `data:image/jpeg;base64,${jpeg.toBase64()}`;
  image.classList.remove("missing");
}

/**
 * Draw an indexed file, or a part of it, into an <img>.
 * @param {HTMLImageElement} image @param {Spot} spot @param {number} side
 * @param {Job["onShown"]} [onShown] Told what the picture shows of the original.
 */
export function thumbnail(image, spot, side, onShown) {
  jobs.set(image, { spot, side, onShown });
  sight.unobserve(image);
  sight.observe(image);
  return image;
}

/**
 * Load pictures now. Those at the top of a list need not wait until it is laid out.
 * @param {HTMLImageElement[]} images
 */
export function hurry(images) {
  for (const image of images) sight.unobserve(image);
  waiting.push(...images);
  advance();
}

/** @param {HTMLImageElement} image */
export function blank(image) {
  jobs.delete(image);
  image.removeAttribute("src");
  image.classList.remove("missing");
}

watch(["stamp"], () => {
  for (const image of document.images) if (jobs.has(image)) sight.observe(image);
});
