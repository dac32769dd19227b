// Sends a session a signal. If the step that waits for it has a schema, the value has a form.

/** @import { Schema, View } from "../types.js" */
/** @import { Props } from "./controls.js" */
/** @import { Session } from "./session.js" */

import { useState } from "../vendor/hooks.js";
import { useAction } from "../lib/action.js";
import { post, sessionPath } from "../lib/api.js";
import { SchemaForm } from "../lib/schemaform.js";
import { Dialog, Problem, html, onSubmit, valueOf } from "../lib/ui.js";
import { LossOfApproval, draftIn } from "./controls.js";
import { allShapes } from "./flowstate.js";

/** How many names are suggested. */
const maxSuggestions = 200;

/**
 * Returns the schema of a signal's value: that of the step which waits for it, or else of one that will.
 * @param {Session} session
 * @param {string} signal
 * @returns {Schema | undefined}
 */
function schemaOf(session, signal) {
  const shapes = allShapes(session.spec?.flow ?? []).filter((shape) => shape.kind === "wait_for");
  const step = session.log?.waits().find((wait) => wait.signal === signal)?.step?.split("[")[0];
  return shapes.find((shape) => (step ? shape.name === step : shape.does.split(",")[0] === `wait for ${signal}`))?.schema;
}

/**
 * @param {Props & {awaited: string[]}} props
 * @returns {View}
 */
export function SignalButton({ session, refresh, awaited }) {
  const [isOpen, setOpen] = useState(false);
  const sending = useAction();
  const draft = draftIn(session, "signal");
  const name = draft.get("name") ?? awaited[0] ?? "";
  const schema = schemaOf(session, name.trim());
  const asOneField = { properties: { value: { title: "Value", ...schema } }, required: schema ? ["value"] : [] };
  const form = new SchemaForm(schema?.properties ? schema : asOneField, {}, draft);

  const send = () => sending.run(async () => {
    if (!name.trim()) throw new Error("“Name” is needed");
    const filled = form.read();
    if (draft.get("name") === undefined) draft.set("name", name); // a repeat must not name whatever is awaited by then
    const signal = { name: name.trim(), value: schema?.properties ? filled : filled.value };
    await post(sessionPath(session.place, "/messages"), { signal }, draft.requestKey());
    await Promise.all([refresh(), session.calls.recheck()]);
    draft.clear();
    setOpen(false);
  }, "the signal arrived. Sending it again is safe: it counts once.");

  /** @param {Event} event */
  const onInput = (event) => draft.set("name", valueOf(event));

  return html`
    <button type="button" onClick=${() => setOpen(true)}>Send a signal</button>
    ${isOpen && html`
      <${Dialog} title="Send a signal" onClose=${() => setOpen(false)}>
        <form class="stack" onSubmit=${onSubmit(send)}>
          <p class="soft">A signal tells a step that what it waits for has happened.</p>
          <label><span>Name</span><input list="awaited" value=${name} onInput=${onInput} /></label>
          <datalist id="awaited">${awaited.slice(0, maxSuggestions).map((signal) => html`<option value=${signal} />`)}</datalist>
          ${form.view()}
          <${LossOfApproval} session=${session} />
          <${Problem} text=${sending.problem} />
          <div class="actions"><button class="primary" aria-disabled=${sending.isBusy}>Send the signal</button></div>
        </form>
      <//>`}`;
}
