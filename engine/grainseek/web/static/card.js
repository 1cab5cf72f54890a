// One hit, or one image of the collection.

import { isWeak, look, mark, searchFrom } from "./actions.js";
import { $, valueText } from "./dom.js";
import { baseName, nameOf, outline, shape } from "./places.js";
import { state } from "./state.js";
import { thumbnail } from "./thumbnails.js";

/** @import { Item } from "./types.js" */

/** @type {HTMLTemplateElement} */
const template = $("#card");
const KINDS = /** @type {const} */ (["like", "unlike"]);

/** @param {Item} item */
export const titleOf = ({ key, file }) => (file ? baseName(key) : key);

/**
 * How the sample was changed to match.
 * @param {Item} item
 */
export function poseOf({ mirrored, angle, zoom = 1 }) {
  const zoomed = zoom !== 1 && `zoomed ${zoom.toFixed(2)}×`;
  return [mirrored && "mirrored", angle && `turned ${angle}°`, zoomed].filter(Boolean).join(", ");
}

/**
 * Its pictures. They outlast a new answer that has the same hit, and `describe` does the rest.
 * @param {Item} item
 */
export function newCard(item) {
  const card = /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
  const inset = $(".inset", card);
  if (item.file) thumbnail($(".picture > img", card), item, 320);
  else $(".picture > img", card).classList.add("missing");
  if (item.file && item.box) {
    thumbnail($("img", inset), { key: item.key }, 160, (shown) => {
      shape(inset, shown);
      outline($(".box", inset), item.box, shown);
    });
  } else inset.remove();
  return card;
}

/** @param {HTMLElement} card @param {Item} item */
export function describe(card, item) {
  const { rank, score = 0, distance = 0, box } = item;
  const fields = Object.entries(item.meta).map(([name, value]) => `${name}: ${valueText(value)}`);
  const details = [box && `at ${box[0]}, ${box[1]}`, ...fields, poseOf(item)];
  Object.assign($(".name", card), { textContent: titleOf(item), title: item.key });
  $(".details", card).textContent = details.filter(Boolean).join(" · ");
  $(".rank", card).textContent = String(rank ?? "");
  $(".score", card).textContent = rank ? score.toFixed(2) : "";
  $(".score", card).title = `Score; the distance is ${Number(distance.toPrecision(3))}`;
  card.classList.toggle("hit", Boolean(rank));
  card.classList.toggle("weak", isWeak(item));
  card.style.setProperty("--score", String(score));

  Object.assign($(".picture", card), {
    ariaLabel: `Look at ${titleOf(item)}`,
    onclick: () => look(item),
  });
  $(".similar", card).onclick = () => searchFrom(item);
  for (const kind of KINDS) {
    const button = $(`.${kind}`, card);
    button.ariaPressed = String(state[kind].includes(nameOf(item)));
    button.onclick = () => mark(kind, item);
  }
}
