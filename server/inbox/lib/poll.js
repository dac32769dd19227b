// Keeps what is on the page up to date, by short requests that hold no connection.

import { useEffect, useMemo } from "../vendor/hooks.js";
import { NoReply, get } from "./api.js";
import { redraw } from "./ui.js";

const shownInterval = 1500;
const hiddenInterval = 20_000;

/** Says that the last poll got no reply. */
export const connection = { isLost: false };

/**
 * Repeats a step, one at a time.
 * @template T
 */
export class Poll {
  /** @type {T | undefined} what the last step that succeeded has returned */
  value;
  /** @type {unknown} why the last step was refused, if it was */
  refusal;

  #step;
  #timer = 0;
  #isStopped = false;
  #current = Promise.resolve();
  /** @type {Promise<void> | undefined} */
  #next;

  /** @param {() => Promise<T>} step */
  constructor(step) {
    this.#step = step;
  }

  /**
   * Takes a step as soon as the one under way has ended.
   * @returns {Promise<void>} settles after that step, and never fails
   */
  refresh() {
    this.#next ??= this.#current.then(() => {
      this.#next = undefined;
      this.#current = this.#take();
      return this.#current;
    });
    return this.#next;
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #take() {
    clearTimeout(this.#timer);
    if (this.#isStopped) return;
    try {
      this.value = await this.#step();
      this.refusal = undefined;
      connection.isLost = false;
    } catch (error) {
      connection.isLost = error instanceof NoReply;
      if (!connection.isLost) this.refusal = error;
    }
    this.#timer = setTimeout(() => this.refresh(), document.hidden ? hiddenInterval : shownInterval);
    redraw();
  }
}

/**
 * Polls for as long as a component is drawn with the same key.
 * @template T
 * @param {unknown} key
 * @param {() => Promise<T>} step
 * @returns {Poll<T>}
 */
export function usePoll(key, step) {
  const poll = useMemo(() => new Poll(step), [key]);
  useEffect(() => {
    const refreshIfShown = () => document.hidden || poll.refresh();
    document.addEventListener("visibilitychange", refreshIfShown);
    poll.refresh();
    return () => {
      document.removeEventListener("visibilitychange", refreshIfShown);
      poll.stop();
    };
  }, [poll]);
  return poll;
}

/**
 * Polls one address.
 * @param {string} path
 * @returns {Poll<any>}
 */
export const useGet = (path) => usePoll(path, () => get(path));
