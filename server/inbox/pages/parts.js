// What several pages have in common.

/** @import { View } from "../types.js" */

import { useEffect, useRef, useState } from "../vendor/hooks.js";
import { go, linkTo, linkWith, replace } from "../lib/address.js";
import { Refusal, explain } from "../lib/api.js";
import { exactText } from "../lib/exact.js";
import { html, onSubmit, valueOf } from "../lib/ui.js";

/** How long after the last key a search is made, in milliseconds. */
const typingPause = 200;

/**
 * Stands for content that has not come yet, or was refused.
 * @param {{refusal?: unknown}} props
 * @returns {View}
 */
export function Absent({ refusal }) {
  if (!refusal) return html`<p class="empty loading">Loading…</p>`;
  const lacksRight = refusal instanceof Refusal && refusal.reason === "forbidden";
  return html`
    <div class="empty" role="alert">
      <p>${lacksRight ? "Your access does not include reading this." : explain(refusal)}</p>
      <p><a href=${linkTo([])}>Go to the inbox</a></p>
    </div>`;
}

/**
 * @param {{title: string, refusal?: unknown}} props
 * @returns {View}
 */
export const Unready = ({ title, refusal }) => html`<h1>${title}</h1><${Absent} refusal=${refusal} />`;

/**
 * Is a box for the parameter q of the address.
 * @param {{params: URLSearchParams, label: string}} props
 * @returns {View}
 */
export function SearchBox({ params, label }) {
  const inAddress = params.get("q") ?? "";
  const [text, setText] = useState(inAddress);
  const searched = useRef(inAddress);
  if (inAddress !== searched.current) { // a link or Back has changed it
    searched.current = inAddress;
    setText(inAddress);
  }
  const search = () => {
    searched.current = text;
    replace(linkWith({ q: text }));
  };
  useEffect(() => {
    const timer = text === inAddress ? 0 : setTimeout(search, typingPause);
    return () => clearTimeout(timer);
  }, [text]);

  /** @param {Event} event */
  const onInput = (event) => setText(valueOf(event));
  return html`
    <form role="search" onSubmit=${onSubmit(search)}>
      <input type="search" maxlength="200" aria-label=${label} placeholder=${label} value=${text} onInput=${onInput} />
    </form>`;
}

/**
 * Is a menu for one parameter of the address. Its first option is for none.
 * @param {{params: URLSearchParams, name: string, label: string, options: [value: string, label: string][]}} props
 * @returns {View}
 */
export function Choice({ params, name, label, options }) {
  const chosen = params.get(name) ?? "";
  const isListed = options.some(([value]) => value === chosen);
  /** @param {Event} event */
  const onChange = (event) => go(linkWith({ [name]: valueOf(event) }));
  return html`
    <select aria-label=${label} value=${chosen} onChange=${onChange}>
      ${options.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}
      ${!isListed && html`<option value=${chosen}>${exactText(chosen)}</option>`}
    </select>`;
}
