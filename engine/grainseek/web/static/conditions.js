// Reading and writing the conditions of `where`, so that the fields' controls and the text agree.

const QUOTED = `"[^"]*"|'[^']*'`;

/**
 * Semicolons part conditions, except inside quotation marks.
 * @param {string} text
 */
export function split(text) {
  const parts = text.match(new RegExp(`(?:(?<![\\p{L}\\p{N}])(?:${QUOTED})|[^;])+`, "gu")) ?? [];
  return parts.map((part) => part.trim()).filter(Boolean);
}

/**
 * Whether a condition is more than the start of one.
 * @param {string} condition
 */
export const isComplete = (condition) => /[=<>]\s*[^=\s]|\sis (not )?missing$/.test(condition);

/**
 * A field's name or a value, so written that nothing in it is taken for syntax.
 * @param {string} text
 */
export function quoted(text) {
  const plain =
    /^[\p{L}\p{N}_]+([ .-][\p{L}\p{N}_]+)*$/u.test(text) && !/ (and|or|is) /i.test(text);
  if (plain && text !== "None") return text;
  return text.includes('"') ? `'${text}'` : `"${text}"`;
}

/**
 * What follows `FIELD` and the operator in the first such condition, or "".
 * @param {string[]} where @param {string} field @param {string} operator
 */
export function operand(where, field, operator) {
  const start = quoted(field) + operator;
  return where.find((condition) => condition.startsWith(start))?.slice(start.length) ?? "";
}

/**
 * The conditions with that operand replaced. An empty one takes its condition away.
 * @param {string[]} where @param {string} field @param {string} operator @param {string} text
 */
export function withOperand(where, field, operator, text) {
  const start = quoted(field) + operator;
  const at = where.findIndex((condition) => condition.startsWith(start));
  return where.toSpliced(at < 0 ? where.length : at, 1, ...(text ? [start + text] : []));
}

/**
 * The values, as written, of which a field may have any.
 * @param {string[]} where @param {string} field
 * @returns {string[]}
 */
export function choices(where, field) {
  const items = operand(where, field, "=").match(new RegExp(`\\s*(?:${QUOTED})|[^,]+`, "g"));
  return (items ?? []).map((item) => item.trim());
}
