// The page of one session, over all its runs.

/** @import { Overview, Place, Usage, View, Wait } from "../types.js" */

import { useEffect, useLayoutEffect, useMemo, useRef } from "../vendor/hooks.js";
import { Cards } from "../calls/list.js";
import { linkTo, linkToSession, replace } from "../lib/address.js";
import { exactProse, exactText } from "../lib/exact.js";
import { Downloads } from "../lib/files.js";
import { me } from "../lib/me.js";
import { useGet, usePoll } from "../lib/poll.js";
import { When, at, timeLeft } from "../lib/time.js";
import { counted, html, useTitle } from "../lib/ui.js";
import { Value } from "../lib/values.js";
import { CancelOrContinue, Composer, DeleteButton } from "../session/controls.js";
import { Conversation } from "../session/conversation.js";
import { Diagram } from "../session/diagram.js";
import { Progress } from "../session/flowstate.js";
import { Session, cardsInSession } from "../session/session.js";
import { SignalButton } from "../session/signal.js";
import { Status } from "../session/status.js";
import { useStream } from "../session/stream.js";
import { Unready } from "./parts.js";

/** How many waits for a time or a signal are listed. */
const maxWaits = 5;

/** Has cents, and two digits of a smaller cost. */
const costFormat = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2, maximumSignificantDigits: 2, roundingPriority: "morePrecision" });

/**
 * @param {{place: Place}} props
 * @returns {View}
 */
