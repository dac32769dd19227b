// The calls that wait. A card stays in place once it is shown, so that nothing moves under a finger.

import { Refusal, get, inTenant, list, post, repeat } from "./api.js";
import { badge, el, exactText, runLink, sessionLink, when } from "./dom.js";
import { sheetOf } from "./forms.js";

/** @typedef {import("./forms.js").Call} Call */

const pageSize = 50;

/** @param {Call} call @returns {string} */
const keyOf = (call) => JSON.stringify([call.tenant, call.session, call.tool_call_id, call.kind, call.since, call.target]);

class Card {
  /** @type {"open" | "sending" | "sent" | "busy" | "gone"} */
  state = "open";

  /** @param {Call} call @param {(run: string) => void} onSent */
  constructor(call, onSent) {
    const sheet = sheetOf(call);
    const buttons = sheet.actions.map(({ label, look, unchecked }) => el(look ? `button.${look}` : "button", { formNoValidate: Boolean(unchecked) }, label));
    this.call = call;
    this.onSent = onSent;
    this.allowDrift = el("input", { type: "checkbox" });
    this.drift = el("label.check", { hidden: true }, this.allowDrift, "Allow the drift, and answer under today's spec");
    this.controls = el("fieldset", {}, ...sheet.body, this.drift, el("div.actions", {}, ...buttons));
    this.outcome = el("p.outcome", { role: "status", tabIndex: -1 });
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      this.send(sheet.actions[buttons.indexOf(event.submitter)]);
    };
    this.element = el("form.card", { onsubmit, ariaLabel: sheet.title },
      el("div.meta", {}, badge(sheet.kind), el("strong", {}, exactText(call.spec)), runLink(call.run_id, exactText(call.session)), when(call.since),
        call.tenant && el("span.tag", {}, exactText(`tenant ${call.tenant}`)),
        call.step && el("span.tag", {}, exactText(`step ${call.step}`)),
        call.background && el("span.tag", {}, "in the background"),
        call.expires_at && el("span", {}, "expires ", when(call.expires_at)),
        ...Object.entries(call.context ?? {}).map(([key, value]) => el("span.tag", {}, exactText(`${key}: ${value}`)))),
      el("h2.text", {}, sheet.title), this.controls, this.outcome);
  }

  /** @param {Card["state"]} state @param {...(Node | string)} message */
  set(state, ...message) {
    this.element.dataset.state = this.state = state;
    this.controls.disabled = state !== "open";
    this.outcome.classList.toggle("wrong", state === "open");
    this.outcome.replaceChildren(...message);
  }

  /** @param {import("./forms.js").Action} action */
  async send(action) {
    const { session, tenant, tool_call_id: id } = this.call;
    this.set("sending", "Sending…");
    try {
      const [group, value] = await action.answer();
      const { run_id: run } = await this.deliver({ [group]: { [id]: value } });
      this.set("sent", `Sent: ${action.label}. `, run ? runLink(run, "Follow the run") : sessionLink(session, "See the session", tenant));
      if (run) this.onSent(run);
    } catch (error) {
      if (error instanceof Refusal && error.code === "spec_drift") this.drift.hidden = false;
      const isDecided = error instanceof Refusal && error.reason === "answered"; // the message says how, and by whom
      const message = error instanceof TypeError ? "The server cannot be reached. Try again." : /** @type {Error} */ (error).message;
      this.set(isDecided ? "gone" : "open", message);
      await this.verify().catch(() => {}); // the first error is on show
    }
    this.outcome.focus({ preventScroll: true });
  }

  /**
   * Sends answers as a message, which a session also takes during a run. Only a request for a
   * run can allow a drift, or reach a store that keeps no messages.
   * @param {object} answers @returns {Promise<{run_id?: string}>}
   */
  async deliver(answers) {
    const { spec, session, tenant } = this.call;
    const startRun = () => post("v1/runs", { spec, session, allow_drift: this.allowDrift.checked, deferred_tool_results: answers }, inTenant(tenant));
    if (this.allowDrift.checked) return startRun();
    try {
      return await post(`v1/sessions/${encodeURIComponent(session)}/messages`, { deferred_tool_results: answers }, inTenant(tenant));
    } catch (error) {
      if (error instanceof Refusal && error.reason === "no_mailbox") return startRun();
      throw error;
    }
  }

  /** Asks whether the call still waits, and says why if it does not. */
  async verify() {
    const { session, tenant, expires_at: expiry } = this.call;
    const { runs: [latest] } = await get("v1/runs", { session, ...inTenant(tenant), limit: "1" });
    const { items } = await list("v1/pending", "pending", { session, ...inTenant(tenant) }, Infinity);
    if (this.state !== "open" && this.state !== "busy") return;
    const link = latest ? [" ", runLink(latest.run_id, "See the run")] : [];
    if (items.some((call) => keyOf(call) === keyOf(this.call))) {
      if (this.state === "busy") this.set("open");
    } else if (expiry && Date.parse(expiry) <= Date.now()) {
      this.set("gone", "This has expired.", ...link);
    } else if (latest?.ended_at) {
      this.set("gone", "Someone else has just answered this.", ...link);
    } else if (latest) {
      // A store that keeps no messages lists none of a session's calls during a run.
      this.set("busy", "This session has just been answered, and is running. This form comes back if it is still needed.", ...link);
    } else {
      this.set("gone", "This session was removed.");
    }
  }
}

/**
 * Keeps a list of cards up to date.
 * @param {HTMLElement} parent @param {Record<string, string>} filter @param {AbortSignal} left
 * @param {{onCount?: (count: string) => void, onSent?: (run: string) => void}} hooks
 */
export function watchPending(parent, filter, left, { onCount = () => {}, onSent = () => {} }) {
  /** @type {Map<string, Card>} */
  const cards = new Map();
  let wanted = pageSize;
  const shown = el("div.cards");
  const more = el("button", { hidden: true, onclick: () => { wanted += pageSize; refresh().catch(() => {}); } }, "Show more");
  const refresh = async () => {
    const page = await list("v1/pending", "pending", filter, wanted);
    if (left.aborted) return;
    const waiting = new Map(page.items.map((call) => [keyOf(call), call]));
    for (const [key, call] of waiting) {
      const card = cards.get(key) ?? new Card(call, onSent);
      if (!cards.has(key)) shown.append(card.element);
      else if (card.state === "busy" || card.state === "gone") card.set("open");
      cards.set(key, card);
    }
    more.hidden = !page.more;
    onCount(`${waiting.size}${page.more ? "+" : ""}`);
    for (const [key, card] of cards) {
      if (!waiting.has(key) && (card.state === "open" || card.state === "busy")) await card.verify();
    }
  };
  parent.append(shown, more);
  repeat(left, refresh);
}

/** @param {HTMLElement} main @param {AbortSignal} left */
export function showInbox(main, left) {
  const summary = el("span.count", { role: "status" });
  const empty = el("p.empty", { hidden: true }, "Nothing waits for an answer. New questions and approvals appear here by themselves.");
  main.append(el("h1", {}, "Inbox ", summary), empty);
  watchPending(main, {}, left, {
    onCount(count) {
      if (summary.textContent !== `${count} waiting`) summary.textContent = `${count} waiting`;
      empty.hidden = main.querySelector(".card") !== null;
      document.title = count === "0" ? "Inbox · compose" : `(${count}) Inbox · compose`;
    },
  });
}
