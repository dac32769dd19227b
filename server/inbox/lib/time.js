// Times, by the server's clock.

/** @import { View } from "../types.js" */

import { now } from "./api.js";
import { counted, html } from "./ui.js";

/** @type {[string, number][]} */
const units = [["day", 86_400], ["hour", 3600], ["minute", 60], ["second", 1]];

/**
 * Words a length of time, in the largest unit of which it has two.
 * @param {number} seconds
 * @returns {string}
 */
function duration(seconds) {
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  // Three days that were set a moment ago are still three.
  return counted(Math.floor(seconds / size + 0.02), unit);
}

/**
 * @param {string} time
 * @returns {number} negative if the time has passed
 */
export const secondsUntil = (time) => (Date.parse(time) - now()) / 1000;

/**
 * @param {string} time
 * @returns {string}
 */
export const timeLeft = (time) => `${duration(Math.max(0, secondsUntil(time)))} left`;

const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

/**
 * Returns "at 14:05", or "on 3 Jan 2027 at 14:05" for another day.
 * @param {string} time
 * @returns {string}
 */
export function at(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date(now()).toDateString();
  return `${isToday ? "" : `on ${dayFormat.format(date)} `}at ${clockFormat.format(date)}`;
}

/**
 * Shows how far a time is from now.
 * @param {{time: string}} props
 * @returns {View}
 */
export function When({ time }) {
  const seconds = secondsUntil(time);
  let words = "just now";
  if (seconds >= 1) words = `in ${duration(seconds)}`;
  if (seconds <= -60) words = seconds > -120 ? "a minute ago" : `${duration(-seconds)} ago`;
  return html`<time datetime=${time} title=${at(time)}>${words}</time>`;
}
