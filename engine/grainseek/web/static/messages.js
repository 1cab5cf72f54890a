// What went wrong, shown wherever the page is scrolled to, and above any dialog.

import { $ } from "./dom.js";

const toast = $("#problem");
let about = "";

/**
 * @param {unknown} error
 * @param {string} [topic] By which `settle` takes the message back.
 */
export function complain(error, topic = "") {
  if (error instanceof DOMException && error.name === "AbortError") return;
  about = topic;
  ($("dialog[open]") ?? document.body).append(toast);
  toast.hidden = false;
  $("p", toast).textContent = error instanceof Error ? error.message : String(error);
}

/** @param {string} topic */
export function settle(topic) {
  if (about === topic || !about) toast.hidden = true;
}

$("button", toast).onclick = () => settle(about);
