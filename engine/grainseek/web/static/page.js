// Keys and metadata are the users' text: they reach the page through textContent and title only.

import { call, json, show, thumbnail } from "./api.js";

const PAGE = 30;
const LEAST_SIDE = 32;
const $ = (selector, within = document) => within.querySelector(selector);
const marks = { like: new Map(), unlike: new Map() };

let info = null;
let sample = null; // { upload } or { key, box, file }; then `shown` and `region`, in original pixels
let wanted = PAGE;
let next = 0;
let turn = 0; // an answer to an earlier question is dropped

const baseName = (key) => key.split("/").findLast(Boolean) ?? key;
const nameOf = ({ key, box }) => (box ? `${key}#xywh=${box}` : key);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const hasPixels = () => Boolean(sample.upload || sample.file);

function complain(error) {
  $("#problem").textContent = error?.message ?? "";
  $("#problem").hidden = !error;
}

function outline(element, box, [left, top, width, height]) {
  element.hidden = !box;
  if (!box) return;
  const shares = [(box[0] - left) / width, (box[1] - top) / height, box[2] / width, box[3] / height];
  ["left", "top", "width", "height"].forEach((side, i) => (element.style[side] = `${100 * shares[i]}%`));
}

// Results

function details({ box, mirrored, angle, zoom = 1, meta }) {
  const fields = Object.entries(meta).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  const pose = [mirrored && "mirrored", angle && `turned ${angle}°`, zoom !== 1 && `zoomed ${zoom.toFixed(2)}×`];
  return [box && `at ${box[0]}, ${box[1]}`, ...pose, ...fields].filter(Boolean).join(" · ");
}

function addCard(item) {
  const card = $("#card").content.firstElementChild.cloneNode(true);
  const picture = $(".picture", card);
  const missing = () => picture.classList.add("missing");
  $("#grid").append(card);
  Object.assign($(".name", card), { textContent: item.file ? baseName(item.key) : item.key, title: item.key });
  $(".details", card).textContent = details(item);
  picture.setAttribute("aria-label", `Search from ${item.key}`);
  picture.onclick = () => choose({ key: item.key, box: item.box, file: item.file });
  if (item.file) thumbnail($("img", picture), item.key, item.box, 320).catch(missing);
  else missing();
  if (!item.rank) {
    for (const part of [".rank", ".numbers", ".actions"]) $(part, card).remove();
    return;
  }
  $(".rank", card).textContent = item.rank;
  Object.assign($(".score", card), { textContent: item.score.toFixed(2), title: "Score" });
  $(".meter i", card).style.width = `${100 * item.score}%`;
  $(".distance", card).textContent = `distance ${Number(item.distance.toPrecision(3))}`;
  for (const kind of ["like", "unlike"]) {
    $(`.${kind}`, card).setAttribute("aria-pressed", marks[kind].has(nameOf(item)));
    $(`.${kind}`, card).onclick = () => mark(kind, item);
  }
  $(".heat", card).hidden = !item.file || !hasPixels();
  $(".heat", card).onclick = () => heatMap(item.key);
  if (item.box && item.file) {
    thumbnail($(".inset img", card), item.key, null, 160).then((shown) => {
      if (shown) outline($(".inset .box", card), item.box, shown);
      $(".inset", card).hidden = false;
    }, () => {});
  }
}

function sampleParameters() {
  const pixels = hasPixels();
  return {
    key: sample.upload ? null : nameOf(sample),
    region: sample.region?.join(),
    any_rotation: pixels && $("[name=any_rotation]").checked,
    any_scale: pixels && $("[name=any_scale]").checked,
  };
}

async function search() {
  const began = performance.now();
  const parameters = {
    ...sampleParameters(),
    k: wanted,
    refine: $("[name=refine]").checked,
    like: [...marks.like.keys()],
    unlike: [...marks.unlike.keys()],
    where: $("#where").value.split(";").filter((condition) => condition.trim()),
  };
  const { hits } = await json("search", parameters, sample.upload);
  const took = `${counted(hits.length, "hit")} in ${Math.round(performance.now() - began)} ms`;
  return { items: hits, status: hits.length ? took : "Nothing matches.", more: hits.length === wanted && wanted < 990 };
}

async function browse(start) {
  const page = await json("images", { start, limit: 2 * PAGE });
  next = page.next;
  const status = start || page.images.length ? "Click an image to find others like it." : "This index is empty.";
  return { items: page.images, status, more: next !== null };
}

async function refresh(further = false) {
  const mine = ++turn;
  wanted = further ? wanted + PAGE : PAGE;
  $("#grid").setAttribute("aria-busy", true);
  const answer = await (sample ? search() : browse(further ? next : 0)).catch((error) => ({ error, items: [] }));
  if (mine !== turn) return;
  complain(answer.error);
  if (sample || !further) $("#grid").replaceChildren();
  answer.items.forEach(addCard);
  $("#title").textContent = sample ? "Similar surfaces" : "Collection";
  $("#status").textContent = answer.status ?? "";
  $("#more").hidden = !answer.more;
  $("#grid").setAttribute("aria-busy", false);
}

