-- The mailbox.

ALTER TABLE sessions ADD COLUMN posted INTEGER NOT NULL DEFAULT 0;      -- how many messages it has ever had
ALTER TABLE sessions ADD COLUMN undelivered INTEGER NOT NULL DEFAULT 0; -- how many of those are in mail
ALTER TABLE sessions ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;      -- 1 if a run might be able to take one
ALTER TABLE sessions ADD COLUMN spec TEXT NOT NULL DEFAULT '';          -- that the last message was checked with
CREATE INDEX sessions_unread ON sessions (name) WHERE unread = 1;

CREATE TABLE mail (
    session TEXT NOT NULL,
    number  INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    size    INTEGER NOT NULL, -- towards the mailbox's limit; 0 for an answer
    body    BLOB NOT NULL,
    PRIMARY KEY (session, number)
);

CREATE TABLE mail_keys (
    session TEXT NOT NULL,
    key     TEXT NOT NULL,
    digest  TEXT NOT NULL,
    PRIMARY KEY (session, key)
) WITHOUT ROWID;

-- The calls that have their answers.
CREATE TABLE decisions (
    session TEXT NOT NULL,
    call    TEXT NOT NULL,
    run     TEXT NOT NULL, -- whose request brought the answer; empty for a message
    decided INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    author  TEXT NOT NULL,
    PRIMARY KEY (session, call)
) WITHOUT ROWID;

ALTER TABLE pending ADD COLUMN call TEXT NOT NULL DEFAULT '';
ALTER TABLE pending ADD COLUMN answerable INTEGER NOT NULL DEFAULT 1; -- 0 if it waits for a time or a signal
UPDATE pending SET call = COALESCE(json_extract(CAST(data AS TEXT), '$.tool_call_id'), '');
-- Version 1 kept no decisions, so any call of a session with an open run may have its answer.
ALTER TABLE pending ADD COLUMN in_doubt INTEGER NOT NULL DEFAULT 0;
UPDATE pending SET in_doubt = 1 WHERE session IN (SELECT name FROM sessions WHERE open_run <> '');
CREATE INDEX pending_by_call ON pending (session, call);
CREATE INDEX pending_answerable ON pending (place) WHERE answerable = 1;
CREATE INDEX pending_answerable_by_spec ON pending (spec, place) WHERE answerable = 1;
ALTER TABLE labels ADD COLUMN needs_answer INTEGER NOT NULL DEFAULT 1; -- as its call is answerable
CREATE INDEX labels_answerable ON labels (label, needs_answer, place) WHERE needs_answer = 1;

-- Tenants. The name of a tenant's session starts with the tenant's; see session.StoredName.

ALTER TABLE runs ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN cancelled_by TEXT NOT NULL DEFAULT '';
ALTER TABLE pending ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_tenant ON runs (tenant, number) WHERE tenant <> '';
CREATE INDEX pending_by_tenant ON pending (tenant, answerable, place) WHERE tenant <> '';

-- Memories.

CREATE TABLE memories (
    key     TEXT NOT NULL,
    number  INTEGER NOT NULL, -- orders those of a key
    id      TEXT NOT NULL,
    saved   INTEGER NOT NULL,
    session TEXT NOT NULL,    -- this and the run may have been pruned
    run     TEXT NOT NULL,
    body    BLOB NOT NULL,
    tenant  TEXT NOT NULL, -- of the key
    labels  TEXT NOT NULL, -- hashes of the context's values that the key stands for
    PRIMARY KEY (key, number),
    UNIQUE (key, id)
);
CREATE INDEX memories_by_session ON memories (session);

-- Deleting. A mark is a hash that stands for a session; see session.MarkOf.

CREATE TABLE deleted (
    mark TEXT PRIMARY KEY
) WITHOUT ROWID;

ALTER TABLE sessions ADD COLUMN mark TEXT NOT NULL DEFAULT ''; -- as it was when it was last pruned

-- What the runs that were pruned or deleted have used.
CREATE TABLE spent (
    tenant   TEXT NOT NULL,
    spec     TEXT NOT NULL,
    day      INTEGER NOT NULL, -- in days since 1970
    currency TEXT NOT NULL,
    runs     INTEGER NOT NULL,
    usage    BLOB,
    PRIMARY KEY (tenant, spec, day, currency)
) WITHOUT ROWID;

-- Schedules.

CREATE TABLE schedules (
    spec         TEXT NOT NULL,
    layer        TEXT NOT NULL,
    version      INTEGER NOT NULL,
    cron         TEXT NOT NULL,
    timezone     TEXT NOT NULL,
    through      INTEGER NOT NULL, -- the ticks up to this time have been dealt with
    next_tick    INTEGER NOT NULL,
    last_tick    INTEGER NOT NULL, -- the latest that got a run
    last_run     TEXT NOT NULL,
    last_session TEXT NOT NULL,
    skipped_tick INTEGER NOT NULL, -- the latest that got none
    skip_reason  TEXT NOT NULL,
    PRIMARY KEY (spec, layer)
) WITHOUT ROWID;

-- A program of version 1 may still have the store open, and would ignore decisions and tenants. Without
-- these two names it can finish the runs that it holds, but cannot begin, take, list or prune any, nor
-- make a call wait.

ALTER TABLE runs RENAME COLUMN announce TO announce_at;
ALTER TABLE pending RENAME COLUMN data TO body;
