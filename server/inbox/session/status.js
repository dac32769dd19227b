// The state of a session, in a word.

/** @import { Run, View } from "../types.js" */

import { at } from "../lib/time.js";
import { Badge, html } from "../lib/ui.js";

/** @type {Record<Run["status"], [look: string, label: string]>} */
export const statuses = {
  queued: ["busy", "Starting"],
  running: ["busy", "Running"],
  suspended: ["waiting", "Waiting"],
  succeeded: ["good", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["plain", "Cancelled"],
};

/**
 * @param {{run: Run}} props its latest
 * @returns {View}
 */
export function Status({ run }) {
  if (run.resumes_at) return html`<${Badge} look="waiting">Goes on ${at(run.resumes_at)}<//>`;
  if (run.status === "running" && !run.held) return html`<${Badge} look="waiting">Interrupted<//>`;
  const [look, label] = statuses[run.status];
  return html`<${Badge} look=${look}>${label}<//>`;
}
