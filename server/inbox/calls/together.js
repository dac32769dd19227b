// Answers several approvals at once. Each is shown in full first, and each gets an answer of its own.

/** @import { View } from "../types.js" */
/** @import { Call } from "./call.js" */

import { useEffect, useRef } from "../vendor/hooks.js";
import { useAction } from "../lib/action.js";
import { draftOf } from "../lib/drafts.js";
import { Dialog, Problem, counted, html, valueOf } from "../lib/ui.js";
import { Facts, Origin, Outcome } from "./card.js";
import { EditPreview } from "./editor.js";
import { approve, commentOf, contentOf, deny } from "./kinds.js";

/**
 * @param {{calls: Call[], onClose: () => void}} props
 * @returns {View}
 */
export function Together({ calls, onClose }) {
  const sending = useAction();
  const draft = draftOf("together");
  const open = calls.filter((call) => call.isOpen());
  const isShown = useRef(true);
  useEffect(() => () => {
    isShown.current = false;
  }, []);

  /** @param {boolean} approves */
  const answerAll = (approves) => sending.run(async () => {
    const comment = draft.get("comment")?.trim();
    for (const call of open) {
      const own = call.draft.get("comment") ?? "";
      if (comment && !own.includes(comment)) call.draft.set("comment", `${own}\n${comment}`.trim());
    }
    draft.clear();
    for (const call of open) {
      const waiting = call.details?.waiting;
      if (!waiting || !isShown.current) return; // closing the dialog stops the rest
      await call.answer(() => (approves ? approve(call, waiting) : deny(call)));
      if (call.phase === "unsure") throw new Error("the server does not answer, so the calls after the last one were not sent");
    }
  }, "");

  /** @param {Event} event */
  const onInput = (event) => draft.set("comment", valueOf(event));
  const all = open.length === 1 ? "it" : `all ${open.length}`;
  return html`
    <${Dialog} title="Review ${counted(calls.length, "call")}" onClose=${onClose}>
      <ol class="reviewed">${calls.map((call) => html`<${Reviewed} key=${call.key} call=${call} />`)}</ol>
      ${open.length > 0 && html`
        <label>
          <span>Comment for each <small>optional</small></span>
          <textarea rows="1" value=${draft.get("comment") ?? ""} onInput=${onInput} />
        </label>`}
      <${Problem} text=${sending.problem} />
      <div class="actions">
        ${open.length > 0 && html`
          <button type="button" class="primary" aria-disabled=${sending.isBusy} onClick=${() => answerAll(true)}>Approve ${all}</button>
          <button type="button" class="danger" aria-disabled=${sending.isBusy} onClick=${() => answerAll(false)}>Deny ${all}</button>`}
        <button key="close" type="button" class=${open.length > 0 ? "quiet" : ""} onClick=${onClose}>Close</button>
      </div>
    <//>`;
}

/**
 * @param {{call: Call}} props
 * @returns {View}
 */
function Reviewed({ call }) {
  const waiting = call.details?.waiting;
  return waiting && html`
    <li class="stack">
      <${Origin} call=${call} isInSession=${false} />
      <h3 class="text">${contentOf(call, waiting).title}</h3>
      <${Facts} call=${call} waiting=${waiting} isInSession=${false} />
      ${call.isOpen() && html`<${EditPreview} call=${call} waiting=${waiting} />`}
      ${call.isOpen() && commentOf(call) && html`<p class="text"><span class="label">Your comment</span> ${commentOf(call)}</p>`}
      <${Problem} text=${call.problem} />
      <div class="outcome" role="status"><${Outcome} call=${call} /></div>
    </li>`;
}
