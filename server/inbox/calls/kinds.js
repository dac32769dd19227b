// What a card shows for each kind of call, and the answers that it can make.

/** @import { Field, Form, Pending, View } from "../types.js" */
/** @import { Answer } from "./attempt.js" */
/** @import { Call } from "./call.js" */

import { exactProse, exactText } from "../lib/exact.js";
import { FilePicker } from "../lib/files.js";
import { parseOrText } from "../lib/json.js";
import { Markdown } from "../lib/markdown.js";
import { me } from "../lib/me.js";
import { html, valueOf } from "../lib/ui.js";
import { Value } from "../lib/values.js";
import { Editor, editedArguments } from "./editor.js";

/**
 * @typedef {object} Button
 * @property {string} label
 * @property {string} [look]
 * @property {boolean} [onlyCloses] it lets nothing run, so more people may press it
 * @property {() => Answer} answer throws if the form has a mistake
 *
 * @typedef {object} CardContent
 * @property {string} title
 * @property {string} [lead] goes on from the title
 * @property {View} facts what the person decides on
 * @property {View} fields
 * @property {Button[]} buttons
 */

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {CardContent}
 */
export function contentOf(call, waiting) {
  if (waiting.form) return question(call, waiting.form);
  if (waiting.kind === "approval") return approval(call, waiting);
  return waiting.kind === "uncertain" ? uncertain(call, waiting) : result(call, waiting);
}

/**
 * @param {Call} call
 * @param {string} field
 * @param {string} label
 * @param {{isRequired?: boolean, initial?: string}} [options]
 * @returns {View}
 */
function textField(call, field, label, { isRequired = false, initial = "" } = {}) {
  /** @param {Event} event */
  const onInput = (event) => call.draft.set(field, valueOf(event));
  return html`
    <label class=${field === "comment" ? "comment" : ""}>
      <span>${label}${!isRequired && html` <small>optional</small>`}</span>
      <textarea rows="1" value=${call.draft.get(field) ?? initial} onInput=${onInput} />
    </label>`;
}

/**
 * @param {Call} call
 * @returns {string}
 */
export const commentOf = (call) => call.draft.get("comment")?.trim() ?? "";

/**
 * @param {Call} call
 * @param {boolean} approved
 * @param {unknown} [args]
 * @returns {Answer}
 */
function decide(call, approved, args) {
  const by = me.isShared() ? me.givenName() : "";
  return ["approvals", { approved, args, message: commentOf(call) || undefined, by: by || undefined }];
}

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {Answer}
 */
export function approve(call, waiting) {
  // The server wants another approver's edit repeated, to know that it was seen.
  const earlierEdit = waiting.asked_by_tool || waiting.resumed ? undefined : waiting.edited_args;
  return decide(call, true, editedArguments(call, waiting) ?? earlierEdit);
}

/**
 * @param {Call} call
 * @returns {Answer}
 */
export const deny = (call) => decide(call, false);

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {View}
 */
function effect(call, waiting) {
  // The target has the values of the arguments above it, and only the server can fill in others.
  const label = hasEdit(call, waiting) ? "Without your changes, it goes to" : "Goes to";
  return html`
    <div class="well"><${Value} value=${waiting.args} schema=${call.details?.tool?.parameters} fixed=${waiting.fixed} /></div>
    ${waiting.target && html`<p><span class="label">${label}</span> <code>${exactText(waiting.target)}</code></p>`}`;
}

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {CardContent}
 */
function approval(call, waiting) {
  const name = exactText(waiting.tool_name);
  return {
    title: waiting.asked_by_tool ? `Let ${name} go on?` : `Run ${name}?`,
    facts: html`
      ${waiting.edited_args && html`<p class="warning">An earlier approver has changed these arguments.</p>`}
      ${effect(call, waiting)}
      ${waiting.unused_edited_args && html`
        <p class="warning">This was approved with the arguments below, but its run failed first. Approving now uses those above.</p>
        <div class="well"><${Value} value=${waiting.unused_edited_args} /></div>`}`,
    fields: html`
      ${waiting.step && html`<small>If you deny it, this step of the flow fails.</small>`}
      ${call.details?.may_answer && !waiting.asked_by_tool && !waiting.resumed && html`<${Editor} call=${call} waiting=${waiting} />`}
      ${textField(call, "comment", "Comment")}`,
    buttons: [
      { label: hasEdit(call, waiting) ? "Approve with changes" : "Approve", look: "primary", answer: () => approve(call, waiting) },
      { label: "Deny", look: "danger", onlyCloses: true, answer: () => deny(call) },
    ],
  };
}

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {boolean}
 */
function hasEdit(call, waiting) {
  try {
    return editedArguments(call, waiting) !== undefined;
  } catch {
    return true; // one with a mistake
  }
}

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {CardContent}
 */
