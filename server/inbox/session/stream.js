// Follows a run as it happens, for the words of an answer that is being written.
//
// A browser has only six connections to a server, so of all its tabs one streams: the one that
// was last in front. The others learn each stored event by polling.

/** @import { RunEvent } from "../types.js" */
/** @import { SessionLog } from "./log.js" */

import { useEffect, useState } from "../vendor/hooks.js";
import { open, storageSuffix } from "../lib/api.js";
import { parse } from "../lib/json.js";
import { redraw } from "../lib/ui.js";

const tabs = new BroadcastChannel(`compose.stream${storageSuffix}`);

/** How long to wait before a stream that has broken is opened again, in milliseconds. */
const retryDelay = 2000;

/**
 * Adds the events of a run to a log, for as long as it is this tab's turn.
 * @param {SessionLog | undefined} log
 * @param {string | undefined} run one that is queued or under way; the log has all of the runs before it
 * @param {() => void} onEnd
 */
export function useStream(log, run, onEnd) {
  const [hasTurn, setTurn] = useState(!document.hidden);

  useEffect(() => {
    const takeIfShown = () => setTurn(!document.hidden);
    const giveUp = () => setTurn(false);
    const listening = new AbortController();
    addEventListener("focus", takeIfShown, listening);
    addEventListener("pointerdown", takeIfShown, listening);
    document.addEventListener("visibilitychange", takeIfShown, listening);
    tabs.addEventListener("message", giveUp, listening);
    takeIfShown();
    return () => listening.abort();
  }, [run]);

  useEffect(() => {
    if (!log || !run || !hasTurn) return undefined;
    const turn = new AbortController();
    tabs.postMessage("taken");
    follow(log, run, turn.signal).then(onEnd);
    return () => turn.abort();
  }, [log, run, hasTurn]);
}

/**
 * @param {SessionLog} log
 * @param {string} run
 * @param {AbortSignal} signal
 */
async function follow(log, run, signal) {
  while (!signal.aborted) {
    const hasEnded = await readOnce(log, run, signal).catch(() => false); // the page's poll tells of any trouble
    log.partials.clear();
    if (hasEnded) return;
    await new Promise((resolve) => setTimeout(resolve, retryDelay));
  }
}

/**
 * @param {SessionLog} log
 * @param {string} run
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>} whether the run has ended
 */
async function readOnce(log, run, signal) {
  let seq = log.seen.get(run) ?? 0;
  const headers = { Accept: "text/event-stream", "Last-Event-ID": String(seq) };
  const response = await open(`v1/runs/${encodeURIComponent(run)}/events`, { headers, signal });
  if (response.status === 204 || !response.body) return true;

  /** @type {Set<string>} the paths of the answers whose start this stream has seen */
  const begun = new Set();
  for await (const event of eventsIn(response.body)) {
    if (event.seq) {
      seq = event.seq;
      log.add(event);
    }
    const key = event.path.join();
    if (event.type === "model_started") begun.add(key);
    // If a poll is ahead of the stream, the log may have the whole answer already.
    if (event.type === "text_delta" && seq === log.seen.get(run)) {
      log.addDelta(event.path, (begun.has(key) ? "" : "… ") + event.data.text);
      begun.add(key);
    }
    redraw();
    if (event.type.startsWith("run_") && event.data.status) return true;
  }
  return false;
}

/**
 * Reads server-sent events. An EventSource cannot send a token.
 * @param {NonNullable<Response["body"]>} body
 * @returns {AsyncGenerator<RunEvent>}
 */
async function* eventsIn(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data: ")) yield parse(line.slice("data: ".length));
    }
  }
}
