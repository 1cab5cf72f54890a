// The sample: choosing a file, dragging a box over it, and the part that the search used.

import { look, NO_SAMPLE } from "./actions.js";
import { call, shownBy, turns } from "./api.js";
import { $ } from "./dom.js";
import { complain } from "./messages.js";
import { baseName, boxBetween, boxText, outline, shape, spotOf } from "./places.js";
import { go, hasSample, NO_VIEW, state, watch } from "./state.js";
import { blank, show, thumbnail } from "./thumbnails.js";
import { keep, uploaded } from "./uploads.js";

/** @import { Box } from "./types.js" */

const frame = $("#frame");
/** @type {HTMLImageElement} */
const preview = $("img", frame);
/** @type {HTMLInputElement} */
const picker = $("#file");
const nextPreview = turns();
/** What the preview shows of the original. @type {Box | null} */
let shown = null;

/** The part of the sample that the user chose. */
export const sampleBox = () => state.region ?? spotOf(state.key ?? "").box ?? null;
export const sampleKey = () => state.key && spotOf(state.key).key;

/** The part that the best hit matched, if the search chose one by itself. */
const usedPart = () => (!state.busy && !sampleBox() && state.results?.items[0]?.part) || null;

/**
 * Keep an <img> showing just the chosen part of the sample, while `wanted`.
 * @param {HTMLImageElement} image @param {() => unknown} wanted
 */
export function cutout(image, wanted) {
  const nextTurn = turns();
  let drawn = "";
  return async () => {
    const [key, box] = [sampleKey(), sampleBox()];
    const asked = wanted() ? JSON.stringify([state.upload, key, box]) : "";
    if (asked === drawn) return;
    drawn = asked;
    const signal = nextTurn();
    blank(image);
    if (!asked) return;
    if (key) return thumbnail(image, { key, box }, 480);
    try {
      const body = await uploaded(state.upload);
      show(image, await (await call("view", { box, side: 480 }, { body, signal })).bytes());
    } catch {
      // The search reports what is wrong with the sample.
    }
  };
}

async function drawPreview() {
  const [signal, key] = [nextPreview(), sampleKey()];
  $("#sample").hidden = $("#clear").hidden = !hasSample();
  $("#drop").hidden = hasSample();
  blank(preview);
  showing(null);
  entitle(key ? baseName(key) : "");
  if (key) thumbnail(preview, { key }, 640, showing);
  else if (state.upload) {
    try {
      const body = await uploaded(state.upload);
      signal.throwIfAborted();
      entitle(body?.name ?? "");
      const response = await call("preview", {}, { body, signal });
      show(preview, await response.bytes());
      showing(shownBy(response));
    } catch {
      if (!signal.aborted) preview.classList.add("missing");
    }
  }
}

/** @param {string} name */
function entitle(name) {
  $("#name").textContent = name;
  document.title = name ? `${name} · Grainseek` : "Grainseek";
}

/** @param {Box | null} box */
function showing(box) {
  shown = box;
  if (box) shape(frame, box);
  drawBoxes();
}

function drawBoxes() {
  const [box, part] = [sampleBox(), usedPart()];
  const whole = String(box) === String(shown);
  outline($(".box.chosen", frame), whole ? null : box, shown);
  outline($(".box.used", frame), part, shown);
  let hint = shown ? "Drag a box to search from a part." : "";
  if (part) hint = "The best hit matched the dashed part.";
  if (box) hint = whole ? "All of it is used." : boxText(box);
  $("#hint").textContent = hint;
  $("#cutout").hidden = !box || whole;
  $("#enlarge").hidden = !shown;
  $("#whole").hidden = !part || !shown;
  $("#unbox").hidden = !box;
}

/** @param {PointerEvent} event @param {Box} bounds */
function pointOf({ clientX, clientY }, [x, y, width, height]) {
  const own = frame.getBoundingClientRect();
  return [
    x + (width * (clientX - own.x)) / own.width,
    y + (height * (clientY - own.y)) / own.height,
  ];
}

frame.onpointerdown = (down) => {
  const bounds = shown;
  if (!bounds || down.button) return;
  const corner = pointOf(down, bounds);
  /** @type {Box | null} */
  let region = null;
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (event) => {
    if (!region && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < 5)
      return;
    region = boxBetween(corner, pointOf(event, bounds), bounds);
    outline($(".box.chosen", frame), region, bounds);
  };
  frame.onlostpointercapture = () => {
    frame.onpointermove = null;
    if (region) go({ key: sampleKey(), region });
  };
};

/** @param {FileList | null | undefined} files */
async function upload(files) {
  const [file, most] = [files?.[0], state.info?.max_megabytes ?? Infinity];
  if (!file) return;
  if (file.size > most * 1e6) return complain(`An upload may have ${most} MB at most.`);
  try {
    go({ ...NO_SAMPLE, ...NO_VIEW, upload: await keep(file) });
  } catch {
    complain(`${file.name} cannot be read. Choose an image file.`);
  }
}

$("#drop").onclick = $("#another").onclick = () => picker.click();
picker.onchange = async () => {
  await upload(picker.files);
  picker.value = "";
};
$("#clear").onclick = () => {
  go(NO_SAMPLE);
  $("#drop").focus();
};
$("#whole").onclick = () => go({ region: shown });
$("#unbox").onclick = () => go({ key: sampleKey(), region: null });
$("#enlarge").onclick = () => {
  const key = sampleKey();
  if (key) look({ key, box: sampleBox() });
  else go({ view_upload: true });
};
document.addEventListener("paste", (event) => upload(event.clipboardData?.files));
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files);
  });
}

watch(["upload", "key"], drawPreview);
watch(["region", "results", "busy"], drawBoxes);
watch(["upload", "key", "region"], cutout($("#cutout"), sampleBox));
