// Talks to the server. Addresses are relative, so the page also works under a proxy's prefix.

export const token = {
  get: () => localStorage.getItem("compose.token") ?? "",
  /** @param {string} value */
  set: (value) => localStorage.setItem("compose.token", value),
};

export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [code] @param {string} [reason] */
  constructor(status, message, code, reason) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.status = status;
  }
}

/**
 * Parses JSON, keeping the digits of a number that JavaScript would change.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const { rawJSON } = /** @type {any} */ (JSON);
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  const keep = (_, value, context) =>
    typeof value === "number" && context?.source && context.source !== String(value) ? rawJSON(context.source) : value;
  return JSON.parse(text, keep);
}

/**
 * Returns the query that names a tenant, if there is one. Someone who sees all tenants needs it to name a session.
 * @param {string} [tenant] @returns {Record<string, string>}
 */
export const inTenant = (tenant) => (tenant ? { tenant } : {});

/** @param {string} path @param {RequestInit} [init] @returns {Promise<Response>} */
export async function request(path, init = {}) {
  const response = await fetch(path, { ...init, headers: { ...init.headers, Authorization: `Bearer ${token.get()}` } });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const body = await response.json().catch(() => null);
  const { message = `The server answered with status ${response.status}.`, code, reason } = body?.error ?? {};
  throw new Refusal(response.status, message, code, reason);
}

/** @param {string} path @param {Record<string, string>} [query] @returns {Promise<any>} */
export async function get(path, query = {}) {
  return parse(await (await request(`${path}?${new URLSearchParams(query)}`)).text());
}

/** @param {string} path @param {unknown} [body] @param {Record<string, string>} [query] @returns {Promise<any>} */
export async function post(path, body = {}, query = {}) {
  const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return parse(await (await request(`${path}?${new URLSearchParams(query)}`, init)).text());
}

/**
 * Gets at least `count` items of a list, if it has as many.
 * @param {string} path @param {string} key @param {Record<string, string>} query @param {number} count
 * @returns {Promise<{items: any[], more: boolean}>}
 */
export async function list(path, key, query, count) {
  const items = [];
  let cursor = "";
  do {
    const page = await get(path, cursor ? { ...query, cursor } : query);
    items.push(...page[key]);
    cursor = page.next_cursor;
  } while (cursor && items.length < count);
  return { items, more: Boolean(cursor) };
}

/** @param {unknown} error what went wrong, or null once all is well */
export function trouble(error) {
  const banner = /** @type {HTMLElement} */ (document.getElementById("trouble"));
  banner.hidden = !error;
  banner.textContent = error instanceof Refusal ? error.message : "The server cannot be reached. Trying again…";
}

/**
 * Repeats a step until it returns true or the view is left.
 * @param {AbortSignal} left @param {() => Promise<boolean | void>} step
 */
export async function repeat(left, step) {
  while (!left.aborted) {
    try {
      const done = await step();
      trouble(null);
      if (done) return;
    } catch (error) {
      if (left.aborted) return;
      trouble(error);
      if (error instanceof Refusal && error.status < 429) return;
    }
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 15000 : 2000));
  }
}

/**
 * Passes on a run's events, each once, across lost connections. EventSource cannot send a token.
 * @param {string} run @param {AbortSignal} left @param {(event: any) => void} show
 */
export function follow(run, left, show) {
  let seq = 0;
  return repeat(left, async () => {
    const headers = { Accept: "text/event-stream", "Last-Event-ID": String(seq) };
    const response = await request(`v1/runs/${encodeURIComponent(run)}/events`, { headers, signal: left });
    if (response.status === 204 || !response.body) return true;
    trouble(null);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read; !(read = await reader.read()).done; ) {
      const lines = read.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      for (const line of lines.filter((line) => line.startsWith("data: "))) {
        const event = parse(line.slice(6));
        seq = event.seq ?? seq;
        show(event);
        if (event.type.startsWith("run_") && event.data.status) return true;
      }
    }
    return false;
  });
}
