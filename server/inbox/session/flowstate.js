// How far each step of a flow has come, for each item and round.

/** @import { RunEvent, Shape } from "../types.js" */
/** @import { CallRecord } from "../calls/record.js" */

/**
 * @typedef {"failed" | "running" | "waiting" | "stopped" | "denied" | "continued" | "done" | "skipped" | "ahead"} State
 *
 * @typedef {object} Step one step, for one item and round
 * @property {string} name as its shape has it
 * @property {string} position its place in each loop around it, such as "[3][0]"
 * @property {string} status as the events have it
 * @property {unknown} [evaluated] its arguments, its prompt or its list
 * @property {unknown} [value]
 * @property {{message: string, denied?: boolean}} [error]
 * @property {string} [call] the id of its latest try
 * @property {number} [retries]
 */

/** @type {State[]} a step that is made of others has the first of these that one of them has */
export const states = ["failed", "running", "waiting", "stopped", "denied", "continued", "done", "skipped", "ahead"];

export class FlowState {
  /** @type {Map<string, Step>} by name and position */
  steps = new Map();

  /** @param {RunEvent} event the start or the end of a step */
  note({ type, data }) {
    if (data.kind === "until") return;
    const [name] = data.step.split("[");
    /** @type {Step} */
    const step = this.steps.get(data.step) ?? { name, position: data.step.slice(name.length), status: "" };
    this.steps.set(data.step, step);
    if (type === "step_started") {
      Object.assign(step, { status: "running", error: undefined, call: data.tool_call_id, retries: data.retries });
      step.evaluated = data.evaluated ?? step.evaluated;
    } else {
      Object.assign(step, { status: data.status, value: data.value, error: data.error });
    }
  }
}

/**
 * @param {State} a
 * @param {State} b
 * @returns {State}
 */
const firstOf = (a, b) => (states.indexOf(a) <= states.indexOf(b) ? a : b);

/**
 * @param {Shape} shape
 * @returns {boolean}
 */
export const isLoop = (shape) => shape.kind === "for_each" || shape.kind === "repeat";

/**
 * @param {Shape} shape
 * @returns {Shape[]}
 */
const childrenOf = (shape) => shape.cases?.flatMap((option) => option.steps) ?? shape.steps ?? [];

/**
 * @param {Shape[]} shapes
 * @returns {Shape[]} these and all that are inside them
 */
export const allShapes = (shapes) => shapes.flatMap((shape) => [shape, ...allShapes(childrenOf(shape))]);

/** The state of every step and item at one moment. Making one takes a single pass over the steps. */
export class Progress {
  /** @type {Map<string, State>} by name and position */
  #states = new Map();
  /** @type {Map<string, State>} the first state among the steps inside each one */
  #inside = new Map();
  /** @type {Map<string, State[]>} of the items or rounds of each loop, by its name and position */
  #items = new Map();
  /** @type {Map<string, Step[]>} by name */
  #byName;

  /**
   * @param {Shape[]} shapes
   * @param {FlowState} flow
   * @param {Map<string, CallRecord>} calls
   * @param {boolean} isStopped the session's last run has failed or was cancelled
   */
  constructor(shapes, flow, calls, isStopped) {
    this.flow = flow;
    this.calls = calls;
    this.isStopped = isStopped;
    this.#byName = Map.groupBy(flow.steps.values(), (step) => step.name);
    for (const shape of shapes) this.#visit(shape, undefined);
  }

  /**
   * Works out the states of a step, from those of the steps inside it.
   * @param {Shape} shape
   * @param {Shape | undefined} parent
   */
  #visit(shape, parent) {
    for (const child of childrenOf(shape)) this.#visit(child, shape);
    for (const step of this.#byName.get(shape.name) ?? []) {
      const own = this.#stateOf(step);
      this.#states.set(step.name + step.position, own);
      if (!parent) continue;

      // A failure that was passed over marks its item, however deep in that it lies.
      const state = firstOf(own, this.#inside.get(step.name + step.position) ?? "ahead");
      const [, outer = step.position, index] = isLoop(parent) ? (step.position.match(/^(.*)\[(\d+)\]$/) ?? []) : [];
      const key = parent.name + outer;
      this.#inside.set(key, firstOf(state, this.#inside.get(key) ?? "ahead"));
      if (index === undefined) continue;
      const items = this.#items.get(key) ?? [];
      items[Number(index)] = firstOf(state, items[Number(index)] ?? "ahead");
      this.#items.set(key, items);
    }
  }

  /**
   * @param {Step} step
   * @returns {State}
   */
  #stateOf(step) {
    if (step.error?.denied) return "denied";
    if (step.status === "succeeded") return "done";
    if (step.status !== "running") return /** @type {State} */ (step.status);

    const inside = this.#inside.get(step.name + step.position);
    if (inside && states.indexOf(inside) <= states.indexOf("stopped")) return inside;
    if (this.calls.get(step.call ?? "")?.isWaiting()) return "waiting";
    return this.isStopped ? "stopped" : "running";
  }

  /**
   * @param {Shape} shape
   * @param {string} position
   * @returns {State}
   */
  stateAt(shape, position) {
    return this.#states.get(shape.name + position) ?? "ahead";
  }

  /**
   * @param {Shape} shape
   * @param {string} start of the positions
   * @returns {State[]} the states of a step in all the items that have reached it
   */
  statesUnder(shape, start) {
    const steps = (this.#byName.get(shape.name) ?? []).filter((step) => step.position.startsWith(start));
    return steps.map((step) => this.stateAt(shape, step.position));
  }

  /**
   * @param {Shape} loop
   * @param {string} position
   * @returns {State[]} the state of each item, or of each round so far
   */
  itemsOf(loop, position) {
    const reached = this.#items.get(loop.name + position) ?? [];
    const list = this.flow.steps.get(loop.name + position)?.evaluated;
    return Array.from({ length: Array.isArray(list) ? list.length : reached.length }, (_, i) => reached[i] ?? "ahead");
  }
}
