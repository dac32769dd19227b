// One wait of a call, as a card has it: what is known of it, and the way of an answer to the server.
// It claims only what the server has said.

/** @import { CallView, Listed, Pending } from "../types.js" */

import { NoReply, Refusal, explain, get, post, queryText, sessionPath } from "../lib/api.js";
import { draftOf } from "../lib/drafts.js";
import { secondsUntil } from "../lib/time.js";
import { redraw } from "../lib/ui.js";
import { CallRecord } from "./record.js";

/** @typedef {[group: "calls" | "errors" | "approvals", value: unknown]} Answer */

/**
 * @param {Listed} listed
 * @returns {string}
 */
export const keyOf = (listed) => JSON.stringify([listed.tenant, listed.session, listed.tool_call_id, listed.since]);

export class Call {
  /**
   * An unsure call was sent an answer, and no reply came. A closed one takes none.
   * @type {"loading" | "open" | "sending" | "unsure" | "closed"}
   */
  phase = "loading";
  /** @type {CallView & {waiting: Pending} | undefined} as it was when it last waited */
  details;
  /** @type {CallRecord | undefined} of a closed one, unless its session is gone */
  record;
  problem = "";
  isSelected = false;
  isSessionGone = false;
  /** The server has stored this page's answer. */
  isOurs = false;
  /** This page's answer came too late. */
  wasTooLate = false;
  /** An answer was refused since the spec has changed, and the person has then chosen to go on. */
  hasDrifted = false;
  allowsDrift = false;

  /** @type {(() => Promise<unknown>) | undefined} repeats the answer that got no reply, with its key */
  #resend;
  /** Puts back what was typed for an answer that has arrived, in case that cannot be used. */
  #restoreDraft = () => {};
  /** Counts the answers sent, so that a reading from before one is not taken for news. */
  #sent = 0;

  /** @param {Listed} listed */
  constructor(listed) {
    this.listed = listed;
    this.key = keyOf(listed);
  }

  get draft() {
    const { tenant = "", session, tool_call_id: id, since } = this.listed;
    return draftOf("session", tenant, session, id, since);
  }

  /** @returns {boolean} */
  isOpen() {
    return (this.phase === "open" || this.phase === "unsure") && !this.hasExpired();
  }

  /** @returns {boolean} */
  hasExpired() {
    const expiry = this.details?.waiting.expires_at;
    return Boolean(expiry && secondsUntil(expiry) <= 0);
  }

  /** @returns {boolean} whether there is nothing more to learn of it */
  isSettled() {
    const { record } = this;
    if (this.phase !== "closed" || !record) return false;
    const waitsAgain = record.wait !== this.details?.waiting;
    return this.isSessionGone || record.isOver() || waitsAgain || record.isOutOfSight();
  }

  /** Asks the server about the call. It throws only if no reply comes. */
  async refresh() {
    const sent = this.#sent;
    const { tool_call_id: id, since } = this.listed;
    /** @type {CallView} */
    let view = {};
    try {
      view = await get(sessionPath(this.listed, `/calls/${encodeURIComponent(id)}`, { since }));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.isSessionGone = error.status === 404;
      if (!this.isSessionGone) return void (this.problem = explain(error));
    }
    if (sent !== this.#sent || this.phase === "sending") return;

    if (view.waiting) this.#reopen({ ...view, waiting: view.waiting });
    else await this.#close(view);
    redraw();
  }

  /** @param {CallView & {waiting: Pending}} details */
  #reopen(details) {
    if (this.phase === "closed" && this.isOurs) {
      this.problem = "Your answer could not be used, so this waits again. The session says why.";
      this.#restoreDraft();
    }
    if (this.phase === "unsure") this.problem = "Your answer has not arrived so far. You can send it again.";
    if (this.phase !== "unsure") this.phase = "open";
    this.details = details;
    this.record = undefined;
    this.isOurs = false;
    this.wasTooLate = false;
  }