function uncertain(call, waiting) {
  const tookEffect = () => (commentOf(call) ? parseOrText(commentOf(call)) : "A person checked, and this call took effect.");
  return {
    title: `Did ${exactText(waiting.tool_name)} take effect?`,
    facts: html`
      <p class="warning">This call started, and nobody knows how it ended. Check before you answer.</p>
      ${effect(call, waiting)}`,
    fields: textField(call, "comment", "What you found"),
    buttons: [
      { label: "Yes, it took effect", look: "primary", onlyCloses: true, answer: () => ["calls", tookEffect()] },
      { label: "No, run it again", look: "danger", answer: () => decide(call, true) },
      { label: "Go on without it", onlyCloses: true, answer: () => deny(call) },
    ],
  };
}

/**
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {CardContent}
 */
function result(call, waiting) {
  const typed = () => {
    if (!commentOf(call)) throw new Error("write the result, or what went wrong");
    return commentOf(call);
  };
  return {
    title: `What is the result of ${exactText(waiting.tool_name)}?`,
    facts: effect(call, waiting),
    fields: textField(call, "comment", "The result, or what went wrong", { isRequired: true }),
    buttons: [
      { label: "Send the result", look: "primary", answer: () => ["calls", parseOrText(typed())] },
      { label: "Report a failure", answer: () => ["errors", typed()] },
    ],
  };
}

/**
 * @param {Call} call
 * @param {Form} form
 * @returns {CardContent}
 */
function question(call, form) {
  const needsWords = form.fields.length === 0 && form.actions.length === 1;

  /**
   * @param {string} action
   * @returns {Answer}
   */
  const submit = (action) => {
    if (needsWords && !commentOf(call)) throw new Error("write your answer, or decline to give one");
    const values = Object.fromEntries(form.fields.map((field) => [field.name, answerTo(call, field)]));
    return ["calls", { status: "submitted", action, values, message: commentOf(call) }];
  };

  /**
   * A declined form has no values, so what was typed goes as its message.
   * @returns {Answer}
   */
  const decline = () => {
    const filled = form.fields.filter((field) => call.draft.get(draftField(field))?.trim());
    const lines = filled.map((field) => `${field.label}: ${call.draft.get(draftField(field))}`);
    return ["calls", { status: "cancelled", message: [...lines, commentOf(call)].join("\n").trim() }];
  };

  return {
    title: exactProse(form.title || form.question),
    lead: form.title && exactProse(form.question),
    facts: form.markdown && html`<div class="quote"><${Markdown} text=${form.markdown} /></div>`,
    fields: html`
      ${form.fields.map((field) => questionField(call, field))}
      ${form.fields.length === 0 && textField(call, "comment", needsWords ? "Your answer" : "Comment", { isRequired: needsWords })}`,
    buttons: [
      ...form.actions.map(({ id, label }, i) => ({ label: exactProse(label), look: i === 0 ? "primary" : "", answer: () => submit(id) })),
      { label: "Decline to answer", look: "quiet", answer: decline },
    ],
  };
}

/**
 * @param {Field} field
 * @returns {string}
 */
const draftField = (field) => `answer:${field.name}`;

/**
 * @param {Field} field
 * @returns {string} its default as it is shown, which is also what is sent
 */
const initialOf = (field) => (field.type === "paragraph" ? exactProse(field.default ?? "") : (field.default ?? ""));

/**
 * @param {Call} call
 * @param {Field} field
 * @returns {View}
 */
function questionField(call, field) {
  const label = exactProse(field.label);
  const name = draftField(field);
  if (field.type === "paragraph") return textField(call, name, label, { isRequired: field.required, initial: initialOf(field) });

  const caption = html`<span>${label}${!field.required && html` <small>optional</small>`}</span>`;
  if (field.type === "select") {
    /** @param {Event} event */
    const onChange = (event) => call.draft.set(name, valueOf(event));
    return html`
      <label>
        ${caption}
        <select value=${call.draft.get(name) ?? initialOf(field)} onChange=${onChange}>
          ${!field.default && html`<option value="">Choose…</option>`}
          ${field.options?.map((option) => html`<option value=${option.value}>${exactProse(option.label)}</option>`)}
        </select>
      </label>`;
  }
  const multiple = field.type === "file-list";
  return html`
    <div class="field" role="group" aria-label=${label}>
      ${caption}
      <${FilePicker} draft=${call.draft} field=${name} label=${multiple ? "Add files" : "Choose a file"} multiple=${multiple}
        reads=${call.details?.tool?.attachment_kinds} />
    </div>`;
}

/**
 * @param {Call} call
 * @param {Field} field
 * @returns {unknown}
 */
function answerTo(call, field) {
  const isText = field.type === "paragraph" || field.type === "select";
  const text = call.draft.get(draftField(field)) ?? initialOf(field);
  const files = call.draft.files(draftField(field)).map((file) => file.attachment);
  const isEmpty = isText ? !text.trim() : files.length === 0;
  if (isEmpty && field.required) throw new Error(`“${exactProse(field.label)}” is needed`);
  if (isText) return text;
  return field.type === "file" ? files[0] : files;
}