async function heatMap(key) {
  const [image, caption] = [$("#heat img"), $("#heat p")];
  image.removeAttribute("src");
  caption.textContent = "Working…";
  $("#heat").showModal();
  try {
    await show(image, await call("heatmap", { ...sampleParameters(), image: key }, sample.upload));
    caption.textContent = baseName(key);
  } catch (error) {
    caption.textContent = error.message;
  }
}

// The sample, and the marks on it

function mark(kind, item) {
  const name = nameOf(item);
  const had = marks[kind].has(name);
  for (const marked of Object.values(marks)) marked.delete(name);
  if (!had) marks[kind].set(name, item);
  drawMarks();
  refresh();
}

function drawMarks() {
  for (const [kind, marked] of Object.entries(marks)) {
    $(`#${kind}`).hidden = !marked.size;
    $(`#${kind} .chips`).replaceChildren();
    for (const item of marked.values()) {
      const chip = Object.assign(document.createElement("button"), { title: `Unmark ${item.key}` });
      chip.onclick = () => mark(kind, item);
      $(`#${kind} .chips`).append(chip);
      if (item.file) thumbnail(chip.appendChild(new Image()), item.key, item.box, 320).catch(() => {});
    }
  }
}

function drawRegion() {
  const box = sample.region ?? sample.box;
  if (sample.shown) outline($("#frame .box"), box, sample.shown);
  $("#whole").hidden = !box || !sample.shown;
  const hint = sample.shown ? "Drag a box to search from a part." : "";
  $("#hint").textContent = box ? `${box[2]} × ${box[3]} at ${box[0]}, ${box[1]}.` : hint;
}

async function choose(chosen) {
  if (chosen?.upload?.size > info.max_megabytes * 1e6) {
    return complain(new Error(`An upload may have ${info.max_megabytes} MB at most.`));
  }
  sample = chosen;
  for (const marked of Object.values(marks)) marked.clear();
  drawMarks();
  $("#sample").hidden = $("#clear").hidden = !chosen;
  $("#drop").hidden = Boolean(chosen);
  $("#frame").hidden = true;
  for (const box of document.querySelectorAll("[name^=any_]")) box.disabled = Boolean(chosen) && !hasPixels();
  scrollTo(0, 0);
  refresh();
  if (!chosen) return;
  $("#name").textContent = chosen.upload?.name ?? baseName(chosen.key);
  drawRegion();
  if (!hasPixels()) return;
  try {
    const response = await (chosen.upload
      ? call("preview", {}, chosen.upload)
      : call("thumbnail", { key: chosen.key, side: 640 }));
    if (sample !== chosen) return;
    chosen.shown = await show($("#frame img"), response);
    $("#frame").hidden = false;
    drawRegion();
  } catch {
    // The search reports what is wrong with the sample.
  }
}

function pointOf(event) {
  const frame = $("#frame").getBoundingClientRect();
  const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
  return shares.map((share, i) => sample.shown[i] + Math.round(Math.min(Math.max(share, 0), 1) * sample.shown[i + 2]));
}

// The box between two corners, grown to the least size that can be described.
function boxBetween(a, b) {
  const sides = [0, 1].map((i) => Math.max(Math.abs(a[i] - b[i]), LEAST_SIDE));
  const starts = [0, 1].map((i) => Math.min(a[i], b[i], sample.shown[i] + sample.shown[i + 2] - sides[i]));
  return [...starts, ...sides];
}

$("#frame").onpointerdown = (down) => {
  const frame = $("#frame");
  const corner = pointOf(down);
  let dragged = false;
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (event) => {
    dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4;
    if (!dragged) return;
    sample.region = boxBetween(corner, pointOf(event));
    drawRegion();
  };
  frame.onlostpointercapture = () => {
    frame.onpointermove = null;
    if (dragged) refresh();
  };
};

$("#whole").onclick = () => {
  sample.region = sample.box = null;
  drawRegion();
  refresh();
};

function upload(files) {
  if (files.length) choose({ upload: files[0] });
}

$("#drop").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  upload(target.files);
  target.value = "";
};
$("#clear").onclick = () => choose(null);
$("#more").onclick = () => refresh(true);
$("#switches").onchange = $("#where").onchange = () => sample && refresh();
document.addEventListener("paste", (event) => upload(event.clipboardData.files));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files);
  });
}

try {
  info = await json("info");
  const tiles = info.tile && counted(info.signatures, "tile");
  $("#about").textContent = [counted(info.images, "image"), tiles, `${info.method} method`].filter(Boolean).join(" · ");
  refresh();
} catch (error) {
  complain(error);
}
