// The index's folders, one level at a time. Choosing one filters by it, and opens it.

import { clickOnce } from "./actions.js";
import { json, turns } from "./api.js";
import { $, make, redraw, span } from "./dom.js";
import { complain } from "./messages.js";
import { baseName } from "./places.js";
import { go, state, watch } from "./state.js";

/** @typedef {{ path: string | null, folders: { path: string, images: number }[] }} Level */

const list = $("#folders .values");
const nextTurn = turns();

/** @param {string} text @param {string | null} path @param {number} [images] */
function button(text, path, images) {
  const count = images !== undefined && span("count", images.toLocaleString("en"));
  const made = make("button", { className: "value", title: path ?? "" }, span("text", text), count);
  made.onclick = () => go({ under: path ? [path] : [] });
  made.ariaPressed = String(path !== null && state.under.includes(path));
  return made;
}

/** @param {string} path */
const parentOf = (path) => path.replace(/\/[^/]*\/?$/, "") || "/";

async function load() {
  const [signal, [under]] = [nextTurn(), state.under];
  /** @param {string} [path] @returns {Promise<Level>} */
  const level = (path) => json("folders", { under: path }, { signal });
  try {
    const top = await level();
    let shown = under ? await level(under) : top;
    if (under && !shown.folders.length) shown = await level(parentOf(under)); // among its siblings
    const buttons = shown.folders.map(({ path, images }) => button(baseName(path), path, images));
    if (shown.path && top.path && shown.path.length > top.path.length) {
      const above = parentOf(shown.path);
      const up = above === top.path ? button("‹ All", null) : button(`‹ ${baseName(above)}`, above);
      buttons.unshift(up, button(`${baseName(shown.path)}/`, shown.path));
    }
    for (const pressed of buttons.filter((one) => one.ariaPressed === "true")) {
      pressed.onclick = () => go({ under: [] });
    }
    redraw(list, buttons);
    $("#folders").hidden = !buttons.length;
  } catch (error) {
    complain(error);
  }
}

watch(["stamp", "under"], load);
clickOnce(list);
