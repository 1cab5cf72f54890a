// An image of any size, drawn from a small picture of all of it and sharp ones of what is in sight.

import { shownBy, turns } from "./api.js";
import { $ } from "./dom.js";
import { complain, settle } from "./messages.js";
import { clamp, overlap } from "./places.js";

/** @import { Box } from "./types.js" */
/** @typedef {{ bitmap: ImageBitmap, box: Box }} Piece */
/** @typedef {(part: { box?: Box, side: number }, signal: AbortSignal) => Promise<Response>} Fetch */

const OVERVIEW = 1024; // pixels a side
const LARGEST = 2560;
const MOST_PIECES = 6;
const MOST_ZOOM = 8;
const REST = 40; // milliseconds without a move, after which a sharp picture is asked for

/** @param {Response} response @returns {Promise<Piece>} */
export async function pieceOf(response) {
  return { bitmap: await createImageBitmap(await response.blob()), box: shownBy(response) };
}

/** @param {Piece} piece */
const sharpness = ({ bitmap, box }) =>
  Math.max(bitmap.width, bitmap.height) / Math.max(box[2], box[3]);

/** It fires "moved" after each drawing. */
export class Stage extends EventTarget {
  /** The original's point in the middle, and screen pixels to one of its pixels. */
  x = 0;
  y = 0;
  zoom = 1;
  /** The overview comes first. @type {Piece[]} */
  #pieces = [];
  /** @type {Piece | null} */
  #layer = null;
  /** @type {Fetch | null} */
  #fetch = null;
  /** What to keep in sight when the stage changes size. @type {Box | null} */
  #framed = null;
  #nextImage = turns();
  #nextPiece = turns();
  #timer = 0;

