-- A node of version 1 may be writing these tables, in any order. So the locks are taken together, and
-- are given back for another try well before the server would end a transaction as deadlocked.
DO $$
DECLARE
    usual TEXT := current_setting('lock_timeout');
BEGIN
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '200ms';
            LOCK TABLE runs, sessions, pending, labels;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.1);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual, TRUE);
END $$;

-- The mailbox.

ALTER TABLE sessions
    ADD COLUMN posted      BIGINT NOT NULL DEFAULT 0,            -- how many messages it has ever had
    ADD COLUMN undelivered BIGINT NOT NULL DEFAULT 0,            -- how many of those are in mail
    ADD COLUMN unread      INTEGER NOT NULL DEFAULT 0,           -- 1 if a run might be able to take one
    ADD COLUMN spec        TEXT COLLATE "C" NOT NULL DEFAULT ''; -- that the last message was checked with
CREATE INDEX sessions_unread ON sessions (name) WHERE unread = 1;

CREATE TABLE mail (
    session TEXT COLLATE "C" NOT NULL,
    number  BIGINT NOT NULL,
    arrived BIGINT NOT NULL,
    size    BIGINT NOT NULL, -- towards the mailbox's limit; 0 for an answer
    body    BYTEA NOT NULL,
    PRIMARY KEY (session, number)
);

CREATE TABLE mail_keys (
    session TEXT COLLATE "C" NOT NULL,
    key     TEXT COLLATE "C" NOT NULL,
    digest  TEXT NOT NULL,
    PRIMARY KEY (session, key)
);

-- The calls that have their answers.
CREATE TABLE decisions (
    session TEXT COLLATE "C" NOT NULL,
    call    TEXT COLLATE "C" NOT NULL,
    run     TEXT COLLATE "C" NOT NULL, -- whose request brought the answer; empty for a message
    decided BIGINT NOT NULL,
    verdict TEXT NOT NULL,
    author  TEXT NOT NULL,
    PRIMARY KEY (session, call)
);

ALTER TABLE pending
    ADD COLUMN call       TEXT COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN answerable INTEGER NOT NULL DEFAULT 1; -- 0 if it waits for a time or a signal
-- The id is the first field. The rest may hold \u0000, which PostgreSQL's JSON refuses.
UPDATE pending SET call = COALESCE(substring(convert_from(data, 'UTF8') FROM '^\{"tool_call_id":"([^"]*)"'), '');
-- Version 1 kept no decisions, so any call of a session with an open run may have its answer.
ALTER TABLE pending ADD COLUMN in_doubt INTEGER NOT NULL DEFAULT 0;
UPDATE pending SET in_doubt = 1 WHERE session IN (SELECT name FROM sessions WHERE open_run <> '');
CREATE INDEX pending_by_call ON pending (session, call);
CREATE INDEX pending_answerable ON pending (place) WHERE answerable = 1;
CREATE INDEX pending_answerable_by_spec ON pending (spec, place) WHERE answerable = 1;
ALTER TABLE labels ADD COLUMN needs_answer INTEGER NOT NULL DEFAULT 1; -- as its call is answerable
CREATE INDEX labels_answerable ON labels (label, needs_answer, place) WHERE needs_answer = 1;

-- Tenants. The name of a tenant's session starts with the tenant's; see session.StoredName.

ALTER TABLE runs ADD COLUMN tenant TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN cancelled_by TEXT NOT NULL DEFAULT '';
ALTER TABLE pending ADD COLUMN tenant TEXT COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX runs_by_tenant ON runs (tenant, number) WHERE tenant <> '';
CREATE INDEX pending_by_tenant ON pending (tenant, answerable, place) WHERE tenant <> '';

-- Memories.

CREATE TABLE memories (
    key     TEXT COLLATE "C" NOT NULL,
    number  BIGINT NOT NULL,           -- orders those of a key
    id      TEXT COLLATE "C" NOT NULL,
    saved   BIGINT NOT NULL,
    session TEXT COLLATE "C" NOT NULL, -- this and the run may have been pruned
    run     TEXT COLLATE "C" NOT NULL,
    body    BYTEA NOT NULL,
    tenant  TEXT COLLATE "C" NOT NULL, -- of the key
    labels  TEXT NOT NULL, -- hashes of the context's values that the key stands for
    PRIMARY KEY (key, number),
    UNIQUE (key, id)
);
CREATE INDEX memories_by_session ON memories (session);

-- Deleting. A mark is a hash that stands for a session; see session.MarkOf.

CREATE TABLE deleted (
    mark TEXT COLLATE "C" PRIMARY KEY
);

ALTER TABLE sessions ADD COLUMN mark TEXT NOT NULL DEFAULT ''; -- as it was when it was last pruned

-- What the runs that were pruned or deleted have used.
CREATE TABLE spent (
    tenant   TEXT COLLATE "C" NOT NULL,
    spec     TEXT COLLATE "C" NOT NULL,
    day      BIGINT NOT NULL, -- in days since 1970
    currency TEXT COLLATE "C" NOT NULL,
    runs     BIGINT NOT NULL,
    usage    BYTEA,
    PRIMARY KEY (tenant, spec, day, currency)
);

-- Schedules.

CREATE TABLE schedules (
    spec         TEXT COLLATE "C" NOT NULL,
    layer        TEXT COLLATE "C" NOT NULL,
    version      BIGINT NOT NULL,
    cron         TEXT NOT NULL,
    timezone     TEXT NOT NULL,
    through      BIGINT NOT NULL, -- the ticks up to this time have been dealt with
    next_tick    BIGINT NOT NULL,
    last_tick    BIGINT NOT NULL, -- the latest that got a run
    last_run     TEXT NOT NULL,
    last_session TEXT NOT NULL,
    skipped_tick BIGINT NOT NULL, -- the latest that got none
    skip_reason  TEXT NOT NULL,
    PRIMARY KEY (spec, layer)
);

-- A program of version 1 may still have the store open, and would ignore decisions and tenants. Without
-- these two names it can finish the runs that it holds, but cannot begin, take, list or prune any, nor
-- make a call wait.

ALTER TABLE runs RENAME COLUMN announce TO announce_at;
ALTER TABLE pending RENAME COLUMN data TO body;
