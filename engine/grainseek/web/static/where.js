// The line in which conditions on metadata are typed.

import { isComplete, split } from "./conditions.js";
import { $ } from "./dom.js";
import { go, state, watch } from "./state.js";

const TYPING = 500; // milliseconds of quiet, after which a complete condition applies

/** @type {HTMLInputElement} */
const line = $("#where");
let timer = 0;
let typing = false;

function apply() {
  clearTimeout(timer);
  typing = false;
  go({ where: split(line.value) });
}

line.onchange = apply;
line.oninput = () => {
  clearTimeout(timer);
  typing = true;
  if (split(line.value).every(isComplete)) timer = setTimeout(apply, line.value ? TYPING : 0);
};
line.onblur = () => typing && apply();

watch(["where"], () => {
  if (typing || String(split(line.value)) === String(state.where)) return;
  line.value = state.where.join("; ");
});