  #noteArrival() {
    this.isOurs = true;
    this.#restoreDraft = this.draft.take();
  }

  /** @param {CallView} view */
  async #close(view) {
    const record = new CallRecord(this.listed.tool_call_id);
    if (this.details) record.beginWait(this.details.waiting);
    const [first, ...later] = view.events ?? [];
    // A run in which this wait began also has what came before that.
    const start = later.findIndex((event) => event.type === "tool_deferred" && event.data.since === this.listed.since);
    const news = start >= 0 ? later.slice(start + 1) : (view.events ?? []);
    for (const event of news) record.note(event, first.data);
    if (view.decision) record.noteDecision(view.decision);
    record.hasEvents = Boolean(first);

    if (this.#resend && record.answers.length > 0) await this.#learnWhose(this.#resend);
    this.record = record;
    this.phase = "closed";
    this.problem = "";
    this.isSelected = false;
  }

  /**
   * Finds out whether the answer that a call has is the one that got no reply. The call takes
   * no other now, and the server knows ours by its key.
   * @param {() => Promise<unknown>} resend
   */
  async #learnWhose(resend) {
    try {
      await resend();
      this.#noteArrival();
    } catch (error) {
      if (error instanceof NoReply) throw error;
      this.wasTooLate = true;
    }
    this.#resend = undefined;
  }

  /** @param {() => Answer} makeAnswer throws if the form has a mistake */
  async answer(makeAnswer) {
    if (!this.isOpen()) return;
    const before = this.phase;
    this.#sent++;
    this.phase = "sending";
    this.problem = "";
    redraw();
    try {
      const [group, value] = makeAnswer();
      await this.#send({ [group]: { [this.listed.tool_call_id]: value } }, `${this.draft.requestKey()}-${labelOf(group, value)}`);
      this.#noteArrival();
      this.phase = "closed";
      this.isSelected = false;
    } catch (error) {
      this.#noteFailure(error, before);
    }
    this.#sent++;
    redraw();
    await this.refresh().catch(() => {}); // the list's poll asks again
  }

  /**
   * @param {object} answers
   * @param {string} key
   */
  async #send(answers, key) {
    const { spec, session, tenant, since } = this.listed;
    const asMessage = () => post(sessionPath(this.listed, "/messages"), { deferred_tool_results: answers, since }, key);
    const body = { spec, session, allow_drift: this.allowsDrift, deferred_tool_results: answers };
    const asRun = () => post(`v1/runs${queryText({ tenant })}`, body, key);

    /** @param {() => Promise<unknown>} request */
    const attempt = async (request) => {
      await request().catch((error) => {
        if (error instanceof NoReply) this.#resend = request;
        throw error;
      });
      this.#resend = undefined;
    };

    // A session takes a message also during a run. Only a request for a run can allow a
    // drift, or reach a store that keeps no messages.
    try {
      if (!this.allowsDrift) return await attempt(asMessage);
    } catch (error) {
      if (!(error instanceof Refusal && error.reason === "no_mailbox")) throw error;
    }
    // Such a request cannot name the wait that it is for.
    const view = await get(sessionPath(this.listed, `/calls/${encodeURIComponent(this.listed.tool_call_id)}`, { since }));
    if (!view.waiting) throw new Refusal(409, { message: "the session is busy, or this has an answer already" });
    await attempt(asRun);
  }

  /**
   * @param {unknown} error
   * @param {Call["phase"]} before
   */
  #noteFailure(error, before) {
    if (error instanceof NoReply) {
      this.phase = "unsure";
      this.problem = "The server did not answer, so it is not known whether your answer arrived. This card will say when it knows.";
      return;
    }
    this.phase = before;
    this.problem = explain(new Error(this.#inOwnWords(error instanceof Error ? error.message : String(error))));
    if (!(error instanceof Refusal)) return;
    this.wasTooLate = ["answered", "expired", "waits_again"].includes(error.reason ?? "");
    if (error.code === "spec_drift") {
      this.hasDrifted = true;
      this.problem = `Nothing was sent, because the spec has changed while this waited. ${this.problem}`;
    }
  }

  /**
   * Puts labels in place of the ids in a message of the server's.
   * @param {string} message
   * @returns {string}
   */
  #inOwnWords(message) {
    const { tool_call_id: id, tool_name: name } = this.listed;
    let words = message
      .replaceAll(`the answer to ${id} (${name}): `, "")
      .replaceAll(`the call ${id}`, "this call")
      .replaceAll(`the args for ${id}`, "the arguments")
      .replaceAll("its args", "the arguments")
      .replaceAll(id, "this call");
    for (const field of this.details?.waiting.form?.fields ?? []) {
      words = words.replaceAll(`the field ${JSON.stringify(field.name)}`, () => `“${field.label}”`);
    }
    return words;
  }
}

/**
 * Tells apart the answers that one draft can make, since each needs a key of its own.
 * @param {Answer[0]} group
 * @param {any} value
 * @returns {string}
 */
const labelOf = (group, value) => encodeURIComponent([group, value?.approved, value?.status, value?.action].join().toWellFormed()).slice(0, 150);
