// How to match: the switches, the weights, and the hits that were marked.

import { clickOnce, MATCH, mark } from "./actions.js";
import { $, make, redraw } from "./dom.js";
import { baseName, spotOf } from "./places.js";
import { go, state, watch } from "./state.js";
import { thumbnail } from "./thumbnails.js";

const SWITCHES = /** @type {const} */ (["any_rotation", "any_scale", "refine", "places", "blend"]);
const WEIGHTS = /** @type {const} */ (["color", "lightness"]);
const STOPS = [0, 0.25, 0.5, 1, 2, 4, 8]; // of a weight's slider

/** @param {string} name @returns {HTMLInputElement} */
const control = (name) => $(`[name=${name}]`);
/** @param {string} name */
const row = (name) => $(`label:has([name=${name}])`);

for (const name of SWITCHES) {
  control(name).onchange = () => go({ [name]: control(name).checked });
  watch([name], () => {
    control(name).checked = state[name];
  });
}

control("min_score").onchange = () => go({ min_score: control("min_score").checked ? MATCH : 0 });
watch(["min_score"], () => {
  control("min_score").checked = state.min_score > 0;
});

for (const name of WEIGHTS) {
  const slider = control(name);
  /** @param {number} weight */
  const label = (weight) => {
    const text = { 0: "ignored", 1: "normal" }[weight] ?? `${weight}×`;
    $("output", row(name)).textContent = slider.ariaValueText = text;
  };
  slider.max = String(STOPS.length - 1);
  slider.oninput = () => label(STOPS[slider.valueAsNumber]);
  slider.onchange = () => go({ [name]: STOPS[slider.valueAsNumber] });
  watch([name], () => {
    slider.valueAsNumber = STOPS.findLastIndex((stop) => stop <= state[name]);
    label(state[name]);
  });
}

for (const kind of /** @type {const} */ (["like", "unlike"])) {
  /** @param {string} name */
  const chip = (name) => {
    const spot = spotOf(name);
    const title = `Unmark ${baseName(spot.key)}`;
    const image = thumbnail(make("img", { alt: "" }), spot, 320);
    return make("button", { title, ariaLabel: title, onclick: () => mark(kind, spot) }, image);
  };
  watch([kind], () => {
    redraw($(`#${kind} .marks`), state[kind].map(chip));
    $(`#${kind}`).hidden = !state[kind].length;
  });
  clickOnce($(`#${kind} .marks`));
}

watch(["info"], () => {
  const { weighs, method, tile } = state.info ?? {};
  row("color").hidden = !weighs || method === "gray";
  row("lightness").hidden = row("min_score").hidden = !weighs;
  row("places").hidden = !tile;
});
