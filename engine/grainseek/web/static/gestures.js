// Moving a stage, and marking a spot on it, by mouse, touch and keyboard.

import { $ } from "./dom.js";
import { boxBetween, clamp, outline } from "./places.js";

/** @import { Stage } from "./stage.js" */
/** @import { Box } from "./types.js" */

const STEP = 60; // screen pixels that an arrow pans
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @param {Stage} stage
 * @param {object} hooks
 * @param {() => number | null} hooks.tile The side of a spot that is marked by a click.
 * @param {(box: Box) => void} hooks.marked
 * @param {() => void} hooks.moved Called when it is the user who has moved the stage.
 * @returns {(on?: boolean) => boolean} Starts or ends marking, and says whether that is a change.
 */
export function listen(stage, { tile, marked, moved }) {
  const { element } = stage;
  const draft = $(".box.draft", element);
  /** @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  /** Where the box that is being dragged began. @type {number[] | null} */
  let corner = null;
  let marking = false;

  /** @param {number[]} point */
  function around(point) {
    const bounds = /** @type {Box} */ (stage.bounds);
    const usual = Math.min(160 / stage.zoom, bounds[2] / 2, bounds[3] / 2);
    const half = Math.max(32, tile() ?? Math.round(usual)) / 2;
    const [x, y] = point.map((at, i) => clamp(Math.round(at), half, bounds[i + 2] - half));
    return boxBetween([x - half, y - half], [x + half, y + half], bounds);
  }

  /** A drag's box, or the usual one around a click. @param {number[]} from @param {number[]} to */
  function boxFrom(from, to) {
    const dragged = Math.hypot(to[0] - from[0], to[1] - from[1]) * stage.zoom > 6;
    return dragged ? boxBetween(from, to, /** @type {Box} */ (stage.bounds)) : around(to);
  }

  function drawDraft() {
    outline(draft, marking && stage.bounds ? around([stage.x, stage.y]) : null, stage.sight);
  }

  function setMarking(on = !marking) {
    const changed = on !== marking;
    [marking, corner] = [on, null];
    element.classList.toggle("marking", on);
    $("#mark").ariaPressed = String(on);
    if (on) element.focus();
    drawDraft();
    return changed;
  }

  /** @param {Box} box */
  function finish(box) {
    setMarking(false);
    marked(box);
  }

  /** @param {PointerEvent} event @param {PointerEvent} before */
  function drag(event, before) {
    const other = [...pointers.values()].find((one) => one.pointerId !== event.pointerId);
    if (other) {
      const [now, then] = [event, before].map((one) =>
        Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY),
      );
      if (now && then) stage.zoomBy(now / then, stage.pointAt(other));
    } else stage.panBy(before.clientX - event.clientX, before.clientY - event.clientY);
    moved();
  }

  element.onpointerdown = (event) => {
    if (event.button || !stage.bounds) return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    corner = (marking || event.shiftKey) && pointers.size === 1 ? stage.pointAt(event) : null;
  };
  element.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (before) pointers.set(event.pointerId, event);
    if (stage.bounds && (corner || (marking && !before))) {
      const point = stage.pointAt(event);
      outline(draft, boxFrom(corner ?? point, point), stage.sight);
    } else if (before) drag(event, before);
  };
  element.onpointerup = (event) => corner && finish(boxFrom(corner, stage.pointAt(event)));
  element.onlostpointercapture = (event) => {
    pointers.delete(event.pointerId);
    corner = null;
  };
  element.ondblclick = (event) => {
    stage.zoomBy(2, stage.pointAt(event));
    moved();
  };
  element.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    stage.zoomBy(2 ** (-clamp(pixels, -150, 150) / 200), stage.pointAt(event));
    moved();
  };
  element.onkeydown = (event) => {
    const arrow = !event.altKey && ARROWS[event.key];
    if (arrow) {
      const step = event.shiftKey ? STEP / 6 : STEP;
      stage.panBy(arrow[0] * step, arrow[1] * step);
      moved();
    } else if (event.key === "Enter" && marking && stage.bounds) finish(around([stage.x, stage.y]));
    else return;
    event.preventDefault();
  };
  stage.addEventListener("moved", () => corner || drawDraft());
  return setMarking;
}
