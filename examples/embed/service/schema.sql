-- The service's own tables. Those of compose are in the schema "compose".
CREATE TABLE users (
    name         TEXT PRIMARY KEY,
    token_sha256 BYTEA NOT NULL UNIQUE,
    max_cents    INTEGER NOT NULL -- of one refund
);

CREATE TABLE refunds (
    id         SERIAL PRIMARY KEY,
    user_name  TEXT NOT NULL REFERENCES users,
    order_name TEXT NOT NULL,
    cents      INTEGER NOT NULL CHECK (cents > 0)
);

INSERT INTO users VALUES ('ada', sha256('ada-token'), 5000), ('bob', sha256('bob-token'), 0);
