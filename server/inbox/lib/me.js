// Who is using the page.

/** @import { Principal, Right } from "../types.js" */

import { storageSuffix } from "./api.js";
import { exactText } from "./exact.js";

const sharedName = "shared-token";
const nameKey = `compose.name${storageSuffix}`;

export const me = {
  /** @type {Principal | undefined} */
  principal: undefined,

  /**
   * @param {Right} right
   * @returns {boolean}
   */
  may: (right) => Boolean(me.principal?.can.some((has) => has === right || has === "admin")),

  /** @returns {boolean} whether the token is the one that has no name of its own */
  isShared: () => me.principal?.name === sharedName,

  /** @returns {string} the name that someone with the shared token has given for their approvals */
  givenName: () => localStorage.getItem(nameKey) ?? "",

  /** @param {string} name */
  giveName: (name) => localStorage.setItem(nameKey, name),
};

/**
 * Returns what to call someone whom the server has recorded.
 * @param {string} name
 * @returns {string}
 */
export function nameOf(name) {
  if (name === sharedName) return "someone with the shared token";
  return name === me.principal?.name ? "you" : exactText(name);
}

/**
 * @param {string} [name]
 * @returns {string} " by NAME", or nothing if it is not known who
 */
export const byWhom = (name) => (name ? ` by ${nameOf(name)}` : "");
