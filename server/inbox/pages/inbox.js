// The calls that wait for this person.

/** @import { InboxPage, View } from "../types.js" */

import { useMemo, useRef } from "../vendor/hooks.js";
import { CallList, Cards } from "../calls/list.js";
import { linkTo, linkWith } from "../lib/address.js";
import { exactText } from "../lib/exact.js";
import { me } from "../lib/me.js";
import { usePoll } from "../lib/poll.js";
import { counted, html, useTitle } from "../lib/ui.js";
import { Absent, Choice, SearchBox } from "./parts.js";

const pageSize = 20;
const filters = ["q", "kind", "spec", "session", "tenant", "context"];
const kinds = { approval: "Approvals", question: "Questions", result: "Results", uncertain: "To check" };

/**
 * @param {{params: URLSearchParams}} props
 * @returns {View}
 */
export function Inbox({ params }) {
  const number = Math.max(1, Number.parseInt(params.get("page") ?? "", 10) || 1);
  const list = useMemo(() => {
    const query = Object.fromEntries([...filters, "order", "include_others"].map((name) => [name, params.getAll(name)]));
    return new CallList({ ...query, limit: String(pageSize), offset: String((number - 1) * pageSize) }, false);
  }, [String(params)]);
  const poll = usePoll(list, () => list.refresh());

  // The last list stays until the next has come, so that typing a search does not make the page flicker.
  const shown = useRef(list);
  if (list.page) shown.current = list;
  const { page } = shown.current;
  useTitle(page?.answerable ? `(${page.answerable}) Inbox` : "Inbox");

  const isFiltered = filters.some((name) => params.get(name));
  return html`
    <h1>Inbox <span class="count" role="status">${page && !poll.refusal && countOf(page, isFiltered)}</span></h1>
    ${(isFiltered || page?.answerable || page?.others) ? html`<${Filters} params=${params} page=${page} />` : null}
    ${!page || poll.refusal ? html`<${Absent} refusal=${poll.refusal} />` : html`
      <${Cards} key=${JSON.stringify(shown.current.query)} list=${shown.current} />
      ${page.calls.length === 0 && html`<${Empty} page=${page} isFiltered=${isFiltered} />`}
      <${Pages} number=${number} total=${page.total} />`}`;
}

/**
 * @param {InboxPage} page
 * @param {boolean} isFiltered
 * @returns {string}
 */
function countOf({ total, urgent }, isFiltered) {
  return `${total.toLocaleString("en")} ${isFiltered ? "found" : "waiting"}${urgent > 0 ? `, ${urgent.toLocaleString("en")} urgent` : ""}`;
}

/**
 * @param {{params: URLSearchParams, page?: InboxPage}} props
 * @returns {View}
 */
function Filters({ params, page }) {
  const kind = params.get("kind") ?? "";
  const includesOthers = params.get("include_others") === "true";
  const counts = new Map(Object.entries(page?.kinds ?? {}));
  const specs = Object.entries(page?.specs ?? {}).map(([name, count]) => [name, `${exactText(name)} (${count.toLocaleString("en")})`]);

  /**
   * @param {string} value
   * @param {string} label
   * @param {number} count
   */
  const tab = (value, label, count) => html`
    <a key=${value} class="chip" href=${linkWith({ kind: value })} aria-current=${value === kind}>${label} <b>${count.toLocaleString("en")}</b></a>`;

  /**
   * @param {string} name
   * @param {string} value
   */
  const removable = (name, value) => {
    const label = exactText(name === "context" ? value.replace("=", ": ") : `${name} ${value}`);
    const without = linkWith({ [name]: params.getAll(name).filter((other) => other !== value) });
    return html`<a class="chip set" href=${without} aria-label="Remove the filter ${label}">${label} ×</a>`;
  };

  return html`
    <div class="filters">
      <${SearchBox} params=${params} label="Search" />
      <${Choice} params=${params} name="spec" label="Spec" options=${[["", "All specs"], ...specs]} />
      <${Choice} params=${params} name="order" label="Order" options=${[["", "Oldest first"], ["newest", "Newest first"]]} />
    </div>
    <div class="chips" role="group" aria-label="Filters">
      ${tab("", "All", [...counts.values()].reduce((sum, count) => sum + count, 0))}
      ${Object.entries(kinds).map(([value, label]) => (counts.has(value) || value === kind) && tab(value, label, counts.get(value) ?? 0))}
      ${["session", "tenant", "context"].map((name) => params.getAll(name).map((value) => removable(name, value)))}
      ${Boolean(includesOthers || page?.others) && html`
        <a class="others" href=${linkWith({ include_others: includesOthers ? "" : "true" })}>
          ${includesOthers ? "Show only mine" : `Also show ${page?.others.toLocaleString("en")} for others`}
        </a>`}
    </div>`;
}

/**
 * @param {{page: InboxPage, isFiltered: boolean}} props
 * @returns {View}
 */
function Empty({ page, isFiltered }) {
  if (page.total > 0) return html`<p class="empty">This page is past the end. <a href=${linkWith({})}>Go to the first</a></p>`;
  if (isFiltered) return html`<p class="empty">Nothing that waits matches. <a href=${linkTo([])}>Clear the search and the filters</a></p>`;
  return html`
    <div class="empty">
      <p><strong>Nothing waits for you.</strong></p>
      <p>New questions and approvals appear here by themselves.${page.others > 0 && ` ${counted(page.others, "call")} can be answered only by others.`}</p>
      ${me.may("run") && html`<p><a href=${linkTo(["specs"])}>Start a session</a></p>`}
    </div>`;
}

/**
 * @param {{number: number, total: number}} props
 * @returns {View}
 */
function Pages({ number, total }) {
  const last = Math.ceil(total / pageSize);
  const toTop = () => scrollTo(0, 0);
  return last > 1 && number <= last && html`
    <nav class="pages" aria-label="Pages">
      ${number > 1 && html`<a href=${linkWith({ page: String(number - 1) })} onClick=${toTop}>Previous</a>`}
      <span>Page ${number.toLocaleString("en")} of ${last.toLocaleString("en")}</span>
      ${number < last && html`<a href=${linkWith({ page: String(number + 1) })} onClick=${toTop}>Next</a>`}
    </nav>`;
}
