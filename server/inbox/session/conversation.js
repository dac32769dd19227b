// Shows what was said and done in a session.

/** @import { UndeliveredMessage, View } from "../types.js" */
/** @import { CallRecord } from "../calls/record.js" */
/** @import { Entry } from "./log.js" */
/** @import { Session } from "./session.js" */

import { useState } from "../vendor/hooks.js";
import { Decisions } from "../calls/record.js";
import { exactProse, exactText } from "../lib/exact.js";
import { isObject } from "../lib/json.js";
import { Markdown } from "../lib/markdown.js";
import { nameOf } from "../lib/me.js";
import { When } from "../lib/time.js";
import { Badge, Contained, Disclosure, html } from "../lib/ui.js";
import { Content, Value } from "../lib/values.js";

/** How many entries are shown at first, and how many more at a time. */
const pageSize = 150;

/**
 * @param {{session: Session, refresh: () => void}} props
 * @returns {View}
 */
export function Conversation({ session, refresh }) {
  const [count, setCount] = useState(pageSize);
  const { log } = session;
  const hasDiagram = Boolean(session.spec?.flow); // it has what happens in loops, so of that only people's answers are listed
  const entries = log?.entries.filter((entry) => !hasDiagram || !entry.isInLoop || entry.record?.answers.length) ?? [];
  const first = Math.max(0, entries.length - count);
  const partials = [...(log?.partials.values() ?? [])].filter(({ path }) => !(hasDiagram && log?.isInLoop(path)));

  const showEarlier = () => {
    setCount(count + pageSize);
    if (first > 0) return;
    session.wantEarlier();
    refresh();
  };

  return html`
    ${(first > 0 || session.hasEarlier) && html`<div><button type="button" onClick=${showEarlier}>Show earlier</button></div>`}
    <ol class="conversation">
      ${entries.slice(first).map((entry, i) => html`
        <li key=${first + i} class="${entry.kind} depth-${Math.min(entry.depth, 3)}"><${Contained}><${EntryView} entry=${entry} /><//></li>`)}
      ${partials.map(({ path, text }) => html`
        <li key="partial ${path}" class="model partial depth-${Math.min(path.length, 3)}">
          <p class="who">${log?.speaker(path)}</p>
          <${Markdown} text=${text} />
        </li>`)}
      ${session.held().map((message) => html`<li key=${message.arrived_at} class="user held"><${Held} message=${message} session=${session} /></li>`)}
    </ol>`;
}

/**
 * @param {string | undefined} name
 * @returns {string}
 */
function senderOf(name) {
  const words = name ? nameOf(name) : "User";
  return words === name ? words : words.charAt(0).toUpperCase() + words.slice(1);
}

/**
 * @param {{entry: Entry}} props
 * @returns {View}
 */
function EntryView({ entry }) {
  const { kind, who, time, text = "", reasoning } = entry;
  switch (kind) {
    case "user":
      return html`
        <p class="who">${senderOf(who)} <${When} time=${time} /></p>
        <p class="text">${exactProse(text)}</p>
        ${entry.files && html`<p class="meta">${entry.files.map((name) => html`<span class="tag">${exactText(name)}</span>`)}</p>`}`;
    case "model":
      return html`
        <p class="who">${who} <${When} time=${time} /></p>
        ${reasoning && html`<${Disclosure} look="soft" summary="Its reasoning" content=${() => html`<${Markdown} text=${reasoning} />`} />`}
        <${Markdown} text=${text} />`;
    case "output":
      return html`
        <p class="who">Result <${When} time=${time} /></p>
        ${entry.value === undefined ? html`<${Markdown} text=${text} />` : html`<${Value} value=${entry.value} />`}`;
    case "error":
      return html`
        <p class="who">It failed <${When} time=${time} /></p>
        <p class="text">${exactProse(text)}</p>`;
    case "call":
      return html`<${CallEntry} record=${entry.record} step=${entry.step} />`;
    default:
      return html`<p class="text">${exactProse(text)}</p>`;
  }
}

/**
 * @param {{record: CallRecord, step?: string}} props
 * @returns {View}
 */
function CallEntry({ record, step }) {
  const { name, args, target, content } = record;
  const [look, label] = record.badge();
  const question = name === "ask_human" && isObject(args) && typeof args.question === "string" && args.question;
  const summary = html`
    <span class="caption">
      ${step && step !== name && !step.includes("#") && html`<strong>${exactText(step)}</strong>`}
      ${question ? html`<span class="text">${exactProse(question)}</span>` : html`<code>${exactText(name)}</code>`}
      <${Badge} look=${look}>${label}<//>
    </span>`;
  const particulars = () => html`
    ${args !== undefined && !question && html`<div class="well"><${Value} value=${args} /></div>`}
    ${target && html`<p><span class="label">Goes to</span> <code>${exactText(target)}</code></p>`}
    ${content !== undefined && html`<p class="label">Result</p><div class="well"><${Content} text=${content} /></div>`}`;
  return html`
    <${Disclosure} summary=${summary} content=${particulars} />
    <div class="decisions">
      <${Decisions} record=${record} />
      ${record.state === "blocked" && html`<p class="text">${record.consequence()}</p>`}
      ${question && html`<${AnswerGiven} record=${record} />`}
    </div>`;
}

/**
 * Shows what a person answered to a question, under the labels that they saw.
 * @param {{record: CallRecord}} props
 * @returns {View}
 */
function AnswerGiven({ record }) {
  const answer = record.answerToQuestion();
  const form = /** @type {import("../types.js").Form} */ (record.args);
  if (!answer) return null;
  const action = form.actions?.length > 1 && form.actions.find(({ id }) => id === answer.action)?.label;
  const values = Object.entries(answer.values ?? {}).map(([name, value]) => {
    const field = form.fields?.find((field) => field.name === name);
    const shown = field?.options?.find((option) => option.value === value)?.label ?? value;
    return `${field?.label ?? name}: ${[shown].flat().join(", ") || "left empty"}`;
  });
  const lines = [action, ...values, answer.message].filter(Boolean);
  return lines.length > 0 && html`<p class="quote text">${exactProse(lines.join("\n"))}</p>`;
}

/**
 * @param {{message: UndeliveredMessage, session: Session}} props
 * @returns {View}
 */
function Held({ message, session }) {
  const { signal, text, by } = message;
  let until = session.isBusy() ? "The model gets it when its current work is done." : "The model gets it when the session stops waiting.";
  if (session.isStopped()) until = "The model gets it when the session goes on.";
  if (session.spec?.flow) until = "It starts the flow anew once that has finished.";
  if (signal) until = "It is kept until a step waits for it.";
  return html`
    <p class="who">${senderOf(by)} <${When} time=${message.arrived_at} /> <${Badge} look="waiting">Not read yet<//></p>
    <p class="text">${signal ? `The signal “${exactText(signal)}”` : exactProse(text || "A message that has yet to be checked")}</p>
    <small>${until}</small>`;
}
