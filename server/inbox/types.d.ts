// The parts of the server's replies that the page reads. server/openapi.yaml describes them.

export type Right = "run" | "read" | "answer" | "approve" | "admin";
export type Principal = { name: string; can: Right[]; tenant?: string };

/** Names a session. Someone who sees all tenants has to give the tenant with its name. */
export type Place = { session: string; tenant?: string };

/** One wait of a call, as the inbox lists it. */
export type Listed = Place & {
  tool_call_id: string;
  tool_name: string;
  kind: "approval" | "question" | "result" | "uncertain";
  urgent?: boolean;
  since: string;
  spec: string;
};

export type InboxPage = {
  calls: Listed[];
  total: number;
  urgent: number;
  kinds: Record<string, number>;
  specs: Record<string, number>;
  others: number;
  answerable: number;
};

export type Field = {
  name: string;
  type: "paragraph" | "select" | "file" | "file-list";
  label: string;
  required?: boolean;
  default?: string;
  options?: { value: string; label: string }[];
};

export type Form = {
  title?: string;
  question: string;
  markdown?: string;
  fields: Field[];
  actions: { id: string; label: string }[];
};

export type Wait = {
  tool_call_id: string;
  tool_name: string;
  kind: "approval" | "result" | "uncertain" | "time" | "signal";
  args: Record<string, unknown>;
  since: string;
  expires_at?: string;
  signal?: string;
  step?: string;
  background?: boolean;
  reason?: string;
  target?: string;
  approvers?: string[][];
  requesters?: string[];
  fixed?: string[];
  edited_args?: Record<string, unknown>;
  unused_edited_args?: Record<string, unknown>;
  asked_by_tool?: boolean;
  resumed?: unknown;
};

export type Pending = Wait & {
  context?: Record<string, string>;
  inputs?: Record<string, string>;
  prompt?: string;
  text?: string;
  form?: Form;
};

export type Schema = {
  $ref?: string;
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  minimum?: number;
  maximum?: number;
};

export type RunFile = { run_id: string; name: string; size: number };
export type DecisionKind = "approved" | "denied" | "result" | "error" | "abandoned";
export type RunEvent = { seq?: number; run_id: string; time: string; type: string; path: string[]; data: any };

export type CallView = {
  waiting?: Pending;
  may_answer?: boolean;
  may_deny?: boolean;
  tool?: { description: string; parameters: Schema; attachment_kinds: string[]; agent?: string };
  stored_keys?: string[];
  files?: RunFile[];
  decision?: { kind: DecisionKind; by?: string; at: string };
  events?: RunEvent[];
};

export type Usage = { requests: number; input_tokens: number; output_tokens: number; cost?: string; currency?: string };

export type Run = Place & {
  run_id: string;
  spec: string;
  status: "queued" | "running" | "succeeded" | "suspended" | "failed" | "cancelled";
  created_at: string;
  ended_at?: string;
  held: boolean;
  resumes_at?: string;
};

export type UndeliveredMessage = { kind: string; text?: string; signal?: string; by?: string; arrived_at: string };
export type Overview = Place & { spec: string; run?: Run; usage: Usage; undelivered_messages: UndeliveredMessage[] };
export type HistoryPage = { events: RunEvent[]; next_cursor: string; more: boolean; has_earlier_runs?: boolean };

export type Shape = {
  name: string;
  id?: string;
  kind: string;
  does: string;
  if?: string;
  schema?: Schema;
  steps?: Shape[];
  cases?: { when?: string; steps: Shape[] }[];
};

export type Schedule = {
  layer: string;
  cron: string;
  timezone: string;
  next_tick?: string;
  last_tick?: string;
  last_session?: string;
  skipped_tick?: string;
  skip_reason?: string;
};

export type Spec = {
  name: string;
  description?: string;
  inputs?: Record<string, Schema>;
  needs_prompt: boolean;
  keeps_history: boolean;
  attachment_kinds: string[];
  flow?: Shape[];
  schedules?: Schedule[];
};

/** What a component returns. */
export type View = import("./vendor/preact.js").ComponentChildren;
