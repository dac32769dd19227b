// The specs, each with a form that starts a session, and with its schedules.

/** @import { Run, Schedule, Spec, View } from "../types.js" */

import { useAction } from "../lib/action.js";
import { go, linkTo, linkToSession } from "../lib/address.js";
import { post, queryText } from "../lib/api.js";
import { draftOf } from "../lib/drafts.js";
import { exactProse, exactText } from "../lib/exact.js";
import { FilePicker } from "../lib/files.js";
import { me } from "../lib/me.js";
import { useGet } from "../lib/poll.js";
import { SchemaForm } from "../lib/schemaform.js";
import { When, at } from "../lib/time.js";
import { Badge, Problem, html, onSubmit, useTitle, valueOf } from "../lib/ui.js";
import { Diagram } from "../session/diagram.js";
import { Absent, Unready } from "./parts.js";
import { Rows } from "./sessions.js";

/** @returns {View} */
export function Specs() {
  const poll = useGet("v1/specs");
  /** @type {Spec[] | undefined} */
  const specs = poll.value?.specs;
  useTitle("Specs");

  /** @param {Spec} spec */
  const tile = (spec) => {
    const next = spec.schedules?.flatMap((schedule) => schedule.next_tick ?? []).sort((a, b) => Date.parse(a) - Date.parse(b))[0];
    return html`
      <li key=${spec.name}>
        <a class="card tile" href=${linkTo(["specs", spec.name])}>
          <h2>${exactText(spec.name)} <${Badge} look="plain">${spec.flow ? "Flow" : "Chat"}<//></h2>
          ${spec.description && html`<p class="text">${exactProse(spec.description)}</p>`}
          ${next && html`<small>Next scheduled run <${When} time=${next} /></small>`}
        </a>
      </li>`;
  };

  return html`
    <h1>Specs</h1>
    ${(!specs || poll.refusal) && html`<${Absent} refusal=${poll.refusal} />`}
    ${specs?.length === 0 && html`<p class="empty">This server lists no spec for you.</p>`}
    ${Boolean(specs?.length) && html`<ul class="tiles">${specs?.map(tile)}</ul>`}`;
}

/**
 * @param {{name: string}} props
 * @returns {View}
 */
export function SpecPage({ name }) {
  const poll = useGet(`v1/specs/${encodeURIComponent(name)}`);
  /** @type {Spec | undefined} */
  const spec = poll.value;
  useTitle(name);
  if (!spec || poll.refusal) return html`<${Unready} title=${exactText(name)} refusal=${poll.refusal} />`;

  return html`
    <h1>${exactText(name)}</h1>
    <div class="stack wide">
      ${spec.description && html`<p class="text soft">${exactProse(spec.description)}</p>`}
      ${me.may("run") && html`<${StartForm} spec=${spec} />`}
      ${spec.schedules && html`
        <h2>Schedules</h2>
        ${spec.schedules.map((schedule) => html`<${ScheduleCard} schedule=${schedule} />`)}`}
      ${spec.flow && html`
        <h2>Steps</h2>
        <${Diagram} shapes=${spec.flow} />`}
      ${me.may("read") && html`<${Latest} name=${name} />`}
    </div>`;
}

/**
 * @param {{spec: Spec}} props
 * @returns {View}
 */
function StartForm({ spec }) {
  const starting = useAction();
  const draft = draftOf("start", spec.name);
  const inputs = Object.entries(spec.inputs ?? {});
  const defaults = inputs.flatMap(([name, schema]) => (schema.default === undefined ? [] : [[name, schema.default]]));
  const required = inputs.flatMap(([name, schema]) => (schema.default === undefined ? [name] : []));
  const requiredFirst = inputs.toSorted(([a], [b]) => Number(required.includes(b)) - Number(required.includes(a)));
  const form = new SchemaForm({ properties: Object.fromEntries(requiredFirst), required }, Object.fromEntries(defaults), draft);
  const prompt = draft.get("prompt") ?? "";
  const title = draft.get("title") ?? "";
  const promptLabel = spec.flow ? "Request" : "Your message";

  const start = () => starting.run(async () => {
    // The server has the defaults, and the page sees them masked if they hold a secret.
    const filled = Object.entries(form.read()).filter(([name]) => form.changed().some((field) => field.path[0] === name));
    if (spec.needs_prompt && !prompt.trim()) throw new Error(`“${promptLabel}” is needed`);
    const key = draft.requestKey();
    const body = {
      spec: spec.name,
      session: `${title.trim() || spec.name.slice(0, 40)}-${key.slice(0, 6)}`, // a name that is in use would continue that session
      prompt: prompt.trim() ? prompt : undefined,
      inputs: Object.fromEntries(filled),
      attachments: draft.files("files").map((file) => file.attachment),
    };
    /** @type {Run} */
    const run = await post("v1/runs", body, key);
    draft.clear();
    go(linkToSession(run));
  }, "the session started. Trying again is safe: it starts once.");

  /** @param {string} field */
  const saving = (field) => (/** @type {Event} */ event) => draft.set(field, valueOf(event));
  return html`
    <form class="card stack" aria-labelledby="start" onSubmit=${onSubmit(start)}>
      <h2 id="start">Start a session</h2>
      ${form.view()}
      <label>
        <span>${promptLabel}${!spec.needs_prompt && html` <small>optional</small>`}</span>
        <textarea rows="3" class="tall" value=${prompt} onInput=${saving("prompt")} />
      </label>
      <label>
        <span>A name to find it by <small>optional</small></span>
        <input maxlength="45" value=${title} onInput=${saving("title")} />
      </label>
      <${Problem} text=${starting.problem} />
      <div class="actions">
        <button class="primary" aria-disabled=${starting.isBusy}>${starting.isBusy ? "Starting…" : "Start"}</button>
        <${FilePicker} draft=${draft} field="files" label="Attach" multiple=${true} reads=${spec.attachment_kinds} />
      </div>
    </form>`;
}

/**
 * @param {{schedule: Schedule}} props
 * @returns {View}
 */
function ScheduleCard({ schedule }) {
  const { next_tick: next, last_tick: last, last_session: session, skipped_tick: skipped } = schedule;
  const isSkipLatest = skipped && (!last || Date.parse(skipped) > Date.parse(last));
  return html`
    <div class="card stack">
      <p><strong>${exactText(schedule.layer)}</strong> <code>${schedule.cron}</code> <small>${schedule.timezone}</small></p>
      <dl class="story">
        <dt>Next run</dt>
        <dd>${next ? html`<${When} time=${next} />, ${at(next)} your time` : "None"}</dd>
        <dt>Last run</dt>
        <dd>${last && session ? html`<a href=${linkToSession({ session })}><${When} time=${last} />, ${at(last)}</a>` : "None yet"}</dd>
        ${isSkipLatest && html`<dt>Skipped</dt><dd>The run ${at(skipped)}: ${schedule.skip_reason}</dd>`}
      </dl>
    </div>`;
}

/**
 * @param {{name: string}} props
 * @returns {View}
 */
function Latest({ name }) {
  /** @type {Run[]} */
  const runs = useGet(`v1/sessions${queryText({ spec: name, limit: "5" })}`).value?.sessions ?? [];
  return runs.length > 0 && html`
    <h2>Latest sessions</h2>
    <${Rows} runs=${runs} />
    <p><a href=${linkTo(["sessions"], { spec: name })}>All sessions of this spec</a></p>`;
}
