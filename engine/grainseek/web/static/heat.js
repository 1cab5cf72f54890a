// The heat map, as a layer on the viewer's stage.

import { call, turns } from "./api.js";
import { $ } from "./dom.js";
import { complain, settle } from "./messages.js";
import { asking } from "./results.js";
import { pieceOf } from "./stage.js";
import { COMPARED, go, hasSample, state, watch } from "./state.js";

/** @import { Stage } from "./stage.js" */

/** @param {Stage} stage */
export function offerHeat(stage) {
  const [button, legend] = [$("#heat"), $("#legend")];
  const nextTurn = turns();
  // Without stored tiles, a map compares the sample alone.
  const alone = COMPARED.filter((name) => !["like", "unlike", "blend"].includes(name));

  async function draw() {
    const [signal, image] = [nextTurn(), state.view];
    const wanted = state.heat && image && hasSample();
    button.hidden = !image || !hasSample();
    button.ariaPressed = String(state.heat);
    button.ariaBusy = String(Boolean(wanted));
    settle("heat");
    if (!wanted) return;
    try {
      const { parameters, body } = await asking(state.info?.tile ? COMPARED : alone);
      const asked = { ...parameters, image, layer: true };
      const layer = await pieceOf(await call("heatmap", asked, { body, signal }));
      if (signal.aborted) return;
      stage.cover(layer);
      legend.hidden = false;
    } catch (error) {
      if (signal.aborted) return;
      complain(error, "heat");
    }
    button.ariaBusy = "false";
  }

  button.onclick = () => go({ heat: !state.heat }, true);
  watch([...COMPARED, "view", "heat"], () => {
    legend.hidden = true;
    stage.cover(null);
  });
  watch([...COMPARED, "view", "heat", "stamp"], draw);
  watch(["info"], () => {
    const stops = state.info?.heat_scale.map(
      ([at, [red, green, blue, alpha]]) =>
        `rgb(${red} ${green} ${blue} / ${alpha / 255}) ${100 * at}%`,
    );
    legend.style.setProperty("--scale", `linear-gradient(to right, ${stops})`);
  });
}
