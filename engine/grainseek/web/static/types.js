// The shapes that the modules share. No browser loads this file; /docs explains the API's fields.

/** @typedef {[x: number, y: number, width: number, height: number]} Box */

/**
 * An image, or one tile of it.
 * @typedef {{ key: string, box?: Box | null }} Spot
 */

/**
 * An image of the collection. A hit also has a `rank`, and all that follows it.
 * @typedef {object} Item
 * @property {string} key
 * @property {Record<string, unknown>} meta
 * @property {boolean} file
 * @property {number} [rank]
 * @property {number} [score]
 * @property {number} [distance]
 * @property {Box | null} [box]
 * @property {Box | null} [part]
 * @property {number} [angle]
 * @property {number} [zoom]
 * @property {boolean} [mirrored]
 */

/**
 * @typedef {object} Results
 * @property {boolean} hits Whether they answer a sample, and are not the collection.
 * @property {Item[]} items
 * @property {boolean} more
 * @property {string[]} notes
 * @property {number | null} total
 * @property {string} [failure]
 */

/**
 * @typedef {object} Info
 * @property {number} images
 * @property {number} signatures
 * @property {string} method
 * @property {number | null} tile
 * @property {string} stamp
 * @property {boolean} weighs
 * @property {[number, number[]][]} heat_scale
 * @property {number} max_megabytes
 */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} kind
 * @property {number} count
 * @property {[unknown, number][]} common
 * @property {[unknown, unknown] | null} range
 */

export {};
