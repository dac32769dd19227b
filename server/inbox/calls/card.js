// The card of a call: all that it takes to decide, and afterwards what has become of it.

/** @import { Listed, Pending, View } from "../types.js" */
/** @import { Call } from "./call.js" */

import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { linkTo, linkToSession } from "../lib/address.js";
import { exactProse, exactText } from "../lib/exact.js";
import { Downloads } from "../lib/files.js";
import { Markdown } from "../lib/markdown.js";
import { me } from "../lib/me.js";
import { When, at, secondsUntil, timeLeft } from "../lib/time.js";
import { Badge, Disclosure, Problem, html, redraw } from "../lib/ui.js";
import { Content, Value, gist } from "../lib/values.js";
import { Decisions } from "./record.js";
import { contentOf } from "./kinds.js";

/** @type {Record<Listed["kind"], [look: string, label: string]>} */
const kinds = {
  approval: ["waiting", "Approval"],
  question: ["busy", "Question"],
  result: ["busy", "Result needed"],
  uncertain: ["bad", "Needs checking"],
};

/**
 * In a session's page, a card leaves out what the page says already.
 * @param {{call: Call, isInSession: boolean, canSelect: boolean}} props
 * @returns {View}
 */
export function Card({ call, isInSession, canSelect }) {
  /** @type {import("../vendor/preact.js").RefObject<HTMLElement | null>} */
  const element = useRef(null);
  const hadFocus = element.current?.contains(document.activeElement);
  useLayoutEffect(() => {
    // The button that was pressed has gone. From the card, Tab leads on to the next.
    if (hadFocus && document.activeElement === document.body) element.current?.focus({ preventScroll: true });
  });

  const waiting = call.details?.waiting;
  const title = waiting ? contentOf(call, waiting).title : exactText(call.listed.tool_name);
  const isClosed = call.phase === "closed";
  return html`
    <article ref=${element} class="card stack ${call.listed.kind} ${isClosed ? "closed" : ""} ${call.listed.urgent ? "urgent" : ""}" tabindex="-1"
      aria-label=${title} data-key=${call.key}>
      <div class="top">
        <${Origin} call=${call} isInSession=${isInSession} />
        ${canSelect && isSelectable(call) && html`<${Selector} call=${call} title=${title} />`}
      </div>
      <h2 class="text">${title}</h2>
      ${isClosed && waiting && !waiting.form && html`<p class="soft">${gist(call.record?.args ?? waiting.args)}</p>`}
      ${!isClosed && waiting && html`
        <${Facts} call=${call} waiting=${waiting} isInSession=${isInSession} />
        <${Controls} call=${call} waiting=${waiting} />`}
      <${Problem} text=${call.problem} />
      <div class="outcome" role="status"><${Outcome} call=${call} /></div>
      ${isClosed && waiting && html`<${Afterwards} call=${call} waiting=${waiting} />`}
    </article>`;
}

/**
 * @param {Call} call
 * @returns {boolean} whether it can be answered together with others
 */
export const isSelectable = (call) => call.listed.kind === "approval" && call.isOpen() && Boolean(call.details?.may_answer);

/**
 * @param {{call: Call, title: string}} props
 * @returns {View}
 */
function Selector({ call, title }) {
  const toggle = () => {
    call.isSelected = !call.isSelected;
    redraw();
  };
  return html`
    <label class="check">
      <input type="checkbox" checked=${call.isSelected} onChange=${toggle} aria-label="Select: ${title}" />
      <span aria-hidden="true">Select</span>
    </label>`;
}

/**
 * Says what kind of call it is, where it is from, and how long it has.
 * @param {{call: Call, isInSession: boolean}} props
 * @returns {View}
 */
