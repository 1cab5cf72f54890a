// The viewer's picture: which image it shows, its tools, and the boxes drawn over it.

import { isWeak, NO_SAMPLE } from "./actions.js";
import { call } from "./api.js";
import { $, make } from "./dom.js";
import { tileOfViewed } from "./facts.js";
import { listen } from "./gestures.js";
import { offerHeat } from "./heat.js";
import { settle } from "./messages.js";
import { outline } from "./places.js";
import { sampleBox, sampleKey } from "./sample.js";
import { Stage } from "./stage.js";
import { go, NO_VIEW, state, watch } from "./state.js";
import { uploaded } from "./uploads.js";

/** @import { Box } from "./types.js" */
/** @typedef {[HTMLElement, Box]} Outline */

const CONTEXT = 1.5; // times its size that is shown on each side of a hit's tile
const NUMBERED = 10; // hits whose boxes show their rank even if they are no match
const SETTLING = 250; // milliseconds after a move, when the address takes it up

/** @type {HTMLDialogElement} */
const dialog = $("#viewer");
const stage = new Stage($("#stage"));
/** What the address says is in sight, if it says so because the user moved there. */
let [recorded, timer] = [/** @type {Box | null} */ (null), 0];
/** @type {Outline[]} */
let outlines = [];

const isOpen = () => Boolean(state.view || (state.view_upload && state.upload));

function moved() {
  clearTimeout(timer);
  timer = setTimeout(() => {
    recorded = /** @type {Box} */ (stage.sight.map(Math.round));
    go({ at: recorded }, true);
  }, SETTLING);
}

/** @param {Box} region */
function marked(region) {
  const at = /** @type {Box} */ (stage.sight.map(Math.round));
  recorded = at;
  if (!state.view) return go({ region, at });
  const sample = { ...NO_SAMPLE, key: state.view, region, box: null, at };
  if (!state.info?.tile) return go({ ...sample, heat: true });
  const everywhere = state.places && !state.within;
  go({ ...sample, places: true, within: everywhere ? null : state.view });
}

const setMarking = listen(stage, { tile: tileOfViewed, marked, moved });

function aim() {
  const { at, box } = state;
  if (!stage.bounds || (at && at === recorded)) return;
  clearTimeout(timer);
  if (at?.[2] && at[3]) return stage.frame(at);
  if (!box) return stage.frame(stage.bounds);
  const [x, y, width, height] = box;
  const margin = CONTEXT * Math.max(width, height);
  stage.frame([x - margin, y - margin, width + 2 * margin, height + 2 * margin]);
}

async function open() {
  const { view: key, upload } = state;
  clearTimeout(timer);
  setMarking(false);
  settle("viewer");
  if (isOpen() && !dialog.open) dialog.showModal();
  if (!isOpen()) dialog.close();
  /** @type {Parameters<Stage["open"]>[0]} */
  const fetch = async (part, signal) =>
    call("view", { key, ...part }, { body: key ? null : await uploaded(upload), signal });
  recorded = null;
  if (await stage.open(isOpen() ? fetch : null)) aim();
}

/** The hits in this image, the one that was opened, and the sample if it lies here. */
function listOutlines() {
  /** By box, so that a later kind takes an earlier one's place. @type {Map<string, Outline>} */
  const found = new Map();
  /** @param {Box | null | undefined} box @param {string} kind @param {string} label */
  const add = (box, kind, label) => {
    const element = make("i", { className: `box ${kind}` }, label && make("b", {}, label));
    if (box) found.set(String(box), [element, box]);
  };
  const hits = state.results?.items.filter(({ key }) => key === state.view) ?? [];
  for (const hit of hits) {
    const numbered = !isWeak(hit) || Number(hit.rank) <= NUMBERED;
    add(hit.box, isWeak(hit) ? "other weak" : "other", numbered ? String(hit.rank) : "");
  }
  const opened = hits.find(({ box }) => String(box) === String(state.box));
  add(state.box, "current", String(opened?.rank ?? ""));
  if (state.view === sampleKey()) add(sampleBox(), "spot", "sample");
  outlines = [...found.values()];
  $("#outlines").replaceChildren(...outlines.map(([element]) => element));
  drawOutlines();
}

function drawOutlines() {
  const sight = stage.bounds && stage.sight;
  for (const [element, box] of outlines) outline(element, box, sight);
  const percent = Number((100 * stage.zoom).toPrecision(stage.zoom < 1 ? 2 : 3));
  $("#zoom").textContent = sight ? `${percent}%` : "";
  $("#size").textContent = stage.bounds ? `${stage.bounds[2]} × ${stage.bounds[3]} pixels` : "";
}

/** @type {Record<string, () => unknown>} */
const MOVES = {
  in: () => stage.zoomBy(2),
  out: () => stage.zoomBy(0.5),
  zoom: () => stage.zoomBy(1 / stage.zoom),
  fit: () => stage.bounds && stage.frame(stage.bounds),
};
for (const [id, move] of Object.entries(MOVES)) {
  $(`#${id}`).onclick = () => {
    move();
    moved();
  };
}
$("#mark").onclick = () => setMarking();
$("#close").onclick = () => go(NO_VIEW);
dialog.onclose = () => dialog.open || go(NO_VIEW);
dialog.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" && setMarking(false)) return event.preventDefault();
  for (const button of dialog.querySelectorAll("button")) {
    const keys = button.getAttribute("aria-keyshortcuts")?.toLowerCase().split(" ");
    if (keys?.includes(event.key.toLowerCase()) && !button.hidden) button.click();
  }
};

stage.addEventListener("moved", drawOutlines);
watch(["view", "view_upload"], open);
watch(["stamp"], () => stage.renew());
watch(["at", "box"], aim);
watch(["view", "view_upload", "box", "key", "region", "results"], listOutlines);
offerHeat(stage);
