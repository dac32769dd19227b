// Finds out who is using the page, and shows the page that the address names.

/** @import { View } from "./types.js" */
/** @import { Address } from "./lib/address.js" */

import { useLayoutEffect } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";
import { currentAddress, linkTo, replace } from "./lib/address.js";
import { Refusal, get, token } from "./lib/api.js";
import { removeDrafts } from "./lib/drafts.js";
import { exactText } from "./lib/exact.js";
import { me } from "./lib/me.js";
import { Poll, connection, useGet } from "./lib/poll.js";
import { html, redraw, useRedraw, useTitle } from "./lib/ui.js";
import { Inbox } from "./pages/inbox.js";
import { Absent, Unready } from "./pages/parts.js";
import { RunPage, SessionPage } from "./pages/session.js";
import { Sessions } from "./pages/sessions.js";
import { SignIn } from "./pages/signin.js";
import { SpecPage, Specs } from "./pages/specs.js";

/** @type {Poll<void> | undefined} asks who is calling, until the server has said */
let identifying;
/** Says that the server wants a token, and has refused any that the page has. */
let needsToken = false;

function identify() {
  identifying?.stop();
  const poll = new Poll(async () => {
    me.principal = await get("v1/me");
    needsToken = false;
    poll.stop();
  });
  identifying = poll;
  poll.refresh();
}

function onUnauthorized() {
  identifying?.stop();
  me.principal = undefined;
  needsToken = true;
  redraw();
}

function signOut() {
  removeDrafts();
  token.set("");
  location.reload(); // nothing of this person stays in memory
}

/** Takes the token out of a link that signs in. */
function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return false;
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "";
  token.set(given.replace(/[^ -~]/g, "?")); // a header could not carry such a character
  me.principal = undefined;
  replace(linkTo([]));
  return true;
}

/**
 * @param {Address | undefined} address
 * @returns {View}
 */
function pageAt(address) {
  if (!address) return html`<${NoSuchPage} />`;
  const { params } = address;
  const [section = "", name, tenant] = address.parts;
  if (section === "") return html`<${Inbox} params=${params} />`;
  if (section === "specs") return name ? html`<${SpecPage} name=${name} />` : html`<${Specs} />`;
  if (section === "sessions" && name) return html`<${SessionPage} place=${{ session: name, tenant }} />`;
  if (section === "runs" && name) return html`<${RunPage} id=${name} />`;
  if (section === "sessions" || section === "runs") return html`<${Sessions} params=${params} />`;
  return html`<${NoSuchPage} />`;
}

/** @returns {View} */
function NoSuchPage() {
  useTitle("No such page");
  return html`<${Unready} title="No such page" refusal=${new Refusal(404, { message: "this address leads nowhere. It may have been cut short or mistyped" })} />`;
}

/** @returns {View} */
function WaitingCount() {
  const count = useGet("v1/inbox?limit=1").value?.answerable;
  return count > 0 && html` <b>${count.toLocaleString("en")}</b>`;
}

/**
 * @param {{section: string}} props
 * @returns {View}
 */
function Navigation({ section }) {
  /**
   * @param {string} name
   * @param {View} label
   */
  const link = (name, label) => html`<a href=${linkTo([name])} aria-current=${name === section ? "page" : undefined}>${label}</a>`;
  const name = me.isShared() ? me.givenName() : me.principal?.name;
  return html`
    <nav aria-label="Main">
      ${me.may("read") && link("", html`Inbox${section !== "" && html`<${WaitingCount} />`}`)}
      ${me.may("read") && link("sessions", "Sessions")}
      ${(me.may("read") || me.may("run")) && link("specs", "Specs")}
    </nav>
    <div class="account">
      <span>${exactText(name ?? "")}</span>
      ${token.get() && html`<button type="button" class="quiet" onClick=${signOut}>Sign out</button>`}
    </div>`;
}

/** @returns {View} */
function App() {
  useRedraw();
  const address = currentAddress();
  const page = JSON.stringify([me.principal?.name, address?.parts]);
  useLayoutEffect(() => {
    if (me.principal) document.querySelector("main")?.focus({ preventScroll: true });
  }, [page]);

  /** @type {View} */
  let content = html`<${Absent} refusal=${identifying?.refusal} />`;
  if (needsToken) content = html`<${SignIn} wasRefused=${Boolean(token.get())} onToken=${identify} />`;
  if (me.principal) content = pageAt(address);
  return html`
    <header>
      <a class="brand" href="#/"><img src="inbox/icon.svg" alt="" width="22" height="22" /><span>compose</span></a>
      ${me.principal && html`<${Navigation} section=${address?.parts[0] ?? ""} />`}
    </header>
    ${connection.isLost && html`<p class="trouble" role="alert">The server does not answer, so this page may be out of date. It keeps trying.</p>`}
    <main key=${page} tabindex="-1">${content}</main>`;
}

/**
 * The key / leads to the search, and j and k to the next card and the one before. No key answers.
 * @param {KeyboardEvent} event
 */
function onKeyDown(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input:not([type=checkbox]), textarea, select, dialog")) return;
  const cards = [...document.querySelectorAll("article")];
  const current = cards.findIndex((card) => card.contains(target));
  /** @type {Record<string, HTMLElement | null | undefined>} */
  const destinations = { "/": document.querySelector("[type=search]"), j: cards[current + 1], k: cards[current - 1] };
  const destination = destinations[event.key];
  if (!destination) return;
  event.preventDefault();
  destination.focus({ preventScroll: true });
  destination.scrollIntoView({ block: "nearest" });
}

function onAddressChange() {
  if (takeTokenFromAddress()) identify();
  redraw();
}

/** @param {StorageEvent} event from another tab */
function onStorage(event) {
  if (event.key !== token.key) return;
  me.principal = undefined;
  identify();
  redraw();
}

addEventListener("storage", onStorage);
addEventListener("hashchange", onAddressChange);
addEventListener("unauthorized", onUnauthorized);
addEventListener("keydown", onKeyDown);
setInterval(() => document.hidden || redraw(), 1000); // for the times on the page

takeTokenFromAddress();
render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
identify();
