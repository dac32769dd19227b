-- Times are nanoseconds since 1970; 0 stands for none. Blobs are JSON, but for files.data.

CREATE TABLE sessions (
    name     TEXT PRIMARY KEY,
    revision INTEGER NOT NULL DEFAULT 0,
    last_run TEXT NOT NULL DEFAULT '',
    open_run TEXT NOT NULL,
    touched  INTEGER NOT NULL DEFAULT 0,
    state    BLOB -- the snapshot without its messages; NULL in a tombstone
);
CREATE INDEX sessions_by_age ON sessions (touched) WHERE state IS NOT NULL;

-- A part replaces whatever the earlier ones have from its first message on.
CREATE TABLE parts (
    session  TEXT NOT NULL,
    first    INTEGER NOT NULL,
    messages BLOB NOT NULL,
    PRIMARY KEY (session, first)
);

CREATE TABLE runs (
    number    INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    session   TEXT NOT NULL,
    spec      TEXT NOT NULL,
    status    TEXT NOT NULL,
    fence     INTEGER NOT NULL DEFAULT 1,
    lease     INTEGER NOT NULL,
    created   INTEGER NOT NULL,
    ended     INTEGER NOT NULL DEFAULT 0,
    announce  INTEGER NOT NULL, -- from when its end is due to be announced
    cancel    BOOLEAN NOT NULL DEFAULT FALSE,
    steering  TEXT NOT NULL DEFAULT '', -- JSON strings, each followed by a comma
    key       TEXT,
    digest    TEXT NOT NULL,
    spec_path TEXT NOT NULL,
    file      TEXT NOT NULL,
    owner     TEXT NOT NULL,
    usage     BLOB,
    request   BLOB
);
CREATE INDEX runs_by_session ON runs (session, number);
CREATE INDEX runs_open ON runs (number) WHERE ended = 0;
CREATE INDEX runs_unannounced ON runs (number) WHERE announce > 0;
CREATE UNIQUE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;

CREATE TABLE events (
    run  INTEGER NOT NULL,
    seq  INTEGER NOT NULL,
    time INTEGER NOT NULL,
    type TEXT NOT NULL,
    path BLOB,
    data BLOB NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE files (
    run  INTEGER NOT NULL,
    name TEXT NOT NULL,
    data BLOB,
    PRIMARY KEY (run, name)
);

CREATE TABLE pending (
    place   TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    spec    TEXT NOT NULL,
    expires INTEGER NOT NULL,
    data    BLOB NOT NULL
);
CREATE INDEX pending_by_session ON pending (session, place);
CREATE INDEX pending_by_spec ON pending (spec, place);
CREATE INDEX pending_by_expiry ON pending (expires) WHERE expires > 0;

-- The values of a waiting call's context.
CREATE TABLE labels (
    label TEXT NOT NULL,
    place TEXT NOT NULL REFERENCES pending ON DELETE CASCADE,
    PRIMARY KEY (label, place)
) WITHOUT ROWID;
CREATE INDEX labels_by_place ON labels (place);
