// What has become of a call, worked out from the events about it. A card and a session's
// conversation both tell it from here, so they never disagree.

/** @import { DecisionKind, RunEvent, View, Wait } from "../types.js" */

import { exactProse, exactText } from "../lib/exact.js";
import { isObject, parseOrText } from "../lib/json.js";
import { byWhom } from "../lib/me.js";
import { at } from "../lib/time.js";
import { html } from "../lib/ui.js";
import { gist } from "../lib/values.js";

/**
 * @typedef {"waiting" | "decided" | "running" | "done" | "failed" | "unknown" | "denied" | "blocked" | "expired" | "abandoned" | "cancelled"} State
 * @typedef {{by?: string, prompt?: string, starts_flow?: boolean, plan?: object}} Opening the first event of a run
 * @typedef {{kind: DecisionKind, by?: string, at: string, message?: string, args?: Record<string, unknown>}} Given
 * @typedef {Given & {to?: Wait}} Answer
 */

/** @type {Record<State, [look: string, label: string]>} */
const badges = {
  waiting: ["waiting", "Waiting"],
  decided: ["busy", "Answered"],
  running: ["busy", "Running"],
  done: ["good", "Done"],
  failed: ["bad", "Failed"],
  unknown: ["bad", "Outcome unknown"],
  denied: ["plain", "Denied"],
  blocked: ["plain", "Not run"],
  expired: ["plain", "Expired"],
  abandoned: ["plain", "Dropped"],
  cancelled: ["plain", "Cancelled"],
};

/** @type {Record<DecisionKind, string>} */
const verdicts = { approved: "Approved", denied: "Denied", result: "Answered", error: "Answered with an error", abandoned: "Dropped for a new message" };

/** @type {Partial<Record<DecisionKind, string>>} for a call that was cut, and of which nobody knows how it ended */
const verdictsAfterCut = { approved: "Set to run again", denied: "Left without running it again", result: "Checked and given its result" };

export class CallRecord {
  /** @type {State} */
  state = "running";
  name = "";
  /** @type {unknown} */
  args;
  /** @type {string | undefined} */
  target;
  /** @type {Wait | undefined} its latest */
  wait;
  /** @type {Answer[]} a call can wait, and be answered, more than once */
  answers = [];
  /** @type {string | undefined} its result, or why it has none */
  content;
  /** @type {Set<CallRecord>} the calls of the sub-agent that it has started, at any depth */
  inner = new Set();
  /** Says that its tool has started since its latest wait began. */
  hasRun = false;
  /** It is false if the events about the call lie too far back, so that only its answer is known. */
  hasEvents = true;
  /** When and by whom it was ended with no answer. */
  end = { at: "", by: "" };

