// Shows arguments and results exactly, in a form that a person can read: a script as lines,
// an edit as a diff, and the rest as names and values.

/** @import { Schema, View } from "../types.js" */

import { useMemo } from "../vendor/hooks.js";
import { diffLines } from "./diff.js";
import { exactProse, exactText } from "./exact.js";
import { isObject, parseOrText } from "./json.js";
import { counted, html } from "./ui.js";

/** The names under which tools take the two sides of an edit. */
const editNames = [["old_text", "new_text"], ["old_string", "new_string"], ["old_str", "new_str"], ["oldText", "newText"]];
const scriptNames = ["script", "command", "code", "sql"];

/** Once a value has taken this many elements, each further part of it is one block of text. */
const maxElements = 3000;
const maxDepth = 4;

/** @typedef {{left: number}} Budget */

/**
 * The schema gives an object's members their order and their titles. Fixed names those that cannot be changed.
 * @param {{value: unknown, schema?: Schema, fixed?: string[]}} props
 * @returns {View}
 */
export function Value({ value, schema, fixed }) {
  return useMemo(() => {
    const budget = { left: maxElements };
    const isSmallObject = isObject(value) && take(budget, Object.keys(value).length);
    return isSmallObject ? members(value, 0, budget, { schema, fixed }) : anyValue(value, 0, budget);
  }, [value]);
}

/**
 * @param {Budget} budget
 * @param {number} count
 * @returns {boolean} whether there was room for that many elements
 */
function take(budget, count) {
  if (count > budget.left) return false;
  budget.left -= count;
  return true;
}

/**
 * Returns the start of a value as one line, for a summary.
 * @param {unknown} value
 * @returns {string}
 */
export function gist(value) {
  const whole = isObject(value) ? Object.entries(value).map(([name, member]) => `${name} ${gist(member)}`).join(", ") : value;
  const text = typeof whole === "string" ? whole : (JSON.stringify(whole) ?? "nothing");
  return exactText(text.slice(0, 100).replace(/[\n\t]/g, " ")) + (text.length > 100 ? "…" : "");
}

/**
 * Shows a tool's result, which may be JSON.
 * @param {{text: string}} props
 * @returns {View}
 */
export function Content({ text }) {
  const value = useMemo(() => parseOrText(text), [text]);
  if (isObject(value)) return html`<${Value} value=${value} />`;
  return html`<pre class="scrolls" tabindex="0">${exactProse(text) || "Nothing."}</pre>`;
}

/**
 * @param {unknown} value
 * @param {number} depth
 * @param {Budget} budget
 * @returns {View}
 */
function anyValue(value, depth, budget) {
  if (typeof value === "string") return value.includes("\n") ? lines(value, budget) : shortText(value);
  const size = isObject(value) || Array.isArray(value) ? Object.keys(value).length : 0;
  if (size === 0) return html`<code>${JSON.stringify(value)}</code>`;
  if (depth > maxDepth || !take(budget, size)) return lines(JSON.stringify(value, null, 2), budget);
  if (!Array.isArray(value)) return members(/** @type {Record<string, unknown>} */ (value), depth + 1, budget, {});
  return html`<ol class="items">${value.map((item) => html`<li>${anyValue(item, depth + 1, budget)}</li>`)}</ol>`;
}

/**
 * Puts a text in quotes if it could pass for another value, or has spaces at an end.
 * @param {string} text
 * @returns {View}
 */
function shortText(text) {
  const needsQuotes = text === "" || text !== text.trim() || parseOrText(text) !== text;
  return html`<span class="text">${needsQuotes ? `"${exactText(text)}"` : exactText(text)}</span>`;
}

/**
 * @param {Record<string, unknown>} object
 * @param {number} depth
 * @param {Budget} budget
 * @param {{schema?: Schema, fixed?: string[]}} described
 * @returns {View}
 */
function members(object, depth, budget, { schema, fixed = [] }) {
  const properties = new Map(Object.entries(schema?.properties ?? {}));
  const names = [...new Set([...properties.keys(), ...Object.keys(object)])].filter((name) => Object.hasOwn(object, name));
  if (names.length === 0) return html`<p class="soft">No arguments.</p>`;
  const edit = editNames.find((pair) => pair.every((name) => typeof object[name] === "string")) ?? [];

  /** @param {string} name */
  const member = (name) => {
    const value = object[name];
    const isScript = scriptNames.includes(name) && typeof value === "string";
    const isBlock = isScript || (typeof value === "string" && value.includes("\n"));
    return html`
      <div class=${isBlock ? "block" : ""}>
        <dt title=${name}>${exactText(properties.get(name)?.title ?? name)}${fixed.includes(name) && html` <small>fixed</small>`}</dt>
        <dd>${isScript ? lines(value, budget) : anyValue(value, depth, budget)}</dd>
      </div>`;
  };
  return html`
    <dl class="members">
      ${names.filter((name) => !edit.includes(name)).map(member)}
      ${edit.length > 0 && html`<div class="block"><dt>the change</dt><dd>${diff(String(object[edit[0]]), String(object[edit[1]]), budget)}</dd></div>`}
    </dl>`;
}

/**
 * Shows one line with its tabs, and any other hidden character as an escape.
 * @param {string} line
 * @returns {string}
 */
const exactLine = (line) => line.split("\t").map(exactText).join("\t");

/**
 * Makes a box that scrolls. It says how long it is, so that no line goes unnoticed.
 * @param {View} content
 * @param {number} count of its lines
 * @returns {View}
 */
function box(content, count) {
  return html`
    <pre class="lines scrolls ${count > 200 ? "long" : ""}" tabindex="0">${content}</pre>
    ${count > 12 && html`<small>${counted(count, "line")} in all</small>`}`;
}

/**
 * @param {string} text
 * @param {Budget} budget
 * @returns {View}
 */
function lines(text, budget) {
  const all = text.replace(/\n$/, "").split("\n").map(exactLine);
  if (!take(budget, all.length)) return box(all.join("\n"), all.length);
  return box(all.map((line, i) => html`<span data-mark=${i + 1}>${line}</span>`), all.length);
}

/**
 * @param {string} before
 * @param {string} after
 * @param {Budget} budget
 * @returns {View}
 */
function diff(before, after, budget) {
  const all = diffLines(before, after);
  if (!take(budget, all.length)) return box(all.map(({ sign, text }) => `${sign} ${exactLine(text)}`).join("\n"), all.length);
  const tags = { " ": "span", "-": "del", "+": "ins" };
  return box(all.map(({ sign, text }) => html`<${tags[sign]} data-mark=${sign}>${exactLine(text)}<//>`), all.length);
}
