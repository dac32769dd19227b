// What the page shows is in the fragment of its address, such as "#/sessions?status=failed".

/** @import { Place } from "../types.js" */
/** @import { Query } from "./api.js" */

import { queryText } from "./api.js";
import { redraw } from "./ui.js";

/** @typedef {{parts: string[], params: URLSearchParams}} Address */

/** @returns {Address | undefined} undefined if the address has a wrong escape */
export function currentAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  try {
    return { parts: path.split("/").filter(Boolean).map(decodeURIComponent), params: new URLSearchParams(query.join("?")) };
  } catch {
    return undefined;
  }
}

/**
 * @param {(string | undefined)[]} parts
 * @param {Query} [query]
 * @returns {string}
 */
export function linkTo(parts, query = {}) {
  const path = parts.flatMap((part) => (part ? [encodeURIComponent(part.toWellFormed())] : []));
  return `#/${path.join("/")}${queryText(query)}`;
}

/**
 * @param {Place} place
 * @returns {string}
 */
export const linkToSession = ({ session, tenant }) => linkTo(["sessions", session, tenant]);

/**
 * Returns the current address with some parameters changed, on its first page unless they name another.
 * @param {Query} changes
 * @returns {string}
 */
export function linkWith(changes) {
  const { parts, params } = currentAddress() ?? { parts: [], params: new URLSearchParams() };
  const kept = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  return linkTo(parts, { ...kept, page: "", cursor: "", ...changes });
}

/** @param {string} link */
export function go(link) {
  location.hash = link;
}

/**
 * Goes to an address in place of the current one, so that Back skips that.
 * @param {string} link
 */
export function replace(link) {
  history.replaceState(null, "", link);
  redraw();
}
