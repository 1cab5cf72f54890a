// Thumbnails load as they come into sight, and again when the index changes.

import { call, shownBy } from "./api.js";
import { watch } from "./state.js";

/** @import { Box, Spot } from "./types.js" */
/** @typedef {{ spot: Spot, side: number, onShown?: (shown: Box) => void, tag?: string | null }} Job */

const LANES = 4; // of a browser's six connections, so that a search never waits for one

/** @type {WeakMap<Element, Job>} */
const jobs = new WeakMap();
/** @type {HTMLImageElement[]} */
const waiting = [];
let loading = 0;

const sight = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      sight.unobserve(target);
      waiting.push(/** @type {HTMLImageElement} */ (target));
    }
    advance();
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
    const [tag, blob] = [response.headers.get("ETag"), await response.blob()];
    if (jobs.get(image) !== job || (tag && tag === job.tag)) return;
    job.tag = tag;
    job.onShown?.(shownBy(response));
    await show(image, blob);
  } catch {
    if (jobs.get(image) !== job) return;
    job.tag = null;
    image.removeAttribute("src");
    image.classList.add("missing");
  }
}

/** @param {HTMLImageElement} image @param {Blob} blob */
export async function show(image, blob) {
  const address = URL.createObjectURL(blob);
  image.src = address;
  image.classList.remove("missing");
  await image.decode().catch(() => {}); // another picture has taken its place
  URL.revokeObjectURL(address);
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

/** @param {HTMLImageElement} image */
export function blank(image) {
  jobs.delete(image);
  image.removeAttribute("src");
  image.classList.remove("missing");
}

watch(["stamp"], () => {
  for (const image of document.images) if (jobs.has(image)) sight.observe(image);
});