  /** @param {HTMLElement} element */
  constructor(element) {
    super();
    this.element = element;
    new ResizeObserver(() => (this.#framed ? this.frame(this.#framed) : this.move())).observe(
      element,
    );
  }

  /** All of the image, once it is known. */
  get bounds() {
    return this.#pieces.at(0)?.box ?? null;
  }

  /** What is in sight, which may reach past the image. @returns {Box} */
  get sight() {
    const width = this.element.clientWidth / this.zoom;
    const height = this.element.clientHeight / this.zoom;
    return [this.x - width / 2, this.y - height / 2, width, height];
  }

  /** @param {{ clientX: number, clientY: number }} pointer */
  pointAt({ clientX, clientY }) {
    const [{ left, top }, [x, y]] = [this.element.getBoundingClientRect(), this.sight];
    return [x + (clientX - left) / this.zoom, y + (clientY - top) / this.zoom];
  }

  /**
   * Show another image, or none. Resolves to whether it is there, and still the one that is wanted.
   * @param {Fetch | null} fetch
   */
  open(fetch) {
    this.#fetch = fetch;
    this.#pieces = [];
    this.#draw();
    return this.#load();
  }

  /** Ask for the same image again, since its file may have changed. */
  async renew() {
    if (this.bounds && (await this.#load())) this.move();
  }

  async #load() {
    const signal = this.#nextImage();
    this.#nextPiece();
    clearTimeout(this.#timer);
    this.element.ariaBusy = String(Boolean(this.#fetch));
    if (!this.#fetch) return false;
    try {
      const overview = await pieceOf(await this.#fetch({ side: OVERVIEW }, signal));
      if (!signal.aborted) this.#pieces = [overview];
    } catch (error) {
      if (!signal.aborted) complain(error, "viewer");
    }
    if (signal.aborted) return false;
    this.element.ariaBusy = "false";
    return this.#pieces.length > 0;
  }

  /** @param {Piece | null} layer Colors to stretch over the image. */
  cover(layer) {
    this.#layer = layer;
    this.element.classList.toggle("covered", Boolean(layer));
    this.#draw();
  }

  /** @param {Box} box */
  #zoomFor([, , width, height]) {
    return Math.min(this.element.clientWidth / width, this.element.clientHeight / height);
  }

  /** @param {Box} box */
  frame(box) {
    this.move(box[0] + box[2] / 2, box[1] + box[3] / 2, this.#zoomFor(box));
    this.#framed = box;
  }

  /** @param {number} factor @param {number[]} [still] The point that stays where it is. */
  zoomBy(factor, still = [this.x, this.y]) {
    const zoom = this.#allowed(this.zoom * factor);
    const [x, y] = [this.x, this.y].map((at, i) => still[i] + ((at - still[i]) * this.zoom) / zoom);
    this.move(x, y, zoom);
  }

  /** @param {number} right @param {number} down In pixels of the screen. */
  panBy(right, down) {
    this.move(this.x + right / this.zoom, this.y + down / this.zoom);
  }

  /** @param {number} zoom */
  #allowed(zoom) {
    const least = this.bounds ? Math.min(1, 0.9 * this.#zoomFor(this.bounds)) : zoom;
    return clamp(zoom, least, MOST_ZOOM);
  }

  move(x = this.x, y = this.y, zoom = this.zoom) {
    if (!this.bounds || !this.element.clientWidth) return;
    this.x = clamp(x, 0, this.bounds[2]);
    this.y = clamp(y, 0, this.bounds[3]);
    this.zoom = this.#allowed(zoom);
    this.#framed = null;
    this.#draw();
    clearTimeout(this.#timer);
    const wanted = this.#lacking();
    this.element.ariaBusy = String(Boolean(wanted));
    if (wanted) this.#timer = setTimeout(() => this.#sharpen(wanted), REST);
    else this.#nextPiece();
  }

  /** The part to ask for, unless some piece shows all that is in sight sharply enough. */
  #lacking() {
    const [x, y, width, height] = this.sight.map(Math.floor);
    const box = this.bounds && overlap([x, y, width + 2, height + 2], this.bounds);
    if (!box) return null;
    const longer = Math.max(box[2], box[3]);
    const needed = Math.min(1, this.zoom * devicePixelRatio, LARGEST / longer);
    /** @param {Piece} piece */
    const serves = (piece) =>
      sharpness(piece) >= 0.9 * needed && String(overlap(piece.box, box)) === String(box);
    if (this.#pieces.some(serves)) return null;
    return { box, side: Math.max(16, Math.ceil(longer * needed)) };
  }

  /** @param {{ box: Box, side: number }} part */
  async #sharpen(part) {
    const signal = this.#nextPiece();
    if (!this.#fetch || !this.bounds) return;
    try {
      const piece = await pieceOf(await this.#fetch(part, signal));
      if (signal.aborted) return;
      this.#pieces.push(piece);
      if (this.#pieces.length > MOST_PIECES) this.#pieces.splice(1, 1)[0].bitmap.close();
      this.#draw();
      settle("viewer");
    } catch (error) {
      if (signal.aborted) return;
      complain(error, "viewer");
    }
    this.element.ariaBusy = String(Boolean(this.#lacking()));
  }

  #draw() {
    const blurriestFirst = this.#pieces.toSorted((a, b) => sharpness(a) - sharpness(b));
    this.#paint($(".image", this.element), blurriestFirst);
    this.#paint($(".layer", this.element), this.#layer && this.bounds ? [this.#layer] : []);
    this.dispatchEvent(new Event("moved"));
  }

  /** @param {HTMLCanvasElement} canvas @param {Piece[]} pieces */
  #paint(canvas, pieces) {
    const [left, top, width, height] = this.sight;
    const scale = this.zoom * devicePixelRatio;
    canvas.width = pieces.length ? Math.round(width * scale) : 1;
    canvas.height = pieces.length ? Math.round(height * scale) : 1;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    for (const { bitmap, box } of pieces) {
      const [x, y, w, h] = [box[0] - left, box[1] - top, box[2], box[3]].map((n) => n * scale);
      pen.drawImage(bitmap, x, y, w, h);
    }
  }
}
