// A control for each of the index's fields, with its values or its range.

import { json, turns } from "./api.js";
import { choices, operand, quoted, withOperand } from "./conditions.js";
import { $, make, redraw, span, valueText } from "./dom.js";
import { complain } from "./messages.js";
import { go, state, watch } from "./state.js";

/** @import { Field } from "./types.js" */

const FEW_VALUES = 6; // of a number or a date, which are then offered one by one
const OPEN_AT_FIRST = 3; // fields

const list = $("#fields");
const nextTurn = turns();
/** What brings each control in line with the state. @type {(() => void)[]} */
let updates = [];
let drawn = "";

/** @param {Field} field */
function values({ name, common }) {
  const buttons = common.map(([value, count]) => {
    const own = quoted(valueText(value));
    const onclick = () => {
      const now = choices(state.where, name);
      const next = now.includes(own) ? now.filter((one) => one !== own) : [...now, own];
      go({ where: withOperand(state.where, name, "=", next.join(",")) });
    };
    const parts = [span("text", valueText(value)), span("count", count.toLocaleString("en"))];
    const button = make("button", { className: "value", onclick }, ...parts);
    updates.push(() => {
      button.ariaPressed = String(choices(state.where, name).includes(own));
    });
    return button;
  });
  return make("div", { className: "values" }, ...buttons);
}

/** @param {Field} field */
function bounds({ name, kind, range }) {
  const inputs = [">=", "<="].map((operator, i) => {
    const input = make("input", {
      placeholder: valueText(range?.[i]),
      inputMode: kind === "number" ? "decimal" : "text",
      ariaLabel: `${name} ${i ? "up to" : "from"}`,
      onchange: () => go({ where: withOperand(state.where, name, operator, input.value.trim()) }),
    });
    updates.push(() => {
      input.value = operand(state.where, name, operator);
    });
    return input;
  });
  return make("div", { className: "bounds" }, inputs[0], "to", inputs[1]);
}

/** @param {Field} field @param {number} position */
function section(field, position) {
  const { name, kind, range, common } = field;
  const ranged = range && kind !== "text" && common.length > FEW_VALUES;
  const old = [...list.querySelectorAll("details")].find((one) => one.dataset.name === name);
  const about = ranged ? range.map(valueText).join(" to ") : "";
  const summary = make("summary", {}, span("text", name), span("count", about));
  const open = old?.open ?? position < OPEN_AT_FIRST;
  const made = make("details", { open }, summary, ranged ? bounds(field) : values(field));
  made.dataset.name = name;
  return made;
}

async function load() {
  try {
    /** @type {{ fields: Field[] }} */
    const { fields } = await json("fields", {}, { signal: nextTurn() });
    if (JSON.stringify(fields) === drawn) return;
    [drawn, updates] = [JSON.stringify(fields), []];
    redraw(list, fields.map(section));
    $("#no-fields").hidden = fields.length > 0;
    for (const update of updates) update();
  } catch (error) {
    complain(error);
  }
}

watch(["stamp"], load);
watch(["where"], () => {
  for (const update of updates) update();
});
