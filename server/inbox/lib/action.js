// Something that a button has the server do.

import { useMemo } from "../vendor/hooks.js";
import { NoReply, explain } from "./api.js";
import { redraw } from "./ui.js";

export class Action {
  isBusy = false;
  /** Says why the last try failed, if it did. */
  problem = "";
  /** @type {unknown} */
  error;

  /**
   * Does the work, unless it is under way already, as after a double click.
   * @param {() => Promise<unknown>} work
   * @param {string} ifNoReply completes "it is not known whether…"
   */
  async run(work, ifNoReply) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.problem = "";
    this.error = undefined;
    redraw();
    try {
      await work();
    } catch (error) {
      this.error = error;
      this.problem = error instanceof NoReply ? `The server did not answer, so it is not known whether ${ifNoReply}` : explain(error);
    }
    this.isBusy = false;
    redraw();
  }
}

/** @returns {Action} */
export const useAction = () => useMemo(() => new Action(), []);
