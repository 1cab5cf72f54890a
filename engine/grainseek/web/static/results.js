// Asks for the hits, or with no sample for the collection, and puts them in the state.

import { json, turns } from "./api.js";
import { complain, settle } from "./messages.js";
import { nameOf } from "./places.js";
import { ASKED, chosen, hasSample, set, state, watch } from "./state.js";
import { uploaded } from "./uploads.js";

/** @import { Item, Results } from "./types.js" */
/** @typedef {Results & { question: string, next: string }} Listing */

const HITS = 30; // a page
const IMAGES = 60;
const MOST = 990; // items in one answer, and hits in all
const MOST_PAGES = 100;

const nextTurn = turns();
/** @type {Listing | null} */
let listing = null;

/**
 * The parameters and the body that ask the API for these parts of the state.
 * @param {Parameters<typeof chosen>[0]} names
 */
export async function asking(names) {
  const { upload, ...parameters } = chosen(names);
  return { parameters, body: await uploaded(upload ?? null) };
}

/**
 * @param {Listing} so @param {number} count @param {AbortSignal} signal
 * @returns {Promise<Listing>}
 */
async function moreHits(so, count, signal) {
  const { parameters, body } = await asking(ASKED);
  const k = state.refine ? HITS : count; // pages of a refined order fit only if they are alike
  const offset = Number(so.next);
  const { hits, notes } = await json("search", { ...parameters, k, offset }, { body, signal });
  const more = hits.length === k && offset + k < MOST;
  return { ...so, items: joined(so.items, hits), notes, more, next: String(offset + k) };
}

/** @type {typeof moreHits} */
async function moreImages(so, limit, signal) {
  const parameters = { ...chosen(["under", "where"]), start: so.next, limit };
  const { images, next, total, notes } = await json("images", parameters, { signal });
  const items = joined(so.items, images);
  return { ...so, items, notes, more: next !== null, next, total: so.total ?? total };
}

/** @param {Item[]} old @param {Item[]} added */
function joined(old, added) {
  const seen = new Set(old.map(nameOf));
  return [...old, ...added.filter((item) => !seen.has(nameOf(item)))];
}

async function load() {
  const [signal, hits] = [nextTurn(), hasSample()];
  const question = JSON.stringify([chosen(ASKED), state.stamp]);
  const wanted = (hits ? HITS : IMAGES) * Math.max(1, Math.min(Math.ceil(state.pages), MOST_PAGES));
  /** @type {Listing} */
  const none = { question, hits, items: [], notes: [], more: true, next: "0", total: null };
  let own = listing?.question === question ? listing : none;
  set({ busy: true });
  try {
    while (own.more && own.items.length < wanted) {
      const count = Math.min(wanted - own.items.length, hits ? MOST - Number(own.next) : MOST);
      own = await (hits ? moreHits : moreImages)(own, count, signal);
      signal.throwIfAborted();
    }
    listing = own;
    settle("results");
  } catch (error) {
    if (signal.aborted) return;
    complain(error, "results");
    const failure = /** @type {Error} */ (error).message;
    own = { ...own, more: own.items.length > 0, failure };
  }
  const more = own.more || own.items.length > wanted;
  set({ results: { ...own, items: own.items.slice(0, wanted), more }, busy: false });
}

watch([...ASKED, "pages", "stamp"], load);
