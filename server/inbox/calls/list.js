// The cards of a search of the inbox. A card that has been shown stays until it says what became of its call.

/** @import { InboxPage, View } from "../types.js" */
/** @import { Query } from "../lib/api.js" */

import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { get, queryText } from "../lib/api.js";
import { Contained, counted, html, redraw } from "../lib/ui.js";
import { Call, keyOf } from "./call.js";
import { Card, isSelectable } from "./card.js";
import { Together } from "./together.js";

/** How many cards that are over stay on the page. */
const maxClosed = 30;

/** How long no answer can be clicked after cards have moved, in milliseconds. */
const settlingTime = 500;

/** @type {Set<Call>} the calls whose answers have got no reply yet; every inbox page shows them until they know */
const unconfirmed = new Set();

export class CallList {
  /** @type {Call[]} */
  shown = [];
  /** @type {InboxPage | undefined} */
  page;

  /**
   * @param {Query} query
   * @param {boolean} isInSession it is for the page of one session
   */
  constructor(query, isInSession) {
    this.query = query;
    this.isInSession = isInSession;
    const { session, tenant } = query;
    this.shown = [...unconfirmed].filter(({ listed }) => !isInSession || (listed.session === session && listed.tenant === tenant));
  }

  /** Reads the list, and asks about each card of which there may be news. */
  async refresh() {
    /** @type {InboxPage} */
    const page = await get(`v1/inbox${queryText(this.query)}`);
    const known = new Map(this.shown.map((call) => [call.key, call]));
    const listed = page.calls.map((entry) => Object.assign(known.get(keyOf(entry)) ?? new Call(entry), { listed: entry }));
    const unlisted = this.shown.filter((call) => !listed.includes(call));

    const doubtful = [...listed.filter((call) => call.phase !== "open"), ...unlisted.filter((call) => !call.isSettled())];
    await Promise.all(doubtful.map((call) => call.refresh()));

    // One that was answered before it could be shown is no news.
    const cards = listed.filter((call) => call.phase !== "closed" || call.details);
    this.shown = merge(cards, this.shown.filter((call) => cards.includes(call) || stays(call)));
    this.hide(this.closed().slice(0, -maxClosed).filter((call) => call.draft.unsent().length === 0));
    this.page = page;
  }

  /** Asks anew about the cards that are open, as when who may answer them has changed. */
  async recheck() {
    await Promise.all(this.shown.filter((call) => call.isOpen()).map((call) => call.refresh()));
  }

  /** @returns {Call[]} */
  closed() {
    return this.shown.filter((call) => call.phase === "closed");
  }

  /** Hides the cards that are over and have nothing to add to a session's conversation. */
  hideSettled() {
    this.hide(this.closed().filter((call) => call.isSettled() && !call.hasAttempt("late") && call.draft.unsent().length === 0 && !hasFocus(call)));
  }

  /** @param {Call[]} calls */
  hide(calls) {
    this.shown = this.shown.filter((call) => !calls.includes(call));
    redraw();
  }
}

/**
 * Says whether the card of a call that is no longer listed stays. One that still waits has
 * only been pushed to another page, and goes unless the person is busy with it.
 * @param {Call} call
 * @returns {boolean}
 */
function stays(call) {
  return call.phase !== "open" || call.hasExpired() || call.isSelected || call.draft.has("") || hasFocus(call);
}

/**
 * @param {Call} call
 * @returns {boolean}
 */
const hasFocus = (call) => document.activeElement?.closest("article")?.getAttribute("data-key") === call.key;

/**
 * Puts each earlier card that is not listed back after the one that it followed.
 * @param {Call[]} listed
 * @param {Call[]} earlier
 * @returns {Call[]}
 */
function merge(listed, earlier) {
  const merged = [...listed];
  // New cards that come before all others stay there.
  let place = Math.max(0, merged.findIndex((call) => earlier.includes(call)));
  for (const call of earlier) {
    if (!merged.includes(call)) merged.splice(place, 0, call);
    place = merged.indexOf(call) + 1;
  }
  return merged;
}

/**
 * Says whether cards have just moved. A click that was aimed before that could hit another card.
 * @param {Call[]} calls
 * @returns {boolean}
 */
function useSettling(calls) {
  const layout = calls.map((call) => call.key + (call.phase === "closed")).join();
  const [state] = useState({ layout, timer: 0, isSettling: false });
  if (!layout.startsWith(state.layout)) { // a card that is added at the end moves none
    clearTimeout(state.timer);
    state.isSettling = true;
    state.timer = setTimeout(() => {
      state.isSettling = false;
      redraw();
    }, settlingTime);
  }
  state.layout = layout;
  return state.isSettling;
}

/**
 * @param {{list: CallList}} props
 * @returns {View}
 */
export function Cards({ list }) {
  const { isInSession } = list;
  const [reviewed, setReviewed] = useState(/** @type {Call[]} */ ([]));
  const isSettling = useSettling(list.shown);
  const selectable = list.shown.filter(isSelectable);
  const selected = selectable.filter((call) => call.isSelected);
  const closed = list.closed();
  useLayoutEffect(() => {
    for (const call of list.shown) {
      if (call.phase === "sending" || call.phase === "unsure") unconfirmed.add(call);
      else unconfirmed.delete(call);
    }
  });

  /** @param {boolean} isSelected */
  const selectAll = (isSelected) => {
    for (const call of selectable) call.isSelected = isSelected;
    redraw();
  };

  return html`
    ${list.shown.length > 0 && html`
      <div class="cards ${isSettling ? "settling" : ""}">
        ${list.shown.map((call) => html`
          <${Contained} key=${call.key}><${Card} call=${call} isInSession=${isInSession} canSelect=${selectable.length > 1} /><//>`)}
      </div>`}
    ${(selected.length > 0 || (closed.length > 0 && !isInSession)) && html`
      <div class="tray actions" role="region" aria-label="For several cards">
        ${selected.length > 0 && html`
          <button type="button" class="primary" onClick=${() => setReviewed(selected)}>Review ${counted(selected.length, "call")} together</button>
          ${selected.length < selectable.length && html`<button type="button" onClick=${() => selectAll(true)}>Select all ${selectable.length} here</button>`}
          <button type="button" class="quiet" onClick=${() => selectAll(false)}>Select none</button>`}
        ${selected.length === 0 && html`<button type="button" onClick=${() => list.hide(closed)}>Hide ${closed.length} finished</button>`}
      </div>`}
    ${reviewed.length > 0 && html`<${Together} calls=${reviewed} onClose=${() => setReviewed([])} />`}`;
}
