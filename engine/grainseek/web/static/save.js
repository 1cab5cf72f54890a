// Saving the hits that are shown.

import { call } from "./api.js";
import { $, make } from "./dom.js";
import { complain } from "./messages.js";
import { asking } from "./results.js";
import { state } from "./state.js";

/** @param {string} format */
async function fileOf(format) {
  const hits = new Blob([JSON.stringify({ hits: state.results?.items }, null, 1)]);
  if (format === "json") return hits;
  const { parameters, body: sample } = await asking(["upload", "key", "region"]);
  const body = new FormData();
  body.append("hits", hits);
  if (sample && format === "png") body.append("image", sample);
  return (await call("export", { ...parameters, format, name: sample?.name }, { body })).blob();
}

for (const button of $("#save").querySelectorAll("button")) {
  button.onclick = async () => {
    button.ariaBusy = "true";
    try {
      const href = URL.createObjectURL(await fileOf(button.value));
      make("a", { href, download: `hits.${button.value}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      complain(error);
    }
    button.ariaBusy = "false";
  };
}
