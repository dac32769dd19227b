// Draws a flow from top to bottom, with each step's state. The steps of a loop are drawn once:
// they count all its items, or show the one that is chosen.

/** @import { Shape, View } from "../types.js" */
/** @import { Progress, State } from "./flowstate.js" */

import { useMemo, useState } from "../vendor/hooks.js";
import { Decisions } from "../calls/record.js";
import { exactProse, exactText } from "../lib/exact.js";
import { Badge, Disclosure, counted, html, valueOf } from "../lib/ui.js";
import { Value } from "../lib/values.js";
import { isLoop, states } from "./flowstate.js";

/**
 * @typedef {object} Scope which items and rounds a part of the diagram is about
 * @property {Progress} [progress] none for a flow that has not started
 * @property {string} position of one, or what those of many begin with
 * @property {boolean} isMany
 */

/** @type {Record<State, [look: string, label: string]>} */
const looks = {
  failed: ["bad", "failed"],
  running: ["busy", "running"],
  waiting: ["waiting", "waiting"],
  stopped: ["plain", "stopped"],
  denied: ["plain", "denied"],
  continued: ["bad", "failed and passed over"],
  done: ["good", "done"],
  skipped: ["plain", "skipped"],
  ahead: ["ahead", "not reached"],
};

/** Past this many items, a square stands for several. */
const maxSquares = 1200;

/**
 * @param {{shapes: Shape[], progress?: Progress}} props
 * @returns {View}
 */
export function Diagram({ shapes, progress }) {
  const scope = { progress, position: "", isMany: false };
  return useMemo(() => html`<div class="diagram ${progress ? "live" : ""}">${sequence(shapes, scope)}</div>`, [shapes, progress]);
}

/**
 * @param {Shape[]} shapes
 * @param {Scope} scope
 * @returns {View}
 */
function sequence(shapes, scope) {
  return html`<ol class="sequence">${shapes.map((shape) => html`<li key=${shape.name}><${Step} shape=${shape} scope=${scope} /></li>`)}</ol>`;
}

/**
 * @param {{shape: Shape, scope: Scope}} props
 * @returns {View}
 */
function Step({ shape, scope }) {
  const { progress, position, isMany } = scope;
  const all = progress && (isMany ? progress.statesUnder(shape, position) : [progress.stateAt(shape, position)]);
  const state = states.find((state) => all?.includes(state)) ?? "ahead";
  const step = !isMany && progress?.flow.steps.get(shape.name + position);
  const caption = html`
    <span class="caption">
      ${shape.id && html`<strong>${exactText(shape.id)}</strong>`}
      <span class="does">${shape.if && html`if <code>${exactText(shape.if)}</code>: `}${exactText(wordsFor(shape))}</span>
      ${all && html`<span class="counts">${isMany ? counts(all) : html`<${Badge} look=${looks[state][0]}>${looks[state][1]}<//>`}</span>`}
    </span>`;

  if (shape.steps || shape.cases) {
    return html`
      <div class="frame ${looks[state][0]}">
        ${caption}
        ${step && step.error && html`<p class="problem text">${exactProse(step.error.message)}</p>`}
        ${inside(shape, scope)}
      </div>`;
  }
  const look = `node ${looks[state][0]}`;
  if (!progress || !step || step.status === "skipped") return html`<div class=${look}>${caption}</div>`;
  return html`<${Disclosure} look=${look} summary=${caption} content=${() => particulars(shape, step, progress)} />`;
}

/**
 * @param {Shape} shape
 * @returns {string}
 */
function wordsFor({ kind, does }) {
  /** @type {Record<string, string>} */
  const plainer = { parallel: "at the same time", switch: "one of these", steps: "in order" };
  return plainer[kind] ?? does.replace(/^generate with /, "ask the model ").replace(/ llm$/, "");
}

/**
 * @param {State[]} all
 * @returns {[State, number][]} each state that occurs, with how often
 */
function tally(all) {
  const groups = Map.groupBy(all, (state) => state);
  return states.flatMap((state) => (groups.has(state) ? [[state, groups.get(state)?.length ?? 0]] : []));
}

/**
 * @param {State[]} all
 * @returns {View}
 */
function counts(all) {
  if (all.length === 0) return html`<${Badge} look="ahead">not reached<//>`;
  return tally(all).map(([state, count]) => html`<${Badge} look=${looks[state][0]}>${count.toLocaleString("en")} ${looks[state][1]}<//>`);
}

/**
 * @param {Shape} shape
 * @param {Scope} scope
 * @returns {View}
 */
