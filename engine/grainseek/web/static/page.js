// Starts the page, and follows the index as it changes. Each module below draws one part of it.

import { json, pause } from "./api.js";
import { $, counted } from "./dom.js";
import { complain, settle } from "./messages.js";
import { set, state, watch } from "./state.js";
import "./results.js";
import "./grid.js";
import "./sample.js";
import "./options.js";
import "./where.js";
import "./save.js";

/** @import { Info } from "./types.js" */

const CHECK_EVERY = 2000; // milliseconds
const HEAD_START = 200;

/** @param {Info} info */
function introduce({ images, signatures, tile, method }) {
  const facts = [counted(images, "image"), tile && counted(signatures, "tile"), `${method} method`];
  $("#about").textContent = facts.filter(Boolean).join(" · ");
}

async function follow() {
  for (let lost = false; ; await pause(CHECK_EVERY)) {
    if (document.hidden && state.info) continue;
    try {
      /** @type {Info} */
      const info = await json("info");
      if (lost) settle("server");
      lost = false;
      introduce(info);
      // A search is not given up for a newer index: beside a busy writer, none would ever end.
      if (!state.info || (info.stamp !== state.stamp && !state.busy)) {
        set({ info, stamp: info.stamp });
      }
    } catch (error) {
      if (!lost) complain(error, "server");
      lost = true;
    }
  }
}

if (matchMedia("(max-width: 760px)").matches) {
  for (const panel of document.querySelectorAll("aside > details")) panel.removeAttribute("open");
}
$("#skip").onclick = () => ($(".card .picture") ?? $("main")).focus();
follow();

// The rest of the page would only hold up the first pictures.
if (!state.view && !state.view_upload) {
  const listed = new Promise((done) => watch(["results"], () => state.results && done(null)));
  await Promise.race([listed, pause(HEAD_START)]);
  await pause(HEAD_START);
}
await Promise.all([import("./viewer.js"), import("./fields.js"), import("./folders.js")]);
