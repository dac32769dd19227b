-- Times are nanoseconds since 1970; 0 stands for none. Bytes are JSON, but for files.data.

CREATE TABLE sessions (
    name     TEXT COLLATE "C" PRIMARY KEY,
    revision BIGINT NOT NULL DEFAULT 0,
    last_run TEXT COLLATE "C" NOT NULL DEFAULT '',
    open_run TEXT COLLATE "C" NOT NULL,
    touched  BIGINT NOT NULL DEFAULT 0,
    state    BYTEA -- the snapshot without its messages; NULL in a tombstone
);
CREATE INDEX sessions_by_age ON sessions (touched) WHERE state IS NOT NULL;

-- A part replaces whatever the earlier ones have from its first message on.
CREATE TABLE parts (
    session  TEXT COLLATE "C" NOT NULL,
    first    BIGINT NOT NULL,
    messages BYTEA NOT NULL,
    PRIMARY KEY (session, first)
);

CREATE TABLE runs (
    number    BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id        TEXT COLLATE "C" NOT NULL UNIQUE,
    session   TEXT COLLATE "C" NOT NULL,
    spec      TEXT COLLATE "C" NOT NULL,
    status    TEXT NOT NULL,
    fence     BIGINT NOT NULL DEFAULT 1,
    lease     BIGINT NOT NULL,
    created   BIGINT NOT NULL,
    ended     BIGINT NOT NULL DEFAULT 0,
    announce  BIGINT NOT NULL, -- from when its end is due to be announced
    cancel    BOOLEAN NOT NULL DEFAULT FALSE,
    steering  TEXT NOT NULL DEFAULT '', -- JSON strings, each followed by a comma
    key       TEXT COLLATE "C",
    digest    TEXT NOT NULL,
    spec_path TEXT NOT NULL,
    file      TEXT NOT NULL,
    owner     TEXT NOT NULL,
    usage     BYTEA,
    request   BYTEA
) WITH (fillfactor = 80); -- room to renew a lease without touching an index
CREATE INDEX runs_by_session ON runs (session, number);
CREATE INDEX runs_open ON runs (number) WHERE ended = 0;
CREATE INDEX runs_unannounced ON runs (number) WHERE announce > 0;
CREATE UNIQUE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;

CREATE TABLE events (
    run  BIGINT NOT NULL,
    seq  BIGINT NOT NULL,
    time BIGINT NOT NULL,
    type TEXT NOT NULL,
    path BYTEA,
    data BYTEA NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE files (
    run  BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    data BYTEA,
    PRIMARY KEY (run, name)
);

CREATE TABLE pending (
    place   TEXT COLLATE "C" PRIMARY KEY,
    session TEXT COLLATE "C" NOT NULL,
    spec    TEXT COLLATE "C" NOT NULL,
    expires BIGINT NOT NULL,
    data    BYTEA NOT NULL
);
CREATE INDEX pending_by_session ON pending (session, place);
CREATE INDEX pending_by_spec ON pending (spec, place);
CREATE INDEX pending_by_expiry ON pending (expires) WHERE expires > 0;

-- The values of a waiting call's context.
CREATE TABLE labels (
    label TEXT COLLATE "C" NOT NULL,
    place TEXT COLLATE "C" NOT NULL REFERENCES pending ON DELETE CASCADE,
    PRIMARY KEY (label, place)
);
CREATE INDEX labels_by_place ON labels (place);