function inside(shape, scope) {
  const { steps = [], cases } = shape;
  if (isLoop(shape)) return html`<${Loop} key=${scope.position} shape=${shape} scope=${scope} />`;
  if (shape.kind === "parallel") return html`<div class="branches">${steps.map((branch) => sequence([branch], scope))}</div>`;
  if (!cases) return sequence(steps, scope);
  return html`
    <div class="branches">
      ${cases.map((option) => html`
        <div>
          <p class="when">${option.when ? html`when <code>${exactText(option.when)}</code>` : "otherwise"}</p>
          ${sequence(option.steps, scope)}
        </div>`)}
    </div>`;
}

/**
 * @param {{shape: Shape, scope: Scope}} props
 * @returns {View}
 */
function Loop({ shape, scope }) {
  const [picked, pick] = useState(/** @type {number | undefined} */ (undefined));
  const { progress, position } = scope;
  const items = progress && !scope.isMany ? progress.itemsOf(shape, position) : [];
  if (items.length === 0) return sequence(shape.steps ?? [], { ...scope, isMany: true });

  const isRepeat = shape.kind === "repeat";
  const noun = isRepeat ? "round" : "item";
  const first = isRepeat ? 1 : 0; // an item has the number that its calls show
  const chosen = picked ?? (isRepeat || items.length === 1 ? items.length - 1 : undefined);
  const list = progress?.flow.steps.get(shape.name + position)?.evaluated;

  /** @param {State} state */
  const pickNext = (state) => {
    const next = items.indexOf(state, (chosen ?? -1) + 1);
    pick(next >= 0 ? next : items.indexOf(state));
  };
  /** @param {Event} event */
  const onInput = (event) => {
    const index = Number.parseInt(valueOf(event), 10) - first;
    pick(index in items ? index : undefined);
  };

  return html`
    ${items.length > 1 && html`
      <div class="items">
        <${Squares} items=${items} chosen=${chosen} pick=${pick} name=${(/** @type {number} */ index) => `${noun} ${first + index}`} />
        <div class="chooser">
          <span>${counted(items.length, noun)}:</span>
          ${tally(items).map(([state, count]) => html`
            <button type="button" class="badge ${looks[state][0]}" title="Show the next such ${noun}" onClick=${() => pickNext(state)}>
              ${count.toLocaleString("en")} ${looks[state][1]}
            </button>`)}
          <label>
            Show ${noun}
            <input type="number" min=${first} max=${first + items.length - 1} placeholder="all" value=${chosen === undefined ? "" : first + chosen} onInput=${onInput} />
          </label>
          ${chosen !== undefined && !isRepeat && html`<button type="button" class="link" onClick=${() => pick(undefined)}>Show all</button>`}
        </div>
      </div>`}
    ${chosen !== undefined && Array.isArray(list) && html`<div class="well"><p class="label">Item ${chosen}</p><${Value} value=${list[chosen]} /></div>`}
    ${sequence(shape.steps ?? [], chosen === undefined ? { ...scope, isMany: true } : { ...scope, position: `${position}[${chosen}]` })}`;
}

/**
 * Has a square for each item, to point at. The controls below it do the same by keyboard.
 * @param {{items: State[], chosen: number | undefined, pick: (index: number) => void, name: (index: number) => string}} props
 * @returns {View}
 */
function Squares({ items, chosen, pick, name }) {
  const size = Math.ceil(items.length / maxSquares);
  const squares = Array.from({ length: Math.ceil(items.length / size) }, (_, i) => {
    const group = items.slice(i * size, (i + 1) * size);
    const state = states.find((state) => group.includes(state)) ?? "ahead";
    const index = i * size + group.indexOf(state);
    const isChosen = chosen !== undefined && Math.floor(chosen / size) === i;
    return html`<i class="${looks[state][0]} ${isChosen ? "chosen" : ""}" title="${name(index)}: ${looks[state][1]}" onClick=${() => pick(index)} />`;
  });
  return html`<div class="squares ${items.length > 100 ? "many" : ""}" aria-hidden="true">${squares}</div>`;
}

/**
 * Shows what went into a step, who answered it, and what came out.
 * @param {Shape} shape
 * @param {import("./flowstate.js").Step} step
 * @param {Progress} progress
 * @returns {View}
 */
function particulars(shape, step, progress) {
  const own = progress.calls.get(step.call ?? "");
  const records = [own, ...(own?.inner ?? [])];
  const given = shape.kind === "call" ? (own?.args ?? step.evaluated) : step.evaluated;
  return html`
    ${given !== undefined && html`<p class="label">With</p><div class="well"><${Value} value=${given} /></div>`}
    ${records.map((record) => record && html`<${Decisions} record=${record} />`)}
    ${step.retries && html`<p class="soft">It was tried ${counted(step.retries + 1, "time")}.</p>`}
    ${step.error && html`<p class="text ${step.error.denied ? "" : "problem"}">${exactProse(step.error.message)}</p>`}
    ${step.value !== undefined && html`<p class="label">Result</p><div class="well"><${Value} value=${step.value} /></div>`}`;
}
