// What a person can do to a session: send a message, continue it, cancel it and delete it.

/** @import { View } from "../types.js" */
/** @import { Session } from "./session.js" */

import { useState } from "../vendor/hooks.js";
import { useAction } from "../lib/action.js";
import { go, linkTo } from "../lib/address.js";
import { Refusal, post, queryText, randomText, remove, sessionPath } from "../lib/api.js";
import { draftOf, removeDrafts } from "../lib/drafts.js";
import { exactText } from "../lib/exact.js";
import { FilePicker } from "../lib/files.js";
import { Dialog, Problem, html, onSubmit, valueOf } from "../lib/ui.js";

/** @typedef {{session: Session, refresh: () => Promise<void>}} Props */

/**
 * @param {Session} session
 * @param {string} form
 * @returns {import("../lib/drafts.js").Draft}
 */
export const draftIn = ({ place }, form) => draftOf("session", place.tenant ?? "", place.session, form);

/**
 * @param {Session} session
 * @param {object} body
 * @param {string} key
 * @returns {Promise<unknown>}
 */
const startRun = ({ place }, body, key) => post(`v1/runs${queryText({ tenant: place.tenant })}`, { session: place.session, ...body }, key);

/**
 * @param {Session} session
 * @param {{prompt: string, attachments: unknown[]}} message
 * @param {string} key
 */
async function sendPrompt(session, message, key) {
  try {
    await post(sessionPath(session.place, "/messages"), message, key);
  } catch (error) {
    if (!(error instanceof Refusal && error.reason === "no_mailbox")) throw error;
    // A store that keeps no messages takes words for the run under way, or a new run.
    const run = session.isBusy() && message.attachments.length === 0 && session.overview?.run;
    await (run ? post(`v1/runs/${encodeURIComponent(run.run_id)}/steer`, { message: message.prompt }) : startRun(session, message, key));
  }
}

/**
 * @param {Props & {children: View}} props the children stand beside the button that sends
 * @returns {View}
 */
export function Composer({ session, refresh, children }) {
  const sending = useAction();
  const draft = draftIn(session, "message");
  const text = draft.get("text") ?? "";
  const isFlow = Boolean(session.spec?.flow);

  const send = () => sending.run(async () => {
    if (!text.trim()) return;
    const files = draft.files("files");
    await sendPrompt(session, { prompt: text, attachments: files.map((file) => file.attachment) }, draft.requestKey());
    await Promise.all([refresh(), session.calls.recheck()]); // so that the message is on the page before it leaves the box
    draft.clear("text");
    draft.setFiles("files", draft.files("files").filter((file) => !files.includes(file)));
  }, "your message arrived. Sending it again is safe: it counts once.");

  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    const hasKeyboard = matchMedia("(pointer: fine), (pointer: none)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    send();
  };
  /** @param {Event} event */
  const onInput = (event) => draft.set("text", valueOf(event));

  return html`
    <form class="composer stack" onSubmit=${onSubmit(send)}>
      <textarea rows="1" aria-label="Message" placeholder=${isFlow ? "Write a request to run the flow again" : "Write a message"}
        value=${text} readonly=${sending.isBusy} onInput=${onInput} onKeyDown=${onKeyDown} />
      ${text && html`<${LossOfApproval} session=${session} />`}
      <${Problem} text=${sending.problem} />
      <div class="actions">
        <${FilePicker} draft=${draft} field="files" label="Attach" multiple=${true} reads=${session.spec?.attachment_kinds} />
        ${children}
        <button class="primary" aria-disabled=${sending.isBusy || !text.trim()}>${sending.isBusy ? "Sending…" : "Send"}</button>
      </div>
    </form>`;
}

/**
 * Warns someone who may approve a waiting call that having a say would end that.
 * @param {{session: Session}} props
 * @returns {View}
 */
export function LossOfApproval({ session }) {
  const isAtStake = session.calls.shown.some((call) => call.isOpen() && call.details?.may_answer && call.details.waiting.approvers);
  return isAtStake && html`<p class="warning">If you send this, someone else will have to approve what waits here.</p>`;
}

/**
 * Has the button that stops a session, or the one that goes on with it.
 * @param {Props} props
 * @returns {View}
 */
export function CancelOrContinue({ session, refresh }) {
  const cancelling = useAction();
  const continuing = useAction();
  const [key] = useState(randomText);
  const [cancelledRun, setCancelledRun] = useState("");
  const runID = session.overview?.run?.run_id ?? "";
  const hasDrifted = continuing.error instanceof Refusal && continuing.error.code === "spec_drift";
  const canCancel = session.isBusy() || Boolean(session.log?.waits().length);
  const isCancelling = cancelling.isBusy || (session.isBusy() && cancelledRun === runID);
  const cancelLabel = session.isBusy() ? "Cancel" : "Cancel its timers and waits";

  // Stopping an answer leaves the session's timers alone.
  const cancel = () => cancelling.run(async () => {
    await post(session.isBusy() ? `v1/runs/${encodeURIComponent(runID)}/cancel` : sessionPath(session.place, "/cancel"));
    setCancelledRun(runID);
    await refresh();
  }, "it was cancelled. If this page still shows it at work, cancel again.");

  const goOn = () => continuing.run(async () => {
    await startRun(session, { allow_drift: hasDrifted }, `${key}-${runID}`);
    await refresh();
  }, "it goes on. Trying again is safe.");

  return html`
    ${canCancel && html`
      <${Problem} text=${cancelling.problem} />
      <button type="button" class="danger" aria-disabled=${isCancelling} onClick=${cancel}>${isCancelling ? "Cancelling…" : cancelLabel}</button>`}
    ${session.isStopped() && html`
      <${Problem} text=${continuing.problem} />
      <button type="button" aria-disabled=${continuing.isBusy} onClick=${goOn}>${hasDrifted ? "Continue under today’s spec" : "Continue"}</button>`}`;
}

/**
 * @param {{session: Session}} props
 * @returns {View}
 */
export function DeleteButton({ session }) {
  const [isOpen, setOpen] = useState(false);
  const deleting = useAction();
  const { place } = session;

  const erase = () => deleting.run(async () => {
    await remove(sessionPath(place));
    removeDrafts("session", place.tenant ?? "", place.session);
    go(linkTo(["sessions"]));
  }, "the session was deleted.");

  return html`
    <button type="button" class="danger" onClick=${() => setOpen(true)}>Delete</button>
    ${isOpen && html`
      <${Dialog} title="Delete ${exactText(place.session)}?" onClose=${() => setOpen(false)}>
        <p>Its conversation, its files and the calls that wait in it are erased for everyone. This cannot be undone.</p>
        <${Problem} text=${deleting.problem} />
        <div class="actions">
          <button type="button" onClick=${() => setOpen(false)}>Keep it</button>
          <button type="button" class="danger" aria-disabled=${deleting.isBusy} onClick=${erase}>${deleting.isBusy ? "Deleting…" : "Delete for good"}</button>
        </div>
      <//>`}`;
}