export function SessionPage({ place }) {
  const session = useMemo(() => new Session(place), []);
  const poll = usePoll(session, () => session.refresh());
  const refresh = () => poll.refresh();
  const { overview, spec, log, calls } = session;
  const runID = overview?.run?.run_id ?? "";
  useTitle(place.session);
  useStream(log, session.isBusy() ? runID : undefined, refresh);
  useFollowing(Boolean(overview && !spec?.flow), [log?.version, calls.shown.length, session.held().length]);
  const progress = useMemo(
    () => spec?.flow && log?.flow && new Progress(spec.flow, log.flow, log.calls, session.isStopped()),
    [spec, log, log?.version, session.isStopped()],
  );
  if (!overview || poll.refusal) return html`<${Unready} title=${exactText(place.session)} refusal=${poll.refusal} />`;

  const controls = html`<${CancelOrContinue} session=${session} refresh=${refresh} />`;
  const takesMessages = me.may("run") && spec && (!spec.flow || overview.run?.status === "succeeded");
  const waiting = calls.page?.total ?? 0;
  const cards = html`
    <${Cards} list=${calls} />
    ${waiting > cardsInSession && html`<p><a href=${linkTo([], { ...place, include_others: "true" })}>See all ${counted(waiting, "waiting call")} in the inbox</a></p>`}`;

  return html`
    <div class="session">
      <div class="heading">
        <h1>${exactText(place.session)} ${overview.run && html`<${Status} run=${overview.run} />`}</h1>
        ${!takesMessages && me.may("run") && html`<div class="actions">${controls}</div>`}
      </div>
      <${Summary} session=${session} overview=${overview} refresh=${refresh} />
      <div class="stack story-line">
        ${spec?.flow && html`
          ${overview.run?.status === "failed" && log?.failure && html`
            <p class="card problem">${exactProse(log.failure)} <span class="soft">Continue tries what has failed again.</span></p>`}
          <section aria-label="Steps"><${Diagram} shapes=${spec.flow} progress=${progress} /></section>
          ${cards}
          <h2>What has happened</h2>`}
        <${Conversation} session=${session} refresh=${refresh} />
        ${!spec?.flow && cards}
        ${takesMessages && html`<${Composer} session=${session} refresh=${refresh}>${controls}<//>`}
      </div>
    </div>`;
}

/**
 * Keeps the end of the page in view as that grows, until the person scrolls away from it.
 * @param {boolean} isWanted
 * @param {unknown[]} changes
 */
function useFollowing(isWanted, changes) {
  const isAtEnd = useRef(true);
  useEffect(() => {
    let before = scrollY;
    const onScroll = () => {
      // The page may have grown since it was scrolled, so only a move upwards leaves the end.
      const isNearEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - 60;
      if (isNearEnd || scrollY < before) isAtEnd.current = isNearEnd;
      before = scrollY;
    };
    addEventListener("scroll", onScroll);
    return () => removeEventListener("scroll", onScroll);
  }, []);
  useLayoutEffect(() => {
    if (isWanted && isAtEnd.current) scrollTo(0, document.documentElement.scrollHeight);
  }, [isWanted, ...changes]);
}

/**
 * @param {{session: Session, overview: Overview, refresh: () => Promise<void>}} props
 * @returns {View}
 */
function Summary({ session, overview, refresh }) {
  const { spec, log, calls } = session;
  const { usage, run } = overview;
  const waits = log?.waits().filter((wait) => wait.kind === "time" || wait.kind === "signal") ?? [];
  const awaited = [...new Set(waits.flatMap((wait) => wait.signal ?? []))];
  const answers = calls.page?.total ?? 0;
  const takesSignals = awaited.length > 0 || (spec?.flow && run?.status !== "succeeded");

  /**
   * @param {string} name
   * @param {View} content
   */
  const fact = (name, content) => content && html`<div><dt>${name}</dt><dd>${content}</dd></div>`;
  /** @param {Record<string, unknown>} values */
  const valuesOf = (values = {}) => Object.keys(values).length > 0 && html`<div class="scrolls" tabindex="0"><${Value} value=${values} /></div>`;

  return html`
    <aside class="summary stack" aria-label="About this session">
      <dl>
        ${fact("Spec", spec ? html`<a href=${linkTo(["specs", spec.name])}>${exactText(spec.name)}</a>` : `${exactText(overview.spec)}, which is not served here`)}
        ${fact("Tenant", !me.principal?.tenant && exactText(overview.tenant ?? ""))}
        ${fact("Last active", run && html`<${When} time=${run.ended_at ?? run.created_at} />`)}
        ${fact("Cost", html`${costOf(usage)}<small>${tokensOf(usage)}</small>`)}
        ${fact("Waits for", answers + waits.length > 0 && html`
          <ul>
            ${answers > 0 && html`
              <li><button type="button" class="link" onClick=${showFirstCard}>${answers === 1 ? "an answer" : counted(answers, "answer")}</button></li>`}
            ${waits.slice(0, maxWaits).map((wait) => html`<li>${wordsFor(wait)}</li>`)}
            ${waits.length > maxWaits && html`<li>and ${(waits.length - maxWaits).toLocaleString("en")} more</li>`}
          </ul>`)}
        ${fact("Files", Boolean(log?.files.size) && html`<${Downloads} files=${[...(log?.files.values() ?? [])]} />`)}
        ${fact("Inputs", valuesOf(log?.inputs))}
        ${fact("Context", valuesOf(log?.context))}
      </dl>
      ${spec && !spec.keeps_history && !spec.flow && html`<small>This spec keeps no history, so the model sees each message by itself.</small>`}
      <div class="actions">
        ${me.may("run") && takesSignals && html`<${SignalButton} session=${session} refresh=${refresh} awaited=${awaited} />`}
        ${me.may("admin") && html`<${DeleteButton} key="delete" session=${session} />`}
      </div>
    </aside>`;
}

function showFirstCard() {
  /** @type {HTMLElement | null} */
  const card = document.querySelector("article:not(.closed)");
  card?.focus();
}

/**
 * @param {Usage} usage
 * @returns {string}
 */
function costOf({ cost, currency, requests }) {
  if (cost) return `${costFormat.format(Number(cost))} ${currency ?? ""}`;
  return requests === 0 ? "Nothing so far" : "Not known";
}

/**
 * @param {Usage} usage
 * @returns {string}
 */
function tokensOf({ requests, input_tokens: input, output_tokens: output }) {
  return requests === 0 ? "" : `${counted(requests, "model call")}, ${counted(input + output, "token")}`;
}

/**
 * @param {Wait} wait
 * @returns {View}
 */
function wordsFor({ signal, expires_at: end = "", args }) {
  if (signal) return `the signal “${exactText(signal)}”${end ? ` (${timeLeft(end)})` : ""}`;
  return html`a time <${When} time=${end} />, ${at(end)}${typeof args.note === "string" && html`<small>: ${exactText(args.note)}</small>`}`;
}

/**
 * Leads from the id of a run to its session.
 * @param {{id: string}} props
 * @returns {View}
 */
export function RunPage({ id }) {
  const poll = useGet(`v1/runs/${encodeURIComponent(id)}`);
  useEffect(() => {
    if (poll.value) replace(linkToSession(poll.value));
  }, [poll.value]);
  return html`<${Unready} title=${exactText(id)} refusal=${poll.refusal} />`;
}
