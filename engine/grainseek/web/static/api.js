// Talking to the server. Pictures are fetched too, since an <img> cannot send a token.

import { toQuery } from "./address.js";
import { boxOf } from "./places.js";
import { askForToken, token } from "./token.js";

/** @import { Box } from "./types.js" */
/** @typedef {{ body?: BodyInit | null, signal?: AbortSignal }} Sending */

const TRIES = 5; // while the server is busy

/**
 * A GET, or with a body, a POST.
 * @param {string} route @param {Record<string, unknown>} [parameters] @param {Sending} [sending]
 */
export async function call(route, parameters = {}, { body, signal } = {}) {
  for (let tries = 1; ; tries++) {
    const sent = token();
    const headers = new Headers(sent ? { Authorization: `Bearer ${sent}` } : {});
    const request = { method: body ? "POST" : "GET", body, headers, signal };
    const response = await fetch(`api/${route}${toQuery(parameters)}`, request).catch(() => {
      signal?.throwIfAborted();
      throw new Error("The server does not answer.");
    });
    if (response.ok) return response;
    if (response.status === 401) await askForToken(sent);
    else if (response.status === 503 && tries < TRIES) await pause(300 * tries);
    else throw new Error(await detailOf(response));
  }
}

/** @param {Response} response */
async function detailOf(response) {
  const problem = await response.json().catch(() => null);
  return problem?.detail ?? `The server answered with status ${response.status}.`;
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/**
 * A whole number too long for JavaScript, such as a 19-digit id, keeps its digits.
 * @param {string} _ @param {unknown} value @param {{ source?: string }} [read]
 */
function exactly(_, value, read) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && read?.source ? JSON.rawJSON(read.source) : value;
}

/** @param {Parameters<typeof call>} request */
export async function json(...request) {
  return JSON.parse(await (await call(...request)).text(), exactly);
}

/**
 * What a picture shows of its original.
 * @param {Response} response
 */
export const shownBy = (response) => /** @type {Box} */ (boxOf(response.headers.get("Image-Box")));

/** A source of signals, each of which aborts the one before: only the last question counts. */
export function turns() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
