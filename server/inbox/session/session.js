// What the page knows of one session.

/** @import { UndeliveredMessage, HistoryPage, Overview, Place, Spec } from "../types.js" */

import { CallList } from "../calls/list.js";
import { Refusal, get, queryText, sessionPath } from "../lib/api.js";
import { SessionLog } from "./log.js";

/** How many runs are read at first, and by what that is multiplied to read more. */
const firstRuns = 50;
const growth = 8;
const maxRuns = 100_000;

export const cardsInSession = 10;

export class Session {
  /** @type {Overview | undefined} */
  overview;
  /** @type {Spec | undefined} none if the spec is not served */
  spec;
  /** @type {SessionLog | undefined} */
  log;
  /** Says that the log leaves out older runs. */
  hasEarlier = false;

  #runs = firstRuns;
  #needsRereading = true;

  /** @param {Place} place */
  constructor(place) {
    this.place = place;
    this.calls = new CallList({ ...place, include_others: "true", limit: String(cardsInSession) }, true);
  }

  async refresh() {
    // The overview comes first: a message that it no longer holds is then among the events.
    /** @type {Overview} */
    const overview = await get(sessionPath(this.place));
    if (overview.spec !== this.overview?.spec) this.spec = await this.#readSpec(overview.spec);
    await Promise.all([overview.run && this.#readEvents(), this.calls.refresh()]);
    this.calls.hideSettled();
    this.overview = overview;
  }

  /** Has the next refresh read further back. */
  wantEarlier() {
    this.#runs = Math.min(this.#runs * growth, maxRuns);
    this.#needsRereading = true;
  }

  /**
   * @param {string} name
   * @returns {Promise<Spec | undefined>}
   */
  async #readSpec(name) {
    try {
      return await get(`v1/specs/${encodeURIComponent(name)}${queryText({ tenant: this.place.tenant })}`);
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  async #readEvents() {
    if (this.log?.cursor && !this.#needsRereading) {
      return this.#readInto(this.log).catch((error) => {
        this.#needsRereading = error instanceof Refusal; // the session may have been deleted and begun anew
        throw error;
      });
    }
    const log = new SessionLog();
    await this.#readInto(log);
    if (log.lacksFlowStart && this.hasEarlier && this.#runs < maxRuns) {
      this.wantEarlier();
      await this.#readEvents();
      return;
    }
    this.log = log;
    this.#needsRereading = false;
  }

  /** @param {SessionLog} log */
  async #readInto(log) {
    for (let hasMore = true; hasMore; ) {
      const isFirst = !log.cursor;
      /** @type {HistoryPage} */
      const page = await get(sessionPath(this.place, "/events", isFirst ? { runs: String(this.#runs) } : { cursor: log.cursor }));
      for (const event of page.events) log.add(event);
      if (isFirst) this.hasEarlier = Boolean(page.has_earlier_runs);
      hasMore = page.more;
    }
  }

  /** @returns {boolean} whether a run is queued or under way */
  isBusy() {
    return Boolean(this.overview?.run && !this.overview.run.ended_at);
  }

  /** @returns {boolean} whether the last run has failed or was cancelled */
  isStopped() {
    return ["failed", "cancelled"].includes(this.overview?.run?.status ?? "");
  }

  /** @returns {UndeliveredMessage[]} the messages that are stored, and not in the log yet */
  held() {
    const { run, undelivered_messages: held = [] } = this.overview ?? {};
    /** @param {UndeliveredMessage} message */
    const hasStartedRun = (message) => message.arrived_at === run?.created_at && this.log?.seen.has(run.run_id);
    return held.filter((message) => !this.log?.delivered.has(message.arrived_at) && !hasStartedRun(message));
  }
}
