// Builds the page from elements and text nodes. Nothing is ever parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} name a tag, then any classes: "p.note.wrong"
 * @param {Record<string, unknown>} [properties]
 * @param {...Child} children
 * @returns {any}
 */
export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children @returns {(Node | string)[]} */
export const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** @param {string} status @returns {HTMLElement} */
export const badge = (status) => el(`span.badge.${status}`, {}, status);

/** @param {string} id @param {string} [label] @returns {HTMLElement} */
export const runLink = (id, label = id) => el("a", { href: `#/runs/${encodeURIComponent(id)}` }, label);

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** @param {string} time @returns {string} */
function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const unit = units.find(([, size]) => Math.abs(seconds) >= 0.99 * size);
  if (!unit) return seconds > 2 ? "in under a minute" : "just now";
  return relative.format(Math.round(seconds / unit[1]), unit[0]);
}

/** @param {string} time @returns {HTMLElement} */
export const when = (time) => el("time", { dateTime: time, title: new Date(time).toLocaleString() }, fromNow(time));

setInterval(() => document.querySelectorAll("time").forEach((t) => (t.textContent = fromNow(t.dateTime))), 15000);

/** @param {{cost?: string, currency?: string}} usage @returns {string} */
export const cost = (usage) => (usage.cost ? `${usage.cost} ${usage.currency ?? ""}` : "");

/**
 * Shows JSON as it is: characters that are invisible, or that reorder text, are written as escapes.
 * @param {unknown} value
 * @returns {HTMLElement}
 */
export function exact(value) {
  const escape = (/** @type {string} */ c) => c.split("").map((half) => "\\u" + half.charCodeAt(0).toString(16).padStart(4, "0")).join("");
  const hidden = /[\u007f-\u00a0\u2028\u2029\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;
  return el("pre", {}, JSON.stringify(value, null, 2).replace(hidden, escape));
}
