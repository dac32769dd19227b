// Shows arguments and results exactly, in a form that a person can read: a script as lines,
// an edit as a diff, and the rest as names and values.

/** @import { View } from "../types.js" */

import { useMemo } from "../vendor/hooks.js";
import { diffLines } from "./diff.js";
import { exactProse, exactText } from "./exact.js";
import { isObject, parseOrText } from "./json.js";
import { counted, html } from "./ui.js";

/** The names under which tools take the two sides of an edit. */
const editNames = [["old_text", "new_text"], ["old_string", "new_string"], ["old_str", "new_str"], ["oldText", "newText"]];
const scriptNames = ["script", "command", "code", "sql"];

/** Past these, a value is one block of text, which a browser lays out far more quickly. */
const maxLines = 2000;
const maxMembers = 200;
const maxDepth = 4;

/**
 * @param {{value: unknown, fixed?: string[]}} props fixed names the members that cannot be changed
 * @returns {View}
 */
export function Value({ value, fixed = [] }) {
  return useMemo(() => (isObject(value) ? members(value, 0, fixed) : anyValue(value, 0)), [value]);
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
 * @returns {View}
 */
function anyValue(value, depth) {
  if (typeof value === "string") return value.includes("\n") ? lines(value) : shortText(value);
  const size = isObject(value) || Array.isArray(value) ? Object.keys(value).length : 0;
  if (size === 0) return html`<code>${JSON.stringify(value)}</code>`;
  if (size > maxMembers || depth > maxDepth) return lines(JSON.stringify(value, null, 2));
  if (!Array.isArray(value)) return members(/** @type {Record<string, unknown>} */ (value), depth + 1, []);
  return html`<ol class="items">${value.map((item) => html`<li>${anyValue(item, depth + 1)}</li>`)}</ol>`;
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
 * @param {string[]} fixed
 * @returns {View}
 */
function members(object, depth, fixed) {
  const names = Object.keys(object);
  if (names.length === 0) return html`<p class="soft">No arguments.</p>`;
  const edit = editNames.find((pair) => pair.every((name) => typeof object[name] === "string")) ?? [];

  /** @param {string} name */
  const member = (name) => {
    const value = object[name];
    const isScript = scriptNames.includes(name) && typeof value === "string";
    const isBlock = isScript || (typeof value === "string" && value.includes("\n"));
    return html`
      <div class=${isBlock ? "block" : ""}>
        <dt>${exactText(name)}${fixed.includes(name) && html` <small>fixed</small>`}</dt>
        <dd>${isScript ? lines(value) : anyValue(value, depth)}</dd>
      </div>`;
  };
  return html`
    <dl class="members">
      ${names.filter((name) => !edit.includes(name)).map(member)}
      ${edit.length > 0 && html`<div class="block"><dt>the change</dt><dd>${diff(String(object[edit[0]]), String(object[edit[1]]))}</dd></div>`}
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
    <pre class="lines scrolls" tabindex="0">${content}</pre>
    ${count > 12 && html`<small>${counted(count, "line")} in all</small>`}`;
}

/**
 * @param {string} text
 * @returns {View}
 */
function lines(text) {
  const all = text.replace(/\n$/, "").split("\n").map(exactLine);
  if (all.length > maxLines) return box(all.join("\n"), all.length);
  return box(all.map((line, i) => html`<span data-mark=${i + 1}>${line}</span>`), all.length);
}

/**
 * @param {string} before
 * @param {string} after
 * @returns {View}
 */
function diff(before, after) {
  const all = diffLines(before, after);
  if (all.length > maxLines) return box(all.map(({ sign, text }) => `${sign} ${exactLine(text)}`).join("\n"), all.length);
  const tags = { " ": "span", "-": "del", "+": "ins" };
  return box(all.map(({ sign, text }) => html`<${tags[sign]} data-mark=${sign}>${exactLine(text)}<//>`), all.length);
}
