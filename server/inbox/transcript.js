// Turns a run's events into what a person reads.

import { badge, el, exact, exactText, target } from "./dom.js";

/** @param {string} look @param {string} who @param {...import("./dom.js").Child} body @returns {HTMLElement} */
const entry = (look, who, ...body) => el(`li.${look}`, {}, el("div.who", {}, who), ...body);

/** @param {string} content @returns {HTMLElement} */
const text = (content) => el("p.text", {}, content);

/** @param {string} content @param {{name: string}[]} [attachments] @returns {HTMLElement} */
const prompt = (content, attachments) => entry("user", "Prompt", text(content), ...(attachments ?? []).map((a) => el("span.tag", {}, a.name)));

/** @param {any} approval @returns {string} */
const decision = ({ approved, by }) => `A call was ${approved ? "approved" : "denied"}${by ? ` by ${by}` : ""}.`;

/** @type {Record<string, string>} the badges of waiting calls, by their kinds */
const waitingStates = { uncertain: "uncertain", time: "sleeping", signal: "listening" };

export class Transcript {
  element = el("ol.transcript");
  /** @type {Map<string, HTMLElement>} the answer that is being streamed, by agent */
  drafts = new Map();
  /** @type {Map<string, any>} */
  calls = new Map();
  /** @type {Map<string, {step: string, kind: string}>} the steps of flows, by the id of their call */
  steps = new Map();
  /** A flow drives the run, so no model's answer has shown its output. */
  hasFlow = false;

  /** @param {{type: string, path: string[], data: any}} event */
  show({ type, path, data }) {
    this.hasFlow ||= path.length === 0 && type === "step_finished";
    const agent = JSON.stringify(path);
    const caller = this.steps.get(path.at(-1) ?? "");
    const speaker = path.length > 0 ? "Sub-agent" : "Model";
    const who = caller?.kind === "generate" ? `Step ${caller.step}` : speaker;
    /** @param {HTMLElement} item */
    const add = (item) => {
      item.classList.toggle("nested", path.length > 0);
      return this.element.appendChild(item);
    };
    /** @param {string} message */
    const note = (message) => add(el("li.note.text", {}, message));
    const dropDraft = () => {
      this.drafts.get(agent)?.remove();
      this.drafts.delete(agent);
    };
    /** @param {string} state */
    const call = (state) => {
      const step = this.steps.get(data.tool_call_id)?.step ?? data.step;
      const item = this.calls.get(data.tool_call_id) ??
        add(el("li.call", {}, el("details", {}, el("summary", {}, step && `${step} `, el("code", {}, exactText(data.tool_name)), " ", badge(state)),
          data.args && exact(data.args), target(data))));
      this.calls.set(data.tool_call_id, item);
      item.querySelector(".badge").replaceWith(badge(state));
      return item.firstChild;
    };

    switch (type) {
      case "run_started":
        if (data.prompt) add(prompt(data.prompt, data.attachments));
        if (!data.prompt) note(data.flow ? "The flow starts." : "The session goes on from an earlier run.");
        for (const approval of Object.values(data.answers?.approvals ?? {})) note(decision(approval));
        break;
      case "prompted":
        add(prompt(data.text, data.attachments));
        break;
      case "tool_answered":
        note(data.approval ? decision(data.approval) : `A call of ${exactText(data.tool_name)} was answered.`);
        break;
      case "message_delivered":
        if (data.signal) note(`The signal ${exactText(data.signal)} came.`);
        break;
      case "message_dropped":
        note(`${data.signal ? `The signal ${exactText(data.signal)}` : "A message"} was dropped: ${data.reason}`);
        break;
      case "wait_ended":
        if (data.timed_out) note(`The wait of ${exactText(data.tool_name)} timed out.`);
        break;
      case "wait_cancelled":
        call("cancelled");
        break;
      case "steered":
        add(entry("user", "Message", text(data.text)));
        break;
      case "text_delta":
        if (!this.drafts.has(agent)) this.drafts.set(agent, add(entry("model.draft", who, text(""))));
        this.drafts.get(agent)?.lastElementChild?.append(data.text);
        break;
      case "model_finished": {
        const { text: answer, reasoning } = data.message ?? {};
        dropDraft();
        if (answer || reasoning) {
          add(entry("model", who, reasoning && el("details", {}, el("summary", {}, "Reasoning"), el("p.text.aside", {}, reasoning)), answer && text(answer)));
        }
        break;
      }
      case "model_retried":
        dropDraft();
        note(`Asking again: ${data.message}`);
        break;
      case "tool_started":
        call("running");
        break;
      case "tool_turned_away":
        call("failed").append(el("pre", {}, data.message));
        break;
      case "tool_deferred":
        call(waitingStates[data.kind] ?? "waiting");
        if (data.background) note(`${exactText(data.tool_name)} waits in the background.`);
        break;
      case "tool_finished": {
        const answered = !this.calls.has(data.tool_call_id); // in an earlier run, it began to wait
        const details = call(data.is_error ? "failed" : "done");
        details.append(el("pre", {}, data.content));
        details.open ||= answered;
        break;
      }
      case "step_started":
        if (data.tool_call_id) this.steps.set(data.tool_call_id, { step: data.step, kind: data.kind });
        if (data.retries) note(`Trying ${data.step} again: ${data.because}`);
        break;
      case "step_finished":
        if (data.status === "skipped") note(`${data.step} is skipped.`);
        if (data.error) note(`${data.step} failed: ${data.error.message}`);
        if (data.kind === "generate" && typeof data.value === "object" && data.value) add(entry("model", `Result of ${data.step}`, exact(data.value)));
        break;
      case "retrieved":
        note(`Retrieved from ${data.layer}: ${(data.passages ?? []).map((/** @type {any} */ p) => p.source).join(", ") || "nothing"}`);
        break;
      case "compacted":
        note(`Shortened the conversation from ${data.tokens_before} to ${data.tokens_after} tokens.`);
        break;
      case "run_recovered":
        this.drafts.forEach((draft) => draft.remove());
        this.drafts.clear();
        note("Another worker took this run over.");
        break;
      case "warning":
        note(data.message);
        break;
      case "run_succeeded":
        if (data.structured) add(entry("model", "Output", exact(data.output)));
        else if (this.hasFlow) add(entry("model", "Output", text(data.output)));
        break;
      case "run_failed":
        add(entry("error", data.error.code, text(data.error.message)));
        break;
      case "run_cancelled":
        note("The run was cancelled.");
    }
  }
}
