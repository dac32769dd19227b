// What a person is shown for each kind of waiting call, and the answer that it makes.

import { parse } from "./api.js";
import { el, exact, exactProse, exactText, target } from "./dom.js";

/**
 * @typedef {{name: string, type: string, label: string, required?: boolean, default?: string, options?: {value: string, label: string}[]}} Field
 * @typedef {{title?: string, question: string, markdown?: string, urgency: string, fields: Field[], actions: {id: string, label: string}[]}} Form
 * @typedef {{tool_call_id: string, tool_name: string, kind: string, args: unknown, session: string, tenant?: string, spec: string, run_id: string,
 *   since: string, expires_at?: string, target?: string, reason?: string, edited_args?: unknown, unused_edit?: unknown,
 *   by_tool?: boolean, background?: boolean, context?: Record<string, string>, form?: Form}} Call
 * @typedef {[group: "calls" | "errors" | "approvals", value: unknown]} Answer
 * @typedef {{label: string, look?: string, unchecked?: boolean, answer: () => Answer | Promise<Answer>}} Action
 * @typedef {{kind: string, title: string, body: import("./dom.js").Child[], actions: Action[]}} Sheet
 */

const maxFiles = 32 << 20;

/** @param {Call} call @returns {Sheet} */
export function sheetOf(call) {
  if (call.form) return question(call.form);
  return call.kind === "approval" ? approval(call) : result(call);
}

/** @param {Form} form @returns {Sheet} */
function question(form) {
  const fields = form.fields.map((field) => ({ field, input: inputOf(field) }));
  const message = fields.length === 0 && el("textarea", { name: "message", rows: 2, required: form.actions.length === 1 });
  /** @param {string} action @returns {Promise<Answer>} */
  const submit = async (action) => {
    const values = await Promise.all(fields.map(async ({ field, input }) => [field.name, await valueOf(field, input)]));
    return ["calls", { status: "submitted", action, values: Object.fromEntries(values), message: message ? message.value : "" }];
  };
  return {
    kind: form.urgency === "high" ? "urgent" : "question",
    title: exactProse(form.title || form.question),
    body: [
      form.title && el("p.text", {}, exactProse(form.question)),
      form.markdown && el("p.text.aside", {}, exactProse(form.markdown)),
      ...fields.map(({ field, input }) => labelled(exactProse(field.label), input)),
      message && labelled(message.required ? "Your answer" : "Comment", message),
    ],
    actions: [
      ...form.actions.map(({ id, label }, i) => ({ label: exactProse(label), look: i === 0 ? "primary" : "", answer: () => submit(id) })),
      { label: "Decline to answer", look: "quiet", unchecked: true, answer: () => ["calls", { status: "cancelled" }] },
    ],
  };
}

/** @param {string} label @param {HTMLInputElement} input @returns {HTMLElement} */
const labelled = (label, input) => el("label", {}, el("span", {}, label, !input.required && el("small", {}, " optional")), input);

/** @param {Field} field @returns {HTMLInputElement} */
function inputOf(field) {
  const required = Boolean(field.required);
  if (field.type === "paragraph") return el("textarea", { required, rows: 2, value: exactProse(field.default ?? "") });
  if (field.type !== "select") return el("input", { required, type: "file", multiple: field.type === "file-list" });
  const options = (field.options ?? []).map(({ value, label }) => el("option", { value, selected: value === field.default }, exactProse(label)));
  return el("select", { required }, !field.default && el("option", { value: "" }, "Choose…"), ...options);
}

/** @param {Field} field @param {HTMLInputElement} input @returns {Promise<unknown>} */
async function valueOf(field, input) {
  if (!input.files) return input.value;
  if ([...input.files].reduce((size, file) => size + file.size, 0) > maxFiles) throw new Error(`${field.label}: files may have 32 MiB in all.`);
  const files = await Promise.all([...input.files].map(encode));
  return field.type === "file" ? files[0] : files;
}

/** @param {File} file @returns {Promise<{name: string, media_type: string, data: string}>} */
function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.onload = () => resolve({
      name: file.name, media_type: file.type || "application/octet-stream", data: String(reader.result).split("base64,")[1] ?? "",
    });
    reader.readAsDataURL(file);
  });
}

/** @param {Call} call @returns {Sheet} */
function approval(call) {
  const message = el("textarea", { rows: 1 });
  const reason = call.reason ? [el("p", {}, `Why it needs approval: ${exactText(call.reason)}`)] : [];
  const unusedEdit = call.unused_edit
    ? [el("p", {}, "It was approved with the arguments below, but that run failed first. Approving now runs it with those above."), exact(call.unused_edit)]
    : [];
  return {
    kind: "approval",
    title: `Run ${exactText(call.tool_name)} with these arguments?`,
    body: [exact(call.args), ...unusedEdit, ...reason, target(call), labelled("Reason, if you deny it", message)],
    actions: [
      { label: "Approve", look: "primary", answer: () => ["approvals", { approved: true, by: "inbox", args: call.by_tool ? undefined : call.edited_args }] },
      { label: "Deny", look: "danger", answer: () => ["approvals", { approved: false, message: message.value, by: "inbox" }] },
    ],
  };
}

/** @param {Call} call @returns {Sheet} */
function result(call) {
  const outcome = el("textarea", { rows: 2, required: true });
  const value = () => {
    try {
      return parse(outcome.value);
    } catch {
      return outcome.value;
    }
  };
  const name = exactText(call.tool_name);
  const body = [exact(call.args), target(call), labelled("The result or the error, as text or JSON", outcome)];
  /** @type {Action[]} */
  const actions = [
    { label: "Send as result", look: "primary", answer: () => ["calls", value()] },
    { label: "Send as error", answer: () => ["errors", outcome.value] },
  ];
  if (call.kind !== "uncertain") return { kind: "result", title: `${name} waits for its result`, body, actions };
  return {
    kind: "uncertain",
    title: `Did ${name} take effect?`,
    body: [el("p", {}, "This call started, and nobody knows how it ended. Check before you run it again."), ...body],
    actions: [
      ...actions,
      { label: "Run it again", look: "danger", unchecked: true, answer: () => ["approvals", { approved: true, by: "inbox" }] },
      { label: "Go on without it", unchecked: true, answer: () => ["approvals", { approved: false, by: "inbox" }] },
    ],
  };
}
