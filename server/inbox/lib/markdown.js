// Shows a model's text as Markdown. Only the parser is a library's: each element is made here,
// so HTML stays text, no image is loaded, and a link shows where it leads.

/** @import { View } from "../types.js" */
/** @import { MarkedToken, Token, Tokens } from "../vendor/marked.js" */

import { useMemo } from "../vendor/hooks.js";
import { Lexer } from "../vendor/marked.js";
import { exactProse, exactText } from "./exact.js";
import { html } from "./ui.js";

const maxLength = 60_000;
const maxDepth = 30;

/** Is a parser that gives up on a text which would cost far more than its length, to read or to draw. */
class BoundedLexer extends Lexer {
  #depth = 0;
  #budget;

  /** @param {string} text */
  constructor(text) {
    super({ gfm: true, breaks: true });
    this.#budget = 1000 + 20 * text.length;
  }

  /**
   * @template T
   * @param {number} cost
   * @param {() => T} read
   * @returns {T}
   */
  #spend(cost, read) {
    this.#budget -= cost;
    if (this.#budget < 0 || this.#depth > maxDepth) throw new Error("the text is too tangled");
    this.#depth++;
    const tokens = read();
    this.#depth--;
    return tokens;
  }

  /** @type {Lexer["blockTokens"]} */
  blockTokens = (/** @type {string} */ text, /** @type {any[]} */ ...rest) => this.#spend(text.length, () => /** @type {any} */ (super.blockTokens(text, ...rest)));

  /** @type {Lexer["inlineTokens"]} */
  inlineTokens = (text, tokens) => this.#spend(text.length, () => super.inlineTokens(text, tokens));

  /** @type {Lexer["inline"]} is called for each cell of a table, also for those that pad a short row */
  inline = (text, tokens) => this.#spend(20, () => super.inline(text, tokens));
}

/**
 * @param {{text: string}} props
 * @returns {View}
 */
export function Markdown({ text }) {
  return useMemo(() => formatted(text) ?? html`<p class="text">${exactProse(text)}</p>`, [text]);
}

/**
 * @param {string} text
 * @returns {View} undefined if the text is too much for the parser
 */
function formatted(text) {
  if (text.length > maxLength) return undefined;
  try {
    return html`<div class="markdown">${all(new BoundedLexer(text).lex(text))}</div>`;
  } catch {
    return undefined;
  }
}

/**
 * @param {Token[]} tokens
 * @returns {View}
 */
const all = (tokens) => tokens.map((token) => one(/** @type {MarkedToken} */ (token)));

/**
 * @param {MarkedToken} token
 * @returns {View}
 */
function one(token) {
  switch (token.type) {
    case "paragraph":
      return html`<p dir="auto">${all(token.tokens)}</p>`;
    case "heading": // no real heading, which would pass for a part of the page
      return html`<p class="heading" dir="auto">${all(token.tokens)}</p>`;
    case "blockquote":
      return html`<blockquote>${all(token.tokens)}</blockquote>`;
    case "list":
      return list(token);
    case "table":
      return table(token);
    case "code":
      return html`<pre>${exactProse(token.text)}</pre>`;
    case "hr":
      return html`<hr />`;
    case "strong":
      return html`<strong>${all(token.tokens)}</strong>`;
    case "em":
      return html`<em>${all(token.tokens)}</em>`;
    case "del":
      return html`<del>${all(token.tokens)}</del>`;
    case "codespan":
      return html`<code>${exactProse(token.text)}</code>`;
    case "br":
      return html`<br />`;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "link":
      return link(token.href, token.text, all(token.tokens));
    case "image":
      return link(token.href, "", `Image: ${exactProse(token.text) || "not loaded"}`);
    case "text":
      return token.tokens ? all(token.tokens) : exactProse(withoutEntities(token.text));
    case "escape":
      return token.text;
    case "space":
      return null;
    default: // HTML, and the definition of a link
      return html`<span class="text">${exactProse(token.raw)}</span>`;
  }
}

/**
 * @param {Tokens.List} token
 * @returns {View}
 */
function list(token) {
  const items = token.items.map((item) => html`<li>${all(item.tokens)}</li>`);
  return token.ordered ? html`<ol start=${token.start}>${items}</ol>` : html`<ul>${items}</ul>`;
}

/**
 * @param {Tokens.Table} token
 * @returns {View}
 */
function table(token) {
  /** @param {Tokens.TableCell[]} cells */
  const row = (cells) => html`<tr>${cells.map((cell) => html`<${cell.header ? "th" : "td"} class=${cell.align}>${all(cell.tokens)}<//>`)}</tr>`;
  return html`
    <div class="scrolls" tabindex="0">
      <table>
        <thead>${row(token.header)}</thead>
        <tbody>${token.rows.map(row)}</tbody>
      </table>
    </div>`;
}

/**
 * Makes a link to the web or to a mail address. Any other target is only shown.
 * @param {string} href
 * @param {string} text as it was written
 * @param {View} label
 * @returns {View}
 */
function link(href, text, label) {
  const url = URL.parse(withoutEntities(href));
  if (!url || !["http:", "https:", "mailto:"].includes(url.protocol)) {
    return html`${label} <span class="destination">(${exactText(href)})</span>`;
  }
  // What stands before an @ could pass for the host.
  url.username = "";
  url.password = "";
  const showsItself = [text, `${text}/`, `mailto:${text}`].includes(url.href);
  const anchor = html`<a href=${url.href} target="_blank" rel="noopener noreferrer">${label}</a>`;
  return showsItself ? anchor : html`${anchor} <span class="destination">(${url.href})</span>`;
}

const entities = new Map([["&amp;", "&"], ["&lt;", "<"], ["&gt;", ">"], ["&quot;", '"'], ["&#39;", "'"], ["&nbsp;", " "]]);

/**
 * Reads the entities that models write. Any other stays as it is.
 * @param {string} text
 * @returns {string}
 */
const withoutEntities = (text) => text.replace(/&#?\w+;/g, (entity) => entities.get(entity) ?? entity);
