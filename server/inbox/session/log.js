// Folds a session's events, over all its runs, into what its page shows.

/** @import { RunEvent, RunFile, Wait } from "../types.js" */

import { CallRecord, answeredIn, takesAnswer } from "../calls/record.js";
import { exactText } from "../lib/exact.js";
import { byWhom, nameOf } from "../lib/me.js";
import { at } from "../lib/time.js";
import { FlowState } from "./flowstate.js";

/**
 * @typedef {object} Entry one item of the conversation
 * @property {"user" | "model" | "call" | "output" | "note" | "error"} kind
 * @property {string} time
 * @property {number} depth how many sub-agents down it is
 * @property {boolean} isInLoop it belongs to one item or round of a flow
 * @property {string} [who]
 * @property {string} [text]
 * @property {string} [reasoning]
 * @property {string[]} [files] the names of attachments
 * @property {unknown} [value] a structured output
 * @property {CallRecord} [record]
 * @property {string} [step]
 */

export class SessionLog {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Map<string, CallRecord>} by id */
  calls = new Map();
  /** @type {Map<string, RunFile>} the latest of each name */
  files = new Map();
  /** @type {Map<string, {path: string[], text: string}>} the answers that are being written, by their paths */
  partials = new Map();
  /** @type {Map<string, number>} the seq of the last event of each run */
  seen = new Map();
  /** @type {Set<string>} when the messages arrived that have been delivered */
  delivered = new Set();
  /** @type {Record<string, unknown>} */
  inputs = {};
  /** @type {Record<string, unknown>} */
  context = {};
  /** @type {FlowState | undefined} the latest one */
  flow;
  /** Says that the log begins in the middle of that flow. */
  lacksFlowStart = false;
  /** Why the session last failed, unless it has been given another try since. */
  failure = "";
  /** Rises with each change. */
  version = 0;
  /** The "after" with which to ask for further events. */
  cursor = "";

  /** @type {Map<string, unknown>} the arguments that models have asked for, by call */
  #asked = new Map();
  /** @type {Map<string, string>} the steps of flows, by their calls */
  #steps = new Map();
  /** @type {Set<string>} the calls that have an entry */
  #entered = new Set();
  /** @type {import("../calls/record.js").Opening} of the current run */
  #run = {};
  /** @type {Entry | undefined} the prompt that the run began with, for as long as no other event has come */
  #firstPrompt;
  /** @type {string | undefined} who sent the last message that was delivered; its text comes next */
  #sender;

  /**
   * Takes a stored event, unless it has that already.
   * @param {RunEvent} event
   */
  add(event) {
    const seq = event.seq ?? 0;
    if (seq <= (this.seen.get(event.run_id) ?? 0)) return;
    this.seen.set(event.run_id, seq);
    this.cursor = `${event.run_id}.${seq}`;
    this.version++;
    if (event.type !== "message_delivered") this.#firstPrompt = undefined;
    this.#noteRun(event);
    this.#noteTalk(event);
    this.#noteCall(event);
    this.#noteStep(event);
    this.#noteAside(event);
  }

  /**
   * Takes a piece of an answer that is being written.
   * @param {string[]} path
   * @param {string} text
   */
  addDelta(path, text) {
    const key = path.join();
    this.partials.set(key, { path, text: (this.partials.get(key)?.text ?? "") + text });
    this.version++;
  }

  /** @returns {Wait[]} the waits for a time or a signal, and the calls in the background */
  waits() {
    const waits = [...this.calls.values()].flatMap((record) => (record.state === "waiting" && record.wait ? [record.wait] : []));
    return waits.filter((wait) => !takesAnswer(wait) || wait.background);
  }

  /**
   * @param {string[]} path
   * @returns {string} the name of whoever speaks at the end of a path
   */
  speaker(path) {
    const id = path.at(-1);
    if (!id) return "Model";
    const step = this.#steps.get(id);
    return exactText(this.calls.get(id)?.name || (step ? `Step ${step}` : "Sub-agent"));
  }

  /**
   * @param {string[]} path
   * @returns {boolean}
   */
  isInLoop(path) {
    return Boolean(this.#steps.get(path[0])?.includes("["));
  }

  /**
   * @param {RunEvent} event
   * @param {Omit<Entry, "time" | "depth" | "isInLoop">} entry
   * @returns {Entry}
   */
  #enter({ time, path }, entry) {
    const isInLoop = this.isInLoop([...path, entry.record?.id ?? ""]);
    const depth = path.filter((id) => this.calls.get(id)?.name).length; // a flow's question to a model is no sub-agent
    const added = { ...entry, time, depth, isInLoop };
    this.entries.push(added);
    return added;
  }

  /**
   * @param {RunEvent} event
   * @param {string} text
   */
  #note(event, text) {
    this.#enter(event, { kind: "note", text });
  }

  /**
   * @param {RunEvent} event
   * @param {string | undefined} by
   * @param {{text?: string, attachments?: {name: string}[]}} message
   * @returns {Entry}
   */
  #enterUser(event, by, { text, attachments }) {
    return this.#enter(event, { kind: "user", who: by, text, files: attachments?.map((file) => file.name) });
  }

  /** @param {RunEvent} event */
  #noteRun(event) {
    const { type, data } = event;
    switch (type) {
      case "run_started":
        this.#beginRun(event);
        return;
      case "run_succeeded":
        if (data.structured) this.#enter(event, { kind: "output", value: data.output });
        else if (this.flow && data.output) this.#enter(event, { kind: "output", text: data.output });
        break;
      case "run_failed":
        // A flow ends so after each later answer too, until it is continued.
        if (this.failure !== data.error.message) this.#enter(event, { kind: "error", text: data.error.message });
        this.failure = data.error.message;
        break;
      case "run_cancelled":
        this.#note(event, `Cancelled${byWhom(data.cancelled_by)} ${at(event.time)}.`);
        break;
      case "run_suspended":
      case "run_recovered":
        break;
      default:
        return;
    }
    this.partials.clear();
    // These may have begun to wait before the first run that the log has.
    for (const wait of [...(data.deferred_tool_calls ?? []), ...(data.background_calls ?? [])]) {
      if (!this.calls.has(wait.tool_call_id)) this.#recordOf(wait.tool_call_id).beginWait(wait);
    }
  }

  /** @param {RunEvent} event */
  #beginRun(event) {
    const { data } = event;
    this.#run = data;
    this.inputs = data.inputs ?? this.inputs;
    this.context = data.context ?? this.context;
    for (const message of data.history ?? []) {
      if (message.role === "user") this.#enterUser(event, undefined, message);
      if (message.role === "assistant" && message.text) this.#enter(event, { kind: "model", who: "Model", text: message.text });
    }
    if (data.prompt || data.attachments) this.#firstPrompt = this.#enterUser(event, data.by, { text: data.prompt, attachments: data.attachments });
    if (data.starts_flow) {
      this.flow = new FlowState();
      this.lacksFlowStart = false;
      this.#note(event, `The flow was started${byWhom(data.by)} ${at(event.time)}.`);
    }
    const answered = answeredIn(data.answers);
    if (data.prompt || data.starts_flow || (answered.length === 0 && !data.woken)) this.failure = "";
    for (const id of answered) this.#recordOf(id).note(event, this.#run);
    const isBareResume = !data.prompt && !data.starts_flow && !data.compact_only && !data.woken && answered.length === 0 && data.plan;
    if (isBareResume && data.by) this.#note(event, `Continued${byWhom(data.by)} ${at(event.time)}.`);
  }

  /** @param {RunEvent} event */
  #noteTalk(event) {
    const { type, path, data } = event;
    switch (type) {
      case "prompted":
      case "steered":
        this.#enterUser(event, this.#sender, data);
        this.#sender = undefined;
        break;
      case "message_delivered":
        this.#noteDelivery(event);
        break;
      case "model_retried":
        this.partials.delete(path.join());
        break;
      case "model_finished": {
        const { text, reasoning, tool_calls: calls = [] } = data.message ?? {};
        this.partials.delete(path.join());
        for (const call of calls) this.#asked.set(call.id, call.args);
        if (text || reasoning) this.#enter(event, { kind: "model", who: this.speaker(path), text, reasoning });
      }
    }
  }

  /** @param {RunEvent} event */
  #noteDelivery(event) {
    const { kind, by, signal, arrived_at: arrived } = event.data;
    this.delivered.add(arrived);
    if (signal) {
      const sender = by ? ` from ${nameOf(by)}` : "";
      const entry = this.#enter(event, { kind: "note", text: `The signal “${exactText(signal)}” came${sender} ${at(arrived)}.` });
      entry.isInLoop ||= this.isInLoop([event.data.tool_call_id]);
    } else if (kind !== "answer") {
      this.#sender = by;
      if (this.#firstPrompt) this.#firstPrompt.who ??= by; // the message has started the run
    }
  }

  /**
   * @param {string} id
   * @returns {CallRecord}
   */
  #recordOf(id) {
    const record = this.calls.get(id) ?? new CallRecord(id);
    record.args ??= this.#asked.get(id);
    this.calls.set(id, record);
    return record;
  }

  /** @param {RunEvent} event */
  #noteCall(event) {
    const { type, data } = event;
    const id = data.tool_call_id;
    const isOutput = data.output !== undefined || data.rejected;
    if (!id || type === "step_started" || type === "message_dropped" || isOutput) return;

    const record = this.#recordOf(id);
    record.note(event, this.#run);
    if (record.name && !this.#entered.has(id)) {
      this.#entered.add(id);
      this.#enter(event, { kind: "call", record, step: this.#steps.get(id) });
    }
    for (const { name, size } of data.files ?? []) this.files.set(name, { run_id: event.run_id, name, size });
    for (const caller of event.path) this.#recordOf(caller).inner.add(record);
  }

  /** @param {RunEvent} event */
  #noteStep(event) {
    const { type, path, data } = event;
    if (type !== "step_started" && type !== "step_finished") return;
    if (data.tool_call_id) this.#steps.set(data.tool_call_id, data.step);
    if (path.length > 0) return; // it is of a sub-agent's flow
    if (!this.flow) {
      this.flow = new FlowState();
      this.lacksFlowStart = true;
    }
    this.flow.note(event);
  }

  /** @param {RunEvent} event */
  #noteAside(event) {
    const { type, data } = event;
    switch (type) {
      case "message_dropped":
        this.delivered.add(data.arrived_at);
        this.#note(event, `${data.signal ? `The signal “${exactText(data.signal)}”` : "A message"} was not used: ${data.reason}`);
        break;
      case "model_retried":
        this.#note(event, `The model was asked again: ${data.message}`);
        break;
      case "retrieved": {
        const sources = new Set((data.passages ?? []).map((/** @type {{source: string}} */ passage) => passage.source));
        this.#note(event, `Looked in ${data.layer}, and found ${[...sources].join(", ") || "nothing"}.`);
        break;
      }
      case "compacted":
        this.#note(event, "The earlier conversation was shortened for the model.");
        break;
      case "run_recovered":
        this.#note(event, "The work was interrupted, and has been taken up again.");
        break;
      case "warning":
        this.#note(event, `Note: ${data.message}`);
    }
  }
}
