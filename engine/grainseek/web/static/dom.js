// Making and finding elements. Users' text reaches the page as text nodes, never as markup.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function $(selector, within = document) {
  return /** @type {T} */ (within.querySelector(selector));
}

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children Any that is false or missing is left out.
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/** @param {string} className @param {Child[]} children */
export const span = (className, ...children) => make("span", { className }, ...children);

/**
 * Replace a list's children. If the focus was among them, it stays at the same position.
 * @param {HTMLElement} list @param {Element[]} children
 */
export function redraw(list, children) {
  const focused = document.activeElement;
  const old = [...list.children];
  const at = old.findIndex((child) => child.contains(focused));
  for (const child of old) if (!children.includes(child)) child.remove();
  children.forEach((child, i) => {
    if (list.children[i] !== child) list.insertBefore(child, list.children[i] ?? null);
  });
  if (at < 0) return;
  const heir = children[Math.min(at, children.length - 1)];
  const target = focused?.isConnected ? focused : (heir?.querySelector("button, summary") ?? heir);
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {unknown} value */
export const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
