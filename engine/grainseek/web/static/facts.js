// The viewer's side: the sample, what is known of the image, and the other hits.

import { look, mark, searchFrom } from "./actions.js";
import { json, turns } from "./api.js";
import { poseOf, titleOf } from "./card.js";
import { $, make, redraw, span, valueText } from "./dom.js";
import { complain } from "./messages.js";
import { baseName, boxText, nameOf, overlap } from "./places.js";
import { cutout, sampleBox, sampleKey } from "./sample.js";
import { go, hasSample, state, watch } from "./state.js";
import { thumbnail } from "./thumbnails.js";

/** @import { Item } from "./types.js" */

const nextTurn = turns();
/** @type {(Item & { tile: number | null }) | null} */
let viewed = null;
/** @type {Map<string, HTMLElement>} */
let buttons = new Map();

export const tileOfViewed = () => viewed?.tile ?? null;

const items = () => state.results?.items ?? [];
const position = () =>
  items().findIndex(
    ({ key, box }) => key === state.view && String(box ?? null) === String(state.box),
  );

async function load() {
  const signal = nextTurn();
  viewed = null;
  draw();
  if (!state.view) return;
  try {
    viewed = await json("image", { key: state.view }, { signal });
    draw();
  } catch (error) {
    complain(error, "viewer");
  }
}

/** @param {HTMLElement} list @param {[string, unknown][]} pairs */
function tabulate(list, pairs) {
  const cells = pairs.map(([name, value]) => [
    make("dt", {}, name),
    make("dd", {}, valueText(value)),
  ]);
  list.replaceChildren(...cells.flat());
}

/** @param {Item} hit @returns {[string, unknown][]} */
function numbersOf(hit) {
  const { score = 0, distance = 0, box, part } = hit;
  const all = {
    Score: score.toFixed(2),
    Distance: String(Number(distance.toPrecision(3))),
    Place: box && boxText(box),
    Sample: poseOf(hit),
    "Part used": part && boxText(part),
  };
  return Object.entries(all).filter(([, text]) => text);
}

function draw() {
  const at = position();
  const listed = at < 0 ? null : items()[at];
  const image = viewed ?? listed;
  $("#viewed").textContent = image ? titleOf(image) : baseName(state.view ?? "Your sample");
  $("#position").textContent = listed ? `${at + 1} of ${items().length}` : "";
  $("#about-image").hidden = !state.view;
  $("#path").textContent = state.view;
  tabulate($("#numbers"), listed?.rank ? numbersOf(listed) : []);
  tabulate($("#meta"), Object.entries(image?.meta ?? {}));
  for (const [id, step] of Object.entries({ previous: -1, next: 1 })) {
    const other = items()[at + step];
    Object.assign($(`#${id}`), {
      ariaDisabled: String(!other),
      onclick: () => other && look(other),
    });
  }
  $("#search-from").onclick = () => image && searchFrom({ ...image, box: state.box });
  for (const kind of /** @type {const} */ (["like", "unlike"])) {
    const [button, spot] = [$(`#viewer .${kind}`), { key: state.view ?? "", box: state.box }];
    button.hidden = !hasSample();
    button.ariaPressed = String(state[kind].includes(nameOf(spot)));
    button.onclick = () => mark(kind, spot);
  }
}

/** Whether a hit is only the marked spot itself. @param {Item} hit */
function isSpot({ key, box }) {
  const spot = sampleBox();
  return Boolean(key === sampleKey() && spot && box && overlap(spot, box));
}

/** @param {Item} hit */
function newButton(hit) {
  const image = make("img", { alt: "", className: hit.file ? "" : "missing" });
  return make("button", {}, hit.file ? thumbnail(image, hit, 320) : image, span("rank"));
}

function drawOthers() {
  const shown = Boolean(state.view && state.results?.hits);
  const hits = shown ? items().filter((hit) => !isSpot(hit)) : [];
  const old = buttons;
  buttons = new Map();
  for (const hit of hits) {
    const button = old.get(nameOf(hit)) ?? newButton(hit);
    button.title = `${hit.rank}. ${titleOf(hit)}, score ${hit.score?.toFixed(2)}`;
    button.ariaLabel = button.title;
    button.ariaCurrent = String(hit === items()[position()]);
    button.onclick = () => look(hit);
    $(".rank", button).textContent = String(hit.rank);
    buttons.set(nameOf(hit), button);
  }
  redraw($("#others .marks"), [...buttons.values()]);
  $("#others").hidden = !shown;
  $("#others h3").textContent = state.places ? "Places like it" : "Hits";
  $("#scope").hidden = !state.info?.tile;
  $("#here").ariaPressed = String(Boolean(state.within) && state.within === state.view);
  $("#everywhere").ariaPressed = String(!state.within);
}

$("#here").onclick = () => go({ places: true, within: state.view });
$("#everywhere").onclick = () => go({ places: true, within: null });
$("#copy").onclick = async () => {
  getSelection()?.selectAllChildren($("#path"));
  // Only a page on loopback or HTTPS has a clipboard.
  await (navigator.clipboard?.writeText(state.view ?? "") ?? document.execCommand("copy"));
  $("#copy").textContent = "Copied";
  setTimeout(() => $("#copy").replaceChildren("Copy path"), 1500);
};
const beside = () => hasSample() && Boolean(state.view || state.view_upload);
const drawSample = cutout($("#beside img"), beside);
watch(["view", "view_upload", "upload", "key", "region"], () => {
  $("#beside").hidden = !beside();
  drawSample();
});
watch(["view", "stamp"], load);
watch(["view_upload", "box", "results", "like", "unlike"], draw);
watch(["view", "box", "results", "within"], drawOthers);
