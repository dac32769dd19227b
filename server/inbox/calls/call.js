// One wait of a call, as a card has it. It claims only what the server has said, and it
// sends nothing but when a person presses a button.

/** @import { CallView, Listed, Pending } from "../types.js" */
/** @import { Answer } from "./attempt.js" */

import { NoReply, Refusal, explain, get, sessionPath } from "../lib/api.js";
import { draftOf } from "../lib/drafts.js";
import { secondsUntil } from "../lib/time.js";
import { redraw } from "../lib/ui.js";
import { Attempt } from "./attempt.js";
import { CallRecord } from "./record.js";

/** For how long after its answer a call is asked about although no event tells of it, in seconds. */
const maxSilence = 600;

/**
 * @param {Listed} listed
 * @returns {string}
 */
export const keyOf = (listed) => JSON.stringify([listed.tenant, listed.session, listed.tool_call_id, listed.since]);

export class Call {
  /** @type {CallView & {waiting: Pending} | undefined} as it was when it last waited */
  details;
  /** @type {CallRecord | undefined} is set once it no longer waits */
  record;
  isSessionGone = false;
  /** @type {Attempt[]} this page's, the latest last */
  attempts = [];

  problem = "";
  isSelected = false;
  /** An answer was refused since the spec has changed, and the person has then chosen to go on. */
  hasDrifted = false;
  allowsDrift = false;

  /** @param {Listed} listed */
  constructor(listed) {
    this.listed = listed;
    this.key = keyOf(listed);
  }

  get draft() {
    const { tenant = "", session, tool_call_id: id, since } = this.listed;
    return draftOf("session", tenant, session, id, since);
  }

  /**
   * An unsure call was sent an answer, and no reply came. A closed one takes none.
   * @returns {"loading" | "open" | "sending" | "unsure" | "closed"}
   */
  get phase() {
    if (this.hasAttempt("sending")) return "sending";
    if (this.record || this.hasAttempt("arrived")) return "closed";
    if (!this.details) return "loading";
    return this.hasAttempt("unknown") ? "unsure" : "open";
  }

  /**
   * @param {Attempt["result"]} result
   * @returns {boolean}
   */
  hasAttempt(result) {
    return this.attempts.some((attempt) => attempt.result === result);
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
    if (!record) return false;
    const waitsAgain = record.wait !== this.details?.waiting;
    const isLongAgo = !record.hasEvents && secondsUntil(record.answers.at(-1)?.at ?? "") < -maxSilence;
    return this.isSessionGone || record.isOver() || waitsAgain || isLongAgo;
  }

  /** Asks the server about the call, and about the answers that have got no reply. */
  async refresh() {
    const before = this.#progress();
    const unknown = this.attempts.filter((attempt) => attempt.result === "unknown");
    const view = await this.#read(unknown.map((attempt) => attempt.key));
    const isOutdated = before !== this.#progress() || this.phase === "sending";
    if (!view || isOutdated) return;

    const found = unknown.filter((attempt) => view.stored_keys?.includes(attempt.key));
    for (const attempt of found) {
      attempt.result = "arrived";
      this.#noteArrival(attempt);
    }
    // The server reads the keys last, so such an answer may be newer than the rest of the view.
    if (view.waiting && found.length === 0) this.#noteWaiting({ ...view, waiting: view.waiting });
    if (!view.waiting) this.#noteEnd(view);
    redraw();
  }

  /** @returns {string} changes whenever an answer is sent, or its fate is learned */
  #progress() {
    return this.attempts.map((attempt) => attempt.result).join();
  }

  /**
   * @param {string[]} keys
   * @returns {Promise<CallView | undefined>}
   */
  async #read(keys) {
    const { tool_call_id: id, since } = this.listed;
    try {
      return await get(sessionPath(this.listed, `/calls/${encodeURIComponent(id)}`, { since, key: keys.slice(-16) }));
    } catch (error) {
      this.isSessionGone = error instanceof Refusal && error.status === 404;
      if (this.isSessionGone) return {};
      if (!this.details) this.problem = `This call cannot be shown. ${explain(error)}`;
      return undefined;
    }
  }

  /** @param {Attempt} attempt */
  #noteArrival(attempt) {
    this.draft.markSent(attempt.draftKey);
    this.problem = "";
    this.isSelected = false;
  }

  /** @param {CallView & {waiting: Pending}} details */
  #noteWaiting(details) {
    if (!this.details) this.problem = "";
    if (this.phase === "unsure") this.problem = "Your answer has not arrived so far. You can send it again.";
    if (this.hasAttempt("arrived") || this.draft.isSent) {
      this.problem = "Your answer could not be used, so this waits again. The session says why.";
      this.draft.markUnsent();
    }
    this.details = details;
    this.record = undefined;
    this.attempts = this.attempts.filter((attempt) => attempt.result === "unknown");
  }

  /** @param {CallView} view */
  #noteEnd({ events = [], decision }) {
    const record = new CallRecord(this.listed.tool_call_id);
    if (this.details) record.beginWait(this.details.waiting);
    // A run in which this wait began also has what came before that.
    const start = events.findIndex((event) => event.type === "tool_deferred" && event.data.since === this.listed.since);
    for (const event of events.slice(start + 1)) record.note(event, events[0].data);
    if (decision) record.noteDecision(decision);
    record.hasEvents = events.length > 0;

    const isDecided = record.state !== "waiting" || record.answers.length > 0;
    for (const attempt of this.attempts) {
      if (isDecided && attempt.result === "unknown") attempt.result = "late";
    }
    this.record = record;
    this.problem = "";
    this.isSelected = false;
    if (this.draft.isSent && this.isSettled()) this.draft.clear();
  }

  /** @param {() => Answer} makeAnswer throws if the form has a mistake */
  async answer(makeAnswer) {
    if (!this.isOpen()) return;
    try {
      const attempt = new Attempt(makeAnswer(), this.draft.requestKey());
      this.attempts = [...this.attempts.filter(({ key }) => key !== attempt.key), attempt];
      this.problem = "";
      redraw();
      await attempt.send(this.listed, this.allowsDrift);
      this.#noteArrival(attempt);
    } catch (error) {
      this.hasDrifted ||= error instanceof Refusal && error.code === "spec_drift";
      this.problem = this.#wordsFor(error);
    }
    redraw();
    if (this.phase !== "unsure") await this.refresh(); // that one is left to the next poll
  }

  /**
   * Says why an answer has failed, with labels in place of the server's ids.
   * @param {unknown} error
   * @returns {string}
   */
  #wordsFor(error) {
    if (error instanceof NoReply) return "The server did not answer, so it is not known whether your answer arrived. This card will say when it knows.";
    const { tool_call_id: id, tool_name: name } = this.listed;
    let words = (error instanceof Error ? error.message : String(error))
      .replaceAll(`the answer to ${id} (${name}): `, "")
      .replaceAll(`the call ${id}`, "this call")
      .replaceAll(`the args for ${id}`, "the arguments")
      .replaceAll("its args", "the arguments")
      .replaceAll(id, "this call");
    for (const field of this.details?.waiting.form?.fields ?? []) {
      words = words.replaceAll(`the field ${JSON.stringify(field.name)}`, () => `“${field.label}”`);
    }
    const isDrift = error instanceof Refusal && error.code === "spec_drift";
    return (isDrift ? "Nothing was sent, because the spec has changed while this waited. " : "") + explain(words);
  }
}
