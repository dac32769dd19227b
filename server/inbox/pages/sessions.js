// The sessions, by their latest runs.

/** @import { Run, Spec, View } from "../types.js" */

import { linkTo, linkToSession, linkWith } from "../lib/address.js";
import { queryText } from "../lib/api.js";
import { exactText } from "../lib/exact.js";
import { me } from "../lib/me.js";
import { useGet } from "../lib/poll.js";
import { When } from "../lib/time.js";
import { html, useTitle } from "../lib/ui.js";
import { Status, statuses } from "../session/status.js";
import { Absent, Choice, SearchBox } from "./parts.js";

const filters = ["q", "spec", "status", "tenant"];

/**
 * @param {{params: URLSearchParams}} props
 * @returns {View}
 */
export function Sessions({ params }) {
  const query = Object.fromEntries([...filters, "cursor"].map((name) => [name, params.getAll(name)]));
  const poll = useGet(`v1/sessions${queryText(query)}`);
  /** @type {Spec[]} */
  const specs = useGet("v1/specs").value?.specs ?? [];
  /** @type {{sessions: Run[], next_cursor?: string} | undefined} */
  const page = poll.value;
  useTitle("Sessions");

  const specOptions = specs.map(({ name }) => [name, exactText(name)]);
  const statusOptions = Object.entries(statuses).map(([status, [, label]]) => [status, label]);
  return html`
    <h1>Sessions</h1>
    <div class="filters">
      <${SearchBox} params=${params} label="Search by name" />
      <${Choice} params=${params} name="spec" label="Spec" options=${[["", "All specs"], ...specOptions]} />
      <${Choice} params=${params} name="status" label="State" options=${[["", "Any state"], ...statusOptions]} />
    </div>
    ${!page || poll.refusal ? html`<${Absent} refusal=${poll.refusal} />` : html`
      ${page.sessions.length > 0 ? html`<${Rows} runs=${page.sessions} />` : html`<${Empty} params=${params} hasMore=${Boolean(page.next_cursor)} />`}
      ${(params.has("cursor") || page.next_cursor) && html`
        <nav class="pages" aria-label="Pages">
          ${params.has("cursor") && html`<a href=${linkWith({})}>Newest</a>`}
          ${page.next_cursor && html`<a href=${linkWith({ cursor: page.next_cursor })}>Older</a>`}
        </nav>`}`}`;
}

/**
 * @param {{runs: Run[]}} props the latest of each session
 * @returns {View}
 */
export function Rows({ runs }) {
  /** @param {Run} run */
  const row = (run) => html`
    <li key=${linkToSession(run)}>
      <a class="row" href=${linkToSession(run)}>
        <span><${Status} run=${run} /></span>
        <strong>${exactText(run.session)}</strong>
        <span>${exactText(run.spec)}${run.tenant && !me.principal?.tenant && html` <span class="tag">${exactText(run.tenant)}</span>`}</span>
        <${When} time=${run.ended_at ?? run.created_at} />
      </a>
    </li>`;
  return html`<ul class="rows">${runs.map(row)}</ul>`;
}

/**
 * @param {{params: URLSearchParams, hasMore: boolean}} props
 * @returns {View}
 */
function Empty({ params, hasMore }) {
  if (hasMore) return html`<p class="empty">None of the sessions looked through so far matches. There are older ones.</p>`;
  if (params.size > 0) return html`<p class="empty">No session matches. <a href=${linkTo(["sessions"])}>Clear the search and the filters</a></p>`;
  return html`<p class="empty">There are no sessions yet. ${me.may("run") && html`<a href=${linkTo(["specs"])}>Start one</a>`}</p>`;
}
