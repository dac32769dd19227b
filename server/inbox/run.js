// One run, live.

import { follow, get, inTenant, post, repeat, request, trouble } from "./api.js";
import { badge, cost, el, exactText, present, sessionLink, when } from "./dom.js";
import { watchPending } from "./pending.js";
import { Transcript } from "./transcript.js";

/** @param {HTMLElement} main @param {string} id @param {AbortSignal} left */
export function showRun(main, id, left) {
  const path = `v1/runs/${encodeURIComponent(id)}`;
  const head = el("div");
  const transcript = new Transcript();
  const controls = controlsOf(path);
  const end = el("div");
  main.append(head, transcript.element, controls, end);

  let ended = false;
  let shown = "";
  /** @param {any} run */
  const describe = (run) => {
    if (ended || left.aborted || shown === JSON.stringify(run)) return;
    shown = JSON.stringify(run);
    ended = Boolean(run.ended_at);
    const { requests, input_tokens: input, output_tokens: output } = run.usage;
    document.title = `${run.spec} · compose`;
    controls.hidden = ended;
    head.replaceChildren(
      el("h1", {}, run.spec, " ", badge(run.status)),
      el("div.meta", {}, sessionLink(run.session, `session ${run.session}`, run.tenant), el("span", {}, id), when(run.created_at)),
      el("dl.figures", {}, ...present([figure("Model calls", String(requests)), figure("Tokens in", input.toLocaleString("en")),
        figure("Tokens out", output.toLocaleString("en")), figure("Cost", cost(run.usage) || "no price set")])));
    if (!ended) return;
    const calls = [...run.deferred_tool_calls, ...(run.background_calls ?? [])];
    end.append(...present(calls.map(sleepNote)));
    if (run.files.length > 0) end.append(el("h2", {}, "Files"), el("div.actions", {}, ...run.files.map((/** @type {any} */ file) => download(path, file))));
    if (calls.length > 0) {
      watchPending(end, { session: run.session, ...inTenant(run.tenant) }, left, { onSent: (next) => (location.hash = `#/runs/${encodeURIComponent(next)}`) });
    }
  };
  const refresh = async () => {
    describe(await get(path));
    return ended;
  };
  repeat(left, refresh);
  follow(id, left, (event) => {
    const atEnd = innerHeight + scrollY >= document.body.scrollHeight - 40;
    transcript.show(event);
    if (atEnd && !event.seq) scrollTo(0, document.body.scrollHeight);
  }).then(refresh).catch(() => {}); // the repeated refresh reports it
}

/**
 * Says what a call waits for, if that is no answer.
 * @param {{kind: string, wake_at: string, signal: string}} call @returns {import("./dom.js").Child}
 */
function sleepNote(call) {
  if (call.kind === "time") return el("p.note", {}, `This run left a wait until ${new Date(call.wake_at).toLocaleString()}.`);
  return call.kind === "signal" && el("p.note", {}, `This run left a wait for the signal ${exactText(call.signal)}.`);
}

/** @param {string} name @param {string} value @returns {HTMLElement} */
const figure = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

/** @param {string} path @returns {HTMLElement} */
function controlsOf(path) {
  const message = el("input", { required: true, ariaLabel: "A message to the run", placeholder: "Add a message to this run" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    post(`${path}/steer`, { message: message.value }).then(() => (message.value = ""), trouble);
  };
  return el("form.steer", { onsubmit, hidden: true }, message, el("button", {}, "Send"),
    el("button.danger", { type: "button", onclick: () => post(`${path}/cancel`).catch(trouble) }, "Cancel run"));
}

/** @param {string} path @param {{name: string, size: number}} file @returns {HTMLElement} */
function download(path, file) {
  const save = async () => {
    const blob = await (await request(`${path}/files/${encodeURIComponent(file.name)}`)).blob();
    const href = URL.createObjectURL(blob);
    el("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  return el("button", { onclick: () => save().catch(trouble) }, file.name, el("small", {}, ` ${file.size.toLocaleString("en")} bytes`));
}
