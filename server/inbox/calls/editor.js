// Lets an approver change a call's arguments, in a form made from the tool's schema.

/** @import { Pending, View } from "../types.js" */
/** @import { Call } from "./call.js" */

import { useState } from "../vendor/hooks.js";
import { explain } from "../lib/api.js";
import { SchemaForm, fieldPrefix } from "../lib/schemaform.js";
import { html } from "../lib/ui.js";
import { Value } from "../lib/values.js";

/**
 * With no schema, as for an MCP server's tool, the form has the arguments that the call has.
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {SchemaForm}
 */
function formOf(call, waiting) {
  const changeable = Object.entries(waiting.args).filter(([name]) => !waiting.fixed?.includes(name));
  return new SchemaForm(call.details?.tool?.parameters ?? {}, Object.fromEntries(changeable), call.draft);
}

/**
 * Returns the arguments as the approver has changed them, if at all. It throws if they have a mistake.
 * @param {Call} call
 * @param {Pending} waiting
 * @returns {Record<string, unknown> | undefined}
 */
export function editedArguments(call, waiting) {
  if (!call.draft.has(fieldPrefix)) return undefined;
  const form = formOf(call, waiting);
  return form.changed().length > 0 ? form.read() : undefined;
}

/**
 * Shows what would run after an edit, as exactly as the card shows the call itself.
 * @param {{call: Call, waiting: Pending}} props
 * @returns {View}
 */
export function EditPreview({ call, waiting }) {
  try {
    const edited = editedArguments(call, waiting);
    return edited && html`
      <p class="label">With your changes, it would run with</p>
      <div class="well changed"><${Value} value=${edited} schema=${call.details?.tool?.parameters} /></div>`;
  } catch (error) {
    return html`<p class="warning">${explain(error)}</p>`;
  }
}

/**
 * @param {{call: Call, waiting: Pending}} props
 * @returns {View}
 */
export function Editor({ call, waiting }) {
  const [isAskedFor, setAskedFor] = useState(false);
  const form = formOf(call, waiting);
  const isOpen = isAskedFor || call.draft.has(fieldPrefix);
  const toggle = () => {
    if (isOpen) call.draft.clear(fieldPrefix);
    setAskedFor(!isOpen);
  };
  return form.fields.length > 0 && html`
    <div>
      <button type="button" class="link" aria-expanded=${isOpen} onClick=${toggle}>${isOpen ? "Discard the changes" : "Change the arguments"}</button>
    </div>
    ${isOpen && html`
      <div class="editor stack">
        ${form.view()}
        <${EditPreview} call=${call} waiting=${waiting} />
      </div>`}`;
}
