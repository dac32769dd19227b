// Talks to the server. Addresses are relative, so the page also works under a prefix.

/** @import { Place } from "../types.js" */

import { parse } from "./json.js";

/** @typedef {Record<string, string | string[] | undefined>} Query */

/** Keeps apart what is stored by servers under different prefixes of one origin. */
export const storageSuffix = location.pathname === "/" ? "" : location.pathname;

export const token = {
  key: `compose.token${storageSuffix}`,
  /** @returns {string} */
  get: () => localStorage.getItem(token.key) ?? "",
  /** @param {string} value */
  set: (value) => localStorage.setItem(token.key, value),
};

/** The server has refused a request, and nothing was changed. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{message?: string, code?: string, reason?: string}} error
   */
  constructor(status, { message, code, reason }) {
    super(message ?? `the server answered with the status ${status}`);
    this.status = status;
    this.code = code;
    this.reason = reason;
  }
}

/** No reply has come, or none that says whether the request took effect. */
export class NoReply extends Error {}

/** How long a reply may take, in milliseconds. Sending a body adds a millisecond for each 50 bytes. */
const replyTimeout = 10_000;

/** How far the server's clock is ahead of this one, in milliseconds. */
let clockOffset = 0;

/** @returns {number} the time by the server's clock */
export const now = () => Date.now() + clockOffset;

/** @param {Response} response */
function noteClock(response) {
  const offset = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  clockOffset = Math.abs(offset) > 5000 ? offset : 0; // the header has only whole seconds
}

/**
 * Returns a query's text, without its empty values.
 * @param {Query} query
 * @returns {string}
 */
export function queryText(query) {
  const params = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) {
      if (value) params.append(name, value);
    }
  }
  return params.size > 0 ? `?${params}` : "";
}

/**
 * Returns the address of a session, or of something in it.
 * @param {Place} place
 * @param {string} [rest]
 * @param {Query} [query]
 * @returns {string}
 */
export function sessionPath({ session, tenant }, rest = "", query = {}) {
  // A browser would take these for steps in the path.
  if (session === "." || session === "..") throw new Refusal(400, { message: `a browser cannot ask for a session that is named "${session}"; use the command` });
  return `v1/sessions/${encodeURIComponent(session)}${rest}${queryText({ ...query, tenant })}`;
}

/**
 * Makes a request, and returns once the headers of a successful reply are there.
 * @param {string} path
 * @param {RequestInit} [init]
 * @returns {Promise<Response>}
 */
export async function open(path, init = {}) {
  const headers = new Headers(init.headers);
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const response = await fetch(path, { ...init, headers, redirect: "manual" }).catch(() => Promise.reject(new NoReply()));
  // Only a proxy redirects, to its own page for signing in.
  if (response.type === "opaqueredirect") throw new Refusal(401, { message: "you are no longer signed in. Reload the page to sign in again" });
  noteClock(response);
  if (response.ok) return response;
  if (response.status >= 500) throw new NoReply();

  const body = await response.json().catch(() => null);
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new Refusal(response.status, body?.error ?? {});
}

/**
 * @param {string} path
 * @param {RequestInit} init
 * @param {number} timeout
 * @returns {Promise<any>}
 */
async function exchange(path, init, timeout) {
  const response = await open(path, { ...init, signal: AbortSignal.timeout(timeout) });
  try {
    return response.status === 204 ? null : parse(await response.text());
  } catch {
    throw new NoReply();
  }
}

/**
 * @param {string} path
 * @returns {Promise<any>}
 */
export const get = (path) => exchange(path, {}, replyTimeout);

/**
 * @param {string} path
 * @param {unknown} [body]
 * @param {string} [key] makes a repeat harmless
 * @returns {Promise<any>}
 */
export function post(path, body = {}, key) {
  const text = JSON.stringify(body);
  const headers = new Headers({ "Content-Type": "application/json" });
  if (key) headers.set("Idempotency-Key", key);
  return exchange(path, { method: "POST", headers, body: text }, replyTimeout + Math.round(text.length / 50));
}

/**
 * @param {string} path
 * @returns {Promise<null>}
 */
export const remove = (path) => exchange(path, { method: "DELETE" }, 6 * replyTimeout); // erasing can read the whole store

/**
 * @param {number} [length]
 * @returns {string}
 */
export function randomText(length = 24) {
  const letters = "abcdefghijkmnpqrstuvwxyz23456789";
  return Array.from(crypto.getRandomValues(new Uint8Array(length)), (byte) => letters[byte % letters.length]).join("");
}

/**
 * Words an error for a person. It leaves out the advice that the API gives to programs.
 * @param {unknown} error
 * @returns {string}
 */
export function explain(error) {
  if (error instanceof NoReply) return "The server does not answer.";
  const message = error instanceof Error ? error.message : String(error);
  const plain = message.replace(/ \((POST \/v1\/|"allow_drift"|"abandon")[^)]*\)|; a tenant's session needs .*/g, "");
  return plain.charAt(0).toUpperCase() + plain.slice(1) + (/[.?!]$/.test(plain) ? "" : ".");
}
