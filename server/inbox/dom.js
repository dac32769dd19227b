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

/** @param {string} name @param {string} label @param {string} [tenant] @returns {HTMLElement} */
export function sessionLink(name, label, tenant) {
  const path = tenant ? [name, tenant] : [name];
  return el("a", { href: `#/sessions/${path.map(encodeURIComponent).join("/")}` }, label);
}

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

// Characters that cannot be seen, pass for a space, or change how their neighbours are shown.
// The terminal has the same rules, in internal/text/exact.go.
const hidden = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{16fe4}\u{1d159}]/gu;

const pictograph = String.raw`(?:(?![\0-\u218f])[\p{So}\p{Sk}])`;
const joining = String.raw`[\p{sc=Arab}\p{sc=Beng}\p{sc=Deva}\p{sc=Knda}\p{sc=Mlym}\p{sc=Sinh}\p{sc=Taml}\p{sc=Telu}]`;
// Matches at a hidden character that is an ordinary part of prose.
const belongsInProse = new RegExp([
  String.raw`[\n\t]|\r\n`,
  String.raw`(?<=${pictograph})\ufe0f`,
  String.raw`(?<=${pictograph}|\ufe0f)\u200d${pictograph}`,
  String.raw`(?<=${joining})[\u200c\u200d]${joining}`,
].join("|"), "uy");

/** @param {string} character @returns {string} */
const escape = (character) => character.split("").map((unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")).join("");

/**
 * Writes each hidden character as an escape. It is for names and targets.
 * @param {string} text @returns {string}
 */
export const exactText = (text) => text.replace(hidden, escape);

/**
 * Is exactText for a question. It keeps lines and tabs, and the single joiners and selectors that emoji and some
 * scripts are spelled with.
 * @param {string} text @returns {string}
 */
export function exactProse(text) {
  return text.replace(hidden, (character, offset) => {
    belongsInProse.lastIndex = offset;
    return belongsInProse.test(text) ? character : escape(character);
  });
}

/**
 * Shows JSON as it is, with each hidden character as an escape.
 * @param {unknown} value @returns {HTMLElement}
 */
export function exact(value) {
  const lines = JSON.stringify(value, null, 2).split("\n");
  return el("pre", {}, lines.map(exactText).join("\n"));
}

/**
 * Says where a call goes, if that is known.
 * @param {{target?: string}} call @returns {Child}
 */
export const target = (call) => call.target && el("p.target", {}, "Target: ", el("code", {}, exactText(call.target)));
