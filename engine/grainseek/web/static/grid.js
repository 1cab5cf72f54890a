// The list of results, with its heading and what is said about it.

import { clickOnce, isWeak, MATCH } from "./actions.js";
import { describe, newCard } from "./card.js";
import { $, counted, make, redraw } from "./dom.js";
import { baseName, nameOf } from "./places.js";
import { go, RESTARTING, set, state, watch } from "./state.js";
import { hurry } from "./thumbnails.js";

/** @import { Results } from "./types.js" */

const AT_ONCE = 16; // pictures

const grid = $("#grid");
/** @type {Map<string, HTMLElement>} */
let cards = new Map();

const isFiltered = () => Boolean(state.where.length || state.under.length || state.within);

/** @param {Results} results */
function statusOf({ hits, items, total, more }) {
  if (hits)
    return `${more ? "The best " : ""}${counted(items.length, state.places ? "place" : "hit")}`;
  const count = counted(total ?? items.length, "image");
  return isFiltered() ? `${count} of ${state.info?.images.toLocaleString("en")}` : count;
}

/** @param {Results} results */
function whyEmpty({ hits, failure }) {
  if (failure) return failure;
  if (!state.info?.images) return "This index is empty.";
  const among = isFiltered() ? " among the images that pass the filters" : "";
  if (hits && state.min_score) return `Nothing like it here${among}.`;
  return isFiltered() ? "No image passes the filters." : "The marks leave nothing to show.";
}

/** @param {Results} results */
function notesOn({ items, notes }) {
  const caution = `Nothing like it here. These are only the nearest: each scores under ${MATCH}.`;
  return items.length && items.every(isWeak) ? [...notes, caution] : notes;
}

function draw() {
  const { results } = state;
  if (!results) return;
  const old = cards;
  cards = new Map();
  for (const item of results.items) {
    const name = `${item.file} ${nameOf(item)}`;
    const card = old.get(name) ?? newCard(item);
    describe(card, item);
    cards.set(name, card);
  }
  const [focused, count] = [document.activeElement, grid.children.length];
  redraw(grid, [...cards.values()]);
  hurry([...grid.querySelectorAll("img")].slice(0, AT_ONCE).filter((image) => !image.src));
  $("#title").textContent = results.hits ? "Similar surfaces" : "Collection";
  $("#status").textContent = results.failure ? "" : statusOf(results);
  $("#notes").replaceChildren(...notesOn(results).map((note) => make("p", {}, note)));
  $("#empty").textContent = results.items.length ? "" : whyEmpty(results);
  $("#save").hidden = !results.hits || !results.items.length;
  $("#more").hidden = !results.more;
  if (focused === $("#more") && grid.children[count]) {
    $(".picture", grid.children[count]).focus({ preventScroll: true });
  }
}

/** The filters in force, each a button that lifts it. */
function drawFilters() {
  /** @param {string} text @param {Parameters<typeof go>[0]} lifted */
  const chip = (text, lifted) =>
    make(
      "button",
      { className: "chip", title: "Remove this filter", onclick: () => go(lifted) },
      text,
    );
  /** @param {string[]} all @param {string} one */
  const without = (all, one) => all.filter((other) => other !== one);
  const { where, under, within } = state;
  redraw($("#active"), [
    ...where.map((one) => chip(one, { where: without(where, one) })),
    ...under.map((one) => chip(`in ${baseName(one)}/`, { under: without(under, one) })),
    ...(within ? [chip(`within ${baseName(within)}`, { within: null })] : []),
  ]);
}

/** @param {KeyboardEvent} event */
function moveByArrows(event) {
  const all = [...cards.values()];
  const at = all.findIndex((card) => card.contains(document.activeElement));
  const across = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step || event.altKey || event.metaKey || !all[at + step]) return;
  event.preventDefault();
  $(".picture", all[at + step]).focus();
}

watch(["results"], draw);
watch(["where", "under", "within"], drawFilters);
watch(["busy"], () => {
  $("main").ariaBusy = String(state.busy);
});
watch(["upload", "key"], () => scrollTo(0, 0));
watch(RESTARTING, () =>
  scrollTo(0, Math.min(scrollY, $("main").offsetTop - $("header").offsetHeight)),
);
watch(["results", "scroll"], () => {
  if (state.busy || state.scroll === null) return;
  scrollTo(0, state.scroll);
  set({ scroll: null });
});

$("#more").onclick = () => state.busy || go({ pages: state.pages + 1 }, true);
grid.onkeydown = moveByArrows;
clickOnce(grid);
clickOnce($("#active"));
