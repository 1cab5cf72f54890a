// The token, from the server's link or from the user. It is no cookie, which a browser would also
// send to other users' servers on other ports.

import { $ } from "./dom.js";

const KEPT_AS = `token ${location.pathname}`;
/** @type {HTMLDialogElement} */
const dialog = $("#login");
/** @type {HTMLInputElement} */
const input = $("input", dialog);
/** @type {Promise<void> | null} */
let asking = null;

export const token = () => localStorage.getItem(KEPT_AS);

function takeFromAddress() {
  const given = location.hash.match(/^#token=([!-~]+)$/)?.[1];
  if (!given) return;
  localStorage.setItem(KEPT_AS, given);
  history.replaceState(history.state, "", location.pathname + location.search);
  dialog.close();
}

/**
 * Resolves when there is another token to try.
 * @param {string | null} refused
 */
export async function askForToken(refused) {
  if (refused !== token()) return;
  asking ??= new Promise((resolve) => {
    $("#wrong").hidden = !refused;
    input.value = "";
    dialog.onclose = () => {
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

$("form", dialog).onsubmit = () => {
  localStorage.setItem(KEPT_AS, input.value.trim().replace(/^http.*#token=/, ""));
};
addEventListener("hashchange", takeFromAddress);
takeFromAddress();
