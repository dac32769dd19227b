// One try to give a call its answer.

/** @import { Listed } from "../types.js" */

import { NoReply, Refusal, post, queryText, sessionPath } from "../lib/api.js";

/** @typedef {[group: "calls" | "errors" | "approvals", value: any]} Answer */

/** The reasons for which the server refuses an answer that comes too late. */
const lateReasons = ["answered", "expired", "waits_again"];

export class Attempt {
  /**
   * It is unknown after no reply has come, until the server has been asked about its key.
   * @type {"sending" | "unknown" | "arrived" | "late" | "refused"}
   */
  result = "sending";

  /**
   * @param {Answer} answer
   * @param {string} draftKey tells what had been typed for it from any later text
   */
  constructor([group, value], draftKey) {
    this.group = group;
    this.value = value;
    this.draftKey = draftKey;
    // One draft can make several answers, and each needs a key of its own.
    const button = [group, value?.approved, value?.status, value?.action].join().toWellFormed();
    this.key = `${draftKey}-${encodeURIComponent(button).slice(0, 150)}`;
  }

  /**
   * Sends the answer, for this one wait of its call. It notes the result, and throws unless the answer has arrived.
   * @param {Listed} call
   * @param {boolean} allowsDrift
   */
  async send(call, allowsDrift) {
    try {
      await this.#post(call, allowsDrift);
      this.result = "arrived";
    } catch (error) {
      this.result = "refused";
      if (error instanceof NoReply) this.result = "unknown";
      if (error instanceof Refusal && lateReasons.includes(error.reason ?? "")) this.result = "late";
      throw error;
    }
  }

  /**
   * A session takes a message also during a run. Only a request for a run can allow a drift,
   * or reach a store that keeps no messages.
   * @param {Listed} call
   * @param {boolean} allowsDrift
   * @returns {Promise<unknown>}
   */
  async #post(call, allowsDrift) {
    const { spec, session, tenant, since } = call;
    const message = { deferred_tool_results: { [this.group]: { [call.tool_call_id]: this.value } }, since };
    const startRun = () => post(`v1/runs${queryText({ tenant })}`, { ...message, spec, session, allow_drift: allowsDrift }, this.key);
    if (allowsDrift) return startRun();
    try {
      return await post(sessionPath(call, "/messages"), message, this.key);
    } catch (error) {
      if (error instanceof Refusal && error.reason === "no_mailbox") return startRun();
      throw error;
    }
  }
}