export function Origin({ call, isInSession }) {
  const { listed, details, record } = call;
  const isClosed = call.phase === "closed";
  const [look, label] = isClosed && record && record.state !== "waiting" ? record.badge() : kinds[listed.kind];
  const expiry = !isClosed && details?.waiting.expires_at;
  const context = Object.entries(details?.waiting.context ?? {});
  return html`
    <div class="meta">
      ${listed.urgent && !isClosed && html`<${Badge} look="urgent">Urgent<//>`}
      <${Badge} look=${look}>${label}<//>
      ${!isInSession && html`
        <strong>${exactText(listed.spec)}</strong>
        <a href=${linkToSession(listed)}>${exactText(listed.session)}</a>`}
      <${When} time=${listed.since} />
      ${expiry && secondsUntil(expiry) > 0 && html`<span class=${listed.urgent ? "hurry" : ""} title="It expires ${at(expiry)}">${timeLeft(expiry)}</span>`}
      ${details?.waiting.step && html`<span class="tag">step ${exactText(details.waiting.step)}</span>`}
      ${details?.tool?.agent && html`<span class="tag">asked by ${exactText(details.tool.agent)}</span>`}
      ${details?.waiting.background && html`<span class="tag">in the background</span>`}
      ${!isInSession && listed.tenant && !me.principal?.tenant && html`
        <a class="tag" href=${linkTo([], { tenant: listed.tenant })}>tenant ${exactText(listed.tenant)}</a>`}
      ${!isInSession && context.map(([key, value]) => html`
        <a class="tag" href=${linkTo([], { context: `${key}=${value}` })}>${exactText(`${key}: ${value}`)}</a>`)}
    </div>`;
}

/**
 * @param {{call: Call, waiting: Pending, isInSession: boolean}} props
 * @returns {View}
 */
export function Facts({ call, waiting, isInSession }) {
  const { tool, files } = call.details ?? {};
  const description = !waiting.form && tool?.description.split(/(?<=\.) |\n/)[0]; // the rest is for the model
  const content = contentOf(call, waiting);
  return html`
    ${content.lead && html`<p class="text">${content.lead}</p>`}
    ${waiting.form && waiting.asked_by_tool && html`<p class="soft">The tool ${exactText(waiting.tool_name)} asks this.</p>`}
    ${description && html`<p class="soft">${exactText(description)}</p>`}
    ${!isInSession && (waiting.prompt || waiting.text || waiting.inputs) && html`
      <dl class="story">
        ${waiting.prompt && html`<dt>Request</dt><dd class="text scrolls" tabindex="0">${exactProse(waiting.prompt)}</dd>`}
        ${Object.entries(waiting.inputs ?? {}).map(([name, value]) => html`<dt>${exactText(name)}</dt><dd class="text">${exactText(value)}</dd>`)}
        ${waiting.text && html`<dt>The model said</dt><dd class="scrolls" tabindex="0"><${Markdown} text=${waiting.text} /></dd>`}
      </dl>`}
    ${waiting.reason && html`<p class="text"><span class="label">Why it waits</span> ${exactProse(waiting.reason)}</p>`}
    ${content.facts}
    ${files && html`<div class="field"><span class="label">Files</span><${Downloads} files=${files} /></div>`}`;
}

/**
 * @param {{call: Call, waiting: Pending}} props
 * @returns {View}
 */
function Controls({ call, waiting }) {
  const { may_answer: mayAnswer, may_deny: mayDeny } = call.details ?? {};
  const content = contentOf(call, waiting);
  const buttons = content.buttons.filter((button) => mayAnswer || (mayDeny && button.onlyCloses));
  const allowDrift = () => {
    call.allowsDrift = !call.allowsDrift;
    redraw();
  };
  return html`
    ${!mayAnswer && html`<p class="soft">${whyNotYours(waiting)}</p>`}
    ${buttons.length > 0 && html`
      <fieldset class="stack" disabled=${call.hasExpired()}>
        ${call.hasDrifted && html`
          <label class="check">
            <input type="checkbox" checked=${call.allowsDrift} onChange=${allowDrift} />
            <span>I have read what changed. Answer under today’s spec.</span>
          </label>`}
        ${content.fields}
        <div class="actions answers">
          ${buttons.map((button) => html`
            <button type="button" class=${button.look} aria-disabled=${!call.isOpen()} onClick=${() => call.answer(button.answer)}>${button.label}</button>`)}
        </div>
      </fieldset>`}`;
}

/**
 * @param {Pending} waiting
 * @returns {string}
 */
function whyNotYours({ kind, approvers, requesters }) {
  if (kind === "result") return "Your access does not include answering questions.";
  if (!me.may("approve")) return "Your access does not include approving.";
  if (requesters?.includes(me.principal?.name ?? "")) return "You had a say in this request, so someone else has to approve it.";
  return `This is for ${exactText((approvers ?? []).map((names) => names.join(" or ")).join(", who must also be "))} to approve.`;
}

/**
 * @param {{call: Call}} props
 * @returns {View}
 */
export function Outcome({ call }) {
  const { phase, record } = call;
  const expiry = call.hasExpired() && html`<p>It expired ${at(call.details?.waiting.expires_at ?? "")}, with no answer.</p>`;
  if (phase === "sending") return html`<p>Sending…</p>`;
  if (phase !== "closed") return phase === "open" && expiry;
  if (call.isSessionGone) return html`<p>Its session has been deleted.</p>`;

  const isTold = record && (record.decisions().length > 0 || record.consequence());
  if (!isTold && call.hasAttempt("arrived")) return html`<p>Your answer has arrived.</p>`;
  if (!isTold) return expiry || html`<p>This does not wait for an answer now. If it needs one later, it comes back.</p>`;
  const lateness = call.hasAttempt("arrived") ? "Your earlier answer had arrived, so this one was not used." : "Your answer came too late, and was not used.";
  return html`
    ${call.attempts.at(-1)?.result === "late" && html`<p class="warning">${lateness}</p>`}
    <${Decisions} record=${record} />
    ${record.consequence() && html`<p>${record.consequence()}</p>`}`;
}

/**
 * Keeps the call, its result and any words that were not sent within reach.
 * @param {{call: Call, waiting: Pending}} props
 * @returns {View}
 */
function Afterwards({ call, waiting }) {
  const unsent = call.draft.unsent();
  const ranWith = call.record?.hasRun && call.record.args;
  const isChanged = ranWith && JSON.stringify(ranWith) !== JSON.stringify(waiting.args);
  const content = () => html`
    <${Facts} call=${call} waiting=${waiting} isInSession=${false} />
    ${isChanged && html`<p class="label">It ran with these instead</p><div class="well changed"><${Value} value=${ranWith} /></div>`}
    ${call.record?.content !== undefined && html`<p class="label">Result</p><${Content} text=${call.record.content} />`}`;
  return html`
    ${unsent.length > 0 && html`
      <p class="label">What you had typed was not sent</p>
      <pre>${unsent.join("\n")}</pre>`}
    <${Disclosure} summary="Details" content=${content} />`;
}
