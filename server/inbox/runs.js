// The latest runs.

import { inTenant, list, repeat } from "./api.js";
import { badge, cost, el, when } from "./dom.js";

/** @param {HTMLElement} main @param {string} session one, or "" for all @param {string} tenant likewise @param {AbortSignal} left */
export function showRuns(main, session, tenant, left) {
  let wanted = 50;
  const rows = el("div.rows");
  const empty = el("p.empty", { hidden: true }, "No runs yet. POST /v1/runs starts one.");
  const more = el("button", { hidden: true, onclick: () => { wanted += 50; refresh().catch(() => {}); } }, "Show more");
  let shown = "";
  const refresh = async () => {
    const page = await list("v1/runs", "runs", { session, ...inTenant(tenant) }, wanted);
    const state = JSON.stringify(page.items.map((run) => [run.run_id, run.status, run.usage]));
    more.hidden = !page.more;
    empty.hidden = page.items.length > 0;
    if (state === shown) return;
    const focused = document.activeElement?.id;
    shown = state;
    rows.replaceChildren(...page.items.map((run) =>
      el("a.row", { id: run.run_id, href: `#/runs/${encodeURIComponent(run.run_id)}` },
        badge(run.status), el("span.name", {}, el("strong", {}, run.spec), " ", run.session), el("span", {}, cost(run.usage)), when(run.created_at))));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  };
  document.title = "Runs · compose";
  main.append(el("h1", {}, session ? `Runs of ${session}` : "Runs"), empty, rows, more);
  repeat(left, refresh);
}