  /** @type {{by?: string, at: string} | undefined} of the message that answers its latest wait */
  #sender;
  /** @type {Answer | undefined} to its latest wait */
  #answer;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /**
   * Takes an event about the call.
   * @param {RunEvent} event
   * @param {Opening} opening that of the event's run
   */
  note({ type, time, data }, opening) {
    this.name ||= data.tool_name ?? "";
    switch (type) {
      case "run_started":
        this.#noteAnswer(answerIn(data.answers, this.id, time), data.by);
        break;
      case "tool_answered":
        this.#noteAnswer(answerOf(data.approval, data.error !== undefined, this.#sender?.at ?? time), this.#sender?.by);
        break;
      case "message_delivered":
        this.#sender = data.kind === "answer" ? { by: data.by, at: data.arrived_at } : undefined;
        break;
      case "tool_started":
        this.state = "running";
        this.hasRun = true;
        this.args = data.args;
        this.target = data.target;
        break;
      case "tool_had_no_effect":
        this.hasRun = false;
        this.content = data.message;
        break;
      case "tool_deferred":
        this.beginWait(data);
        break;
      case "wait_ended":
        this.state = "running";
        break;
      case "wait_cancelled":
        this.state = "cancelled";
        this.end = { at: time, by: this.#closerIn(opening) };
        break;
      case "tool_finished":
        this.state = this.#finalState(data, time, opening);
        this.content = data.content;
        this.end = { at: time, by: this.#closerIn(opening) };
    }
  }

  /** @param {Wait} wait */
  beginWait(wait) {
    this.state = "waiting";
    this.wait = wait;
    this.hasRun = false;
    this.name = wait.tool_name;
    this.args = wait.args;
    this.target = wait.target;
    this.#sender = undefined;
    this.#answer = undefined;
  }

  /**
   * Takes the store's note of an answer, which is there before any run has taken that.
   * @param {Answer} decision
   */
  noteDecision(decision) {
    if (decision.kind === "abandoned" && this.state === "expired") return;
    if (this.#answer) Object.assign(this.#answer, { by: decision.by, at: decision.at });
    else this.#noteAnswer(decision);
  }

  /**
   * @param {Answer | undefined} answer
   * @param {string} [sender]
   */
  #noteAnswer(answer, sender) {
    if (!answer) return;
    this.#answer = { ...answer, by: answer.by ?? sender, to: this.wait };
    this.answers.push(this.#answer);
    if (this.state === "waiting") this.state = "decided";
  }

  /**
   * @param {{is_error?: boolean, denied?: boolean, outcome_unknown?: boolean}} end
   * @param {string} time
   * @param {Opening} opening
   * @returns {State}
   */
  #finalState(end, time, opening) {
    const { wait } = this;
    if (this.state === "waiting" && wait && (takesAnswer(wait) || end.is_error)) {
      if (wait.expires_at && Date.parse(wait.expires_at) <= Date.parse(time)) return "expired";
      return this.#isDroppedBy(opening) ? "abandoned" : "cancelled";
    }
    if (this.#answer?.kind === "abandoned") return "abandoned";
    if (this.#answer?.kind === "denied") return "denied";
    if (end.outcome_unknown) return "unknown";
    if (end.denied || (this.#answer?.kind === "approved" && !this.hasRun)) return "blocked";
    return end.is_error ? "failed" : "done";
  }

  /**
   * A run that brings a prompt drops the calls that wait, but for those in the background.
   * @param {Opening} opening
   * @returns {boolean}
   */
  #isDroppedBy(opening) {
    return Boolean(opening.prompt || opening.starts_flow) && !this.wait?.background;
  }

  /**
   * Returns who has closed the call without answering it, if a run shows that.
   * @param {Opening} opening
   * @returns {string}
   */
  #closerIn(opening) {
    const onlyCancels = !opening.plan;
    return onlyCancels || this.#isDroppedBy(opening) ? (opening.by ?? "") : "";
  }

  /** @returns {boolean} whether it waits, or its sub-agent does */
  isWaiting() {
    return this.state === "waiting" || (this.state === "running" && [...this.inner].some((call) => call.state === "waiting"));
  }

  /** @returns {boolean} whether it was cut, and nobody has found out how it ended */
  #isInDoubt() {
    const isResolved = this.#answer?.kind === "approved" || this.#answer?.kind === "result" || this.#answer?.kind === "error";
    return this.state === "unknown" || (this.wait?.kind === "uncertain" && !isResolved);
  }

  /** @returns {boolean} whether nothing more will become of it */
  isOver() {
    return !["waiting", "decided", "running"].includes(this.state);
  }

  /** @returns {[look: string, label: string]} */
  badge() {
    if (this.#isInDoubt()) return badges.unknown;
    if (this.isWaiting()) return badges.waiting;
    if (this.state === "done" && this.#answer?.kind === "result") return this.#isDeclined() ? ["plain", "Declined"] : ["good", "Answered"];
    if (this.state === "decided" && this.#answer?.kind === "approved") return ["busy", "Approved"];
    if (this.state === "decided" && this.#answer?.kind === "denied") return badges.denied;
    return badges[this.state];
  }

  /** @returns {{status: string, action?: string, values?: Record<string, unknown>, message?: string} | undefined} */
  answerToQuestion() {
    const result = this.name === "ask_human" && parseOrText(this.content ?? "");
    return isObject(result) ? { status: "", ...result } : undefined;
  }

  /** @returns {boolean} */
  #isDeclined() {
    return this.answerToQuestion()?.status === "cancelled";
  }

  /** @returns {string[]} who has decided what and when, and how a wait with no answer ended */
  decisions() {
    const sentences = this.answers.map((answer) => {
      const afterCut = answer.to?.kind === "uncertain" && verdictsAfterCut[answer.kind];
      const verdict = answer === this.#answer && this.#isDeclined() ? "Declined" : afterCut || verdicts[answer.kind];
      const comment = answer.message ? `: “${exactProse(answer.message)}”` : ".";
      return `${verdict}${byWhom(answer.by)} ${at(answer.at)}${changesIn(answer)}${comment}`;
    });
    if (this.state === "expired") sentences.push(`It expired ${at(this.wait?.expires_at ?? this.end.at)}, with no answer.`);
    if (this.state === "cancelled") sentences.push(`Cancelled${byWhom(this.end.by)} ${at(this.end.at)}.`);
    if (this.state === "abandoned" && !this.#answer) sentences.push(`Dropped with no answer${byWhom(this.end.by)} ${at(this.end.at)}.`);
    return sentences;
  }

  /** @returns {string} what the answer has led to, if there is more to say */
  consequence() {
    if (this.#isInDoubt()) return "It started, and nobody knows how it ended.";
    if (this.state === "waiting" && this.answers.length > 0) return "It now waits for another answer.";
    if (this.#answer?.kind !== "approved" || !this.hasEvents) return "";
    /** @type {Partial<Record<State, string>>} */
    const sentences = {
      decided: "It has not started yet.",
      running: "It is running.",
      done: "It has run.",
      failed: `It ran and failed: ${gist(this.content)}`,
      blocked: exactProse(this.content ?? "It did not run."),
      cancelled: "It did not run.",
    };
    return sentences[this.state] ?? "";
  }
}

/**
 * Words how an approver has changed a call's arguments, if at all.
 * @param {Answer} answer
 * @returns {string}
 */
function changesIn({ args, to }) {
  if (!args || !to) return "";
  const before = new Map(Object.entries(to.args));
  const after = new Map(Object.entries(args));
  const names = [...new Set([...before.keys(), ...after.keys()])].filter((name) => !to.fixed?.includes(name));
  const changed = names.filter((name) => JSON.stringify(before.get(name)) !== JSON.stringify(after.get(name)));
  const changes = changed.map((name) => `${exactText(name)} changed from ${gist(before.get(name))} to ${gist(after.get(name))}`);
  return changes.length > 0 ? `, with ${changes.join(" and ")}` : "";
}

/**
 * @param {Wait} wait
 * @returns {boolean}
 */
export const takesAnswer = (wait) => wait.kind !== "time" && wait.kind !== "signal";

/**
 * @param {{approved: boolean, by?: string, message?: string, args?: Record<string, unknown>} | undefined} approval
 * @param {boolean} isError
 * @param {string} time
 * @returns {Answer}
 */
function answerOf(approval, isError, time) {
  if (!approval) return { kind: isError ? "error" : "result", at: time };
  return { kind: approval.approved ? "approved" : "denied", by: approval.by, at: time, message: approval.message, args: approval.args };
}

/**
 * @param {Record<string, Record<string, any>> | undefined} answers those of a request
 * @param {string} id
 * @param {string} time
 * @returns {Answer | undefined}
 */
function answerIn(answers, id, time) {
  if (!answeredIn(answers).includes(id)) return undefined;
  return answerOf(answers?.approvals?.[id], answers?.errors?.[id] !== undefined, time);
}

/**
 * @param {Record<string, Record<string, unknown>> | undefined} answers those of a request
 * @returns {string[]} the ids of their calls
 */
export const answeredIn = (answers) => Object.values(answers ?? {}).flatMap(Object.keys);

/**
 * @param {{record: CallRecord}} props
 * @returns {View}
 */
export function Decisions({ record }) {
  return record.decisions().map((sentence) => html`<p class="text">${sentence}</p>`);
}
