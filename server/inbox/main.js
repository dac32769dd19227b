// Chooses the view from the address's fragment.

import { token, trouble } from "./api.js";
import { el } from "./dom.js";
import { showInbox } from "./pending.js";
import { showRun } from "./run.js";
import { showRuns } from "./runs.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const nav = /** @type {HTMLElement} */ (document.querySelector("nav"));
let view = new AbortController();

/** @param {boolean} [refused] whether the server has just refused the token */
function route(refused = false) {
  if (location.hash.startsWith("#token=")) {
    token.set(decodeURIComponent(location.hash.slice(7)));
    history.replaceState(null, "", "#/");
  }
  view.abort();
  view = new AbortController();
  trouble(null);
  main.replaceChildren();
  main.focus({ preventScroll: true });
  document.title = "compose";
  nav.hidden = !token.get();
  const [, section, id, tenant] = location.hash.split("/");
  nav.querySelectorAll("a").forEach((a, i) => (a.ariaCurrent = Boolean(section) === (i === 1) ? "page" : null));
  if (!token.get()) signIn(refused);
  else if (section === "runs" && id) showRun(main, decodeURIComponent(id), view.signal);
  else if (section) showRuns(main, decodeURIComponent(id ?? ""), decodeURIComponent(tenant ?? ""), view.signal);
  else showInbox(main, view.signal);
}

/** @param {boolean} refused */
function signIn(refused) {
  const input = el("input", { type: "password", name: "token", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    route();
  };
  main.append(el("form.card.narrow", { onsubmit },
    el("h1", {}, "Sign in"),
    el("label", {}, "The server's token", input),
    refused && el("p.outcome.wrong", { role: "alert" }, "The server does not accept that token."),
    el("div.actions", {}, el("button.primary", {}, "Sign in"))));
  input.focus();
}

/** @param {boolean} refused */
function signOut(refused) {
  token.set("");
  route(refused);
}

addEventListener("hashchange", () => route());
addEventListener("unauthorized", () => signOut(true));
document.getElementById("leave")?.addEventListener("click", () => signOut(false));
route();
