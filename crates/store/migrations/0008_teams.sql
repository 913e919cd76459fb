-- Someone who signs in with a password. In each of their workspaces they are the actor of this id.
CREATE TABLE people (
    id               TEXT PRIMARY KEY,
    email            TEXT NOT NULL UNIQUE,
    name             TEXT NOT NULL,
    password_hash    TEXT NOT NULL
);
CREATE INDEX members_by_actor ON members (actor_id);

CREATE TABLE invitations (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    secret_hash      TEXT NOT NULL UNIQUE,
    email            TEXT NOT NULL,
    role             TEXT NOT NULL,
    actor_id         TEXT NOT NULL,
    expires_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

-- A key with this is an app that was connected by OAuth: it has tokens in place of a secret, and only these tools.
ALTER TABLE api_keys ADD COLUMN granted TEXT;

CREATE TABLE plans (
    name             TEXT PRIMARY KEY,
    limits           TEXT NOT NULL
);
INSERT INTO plans VALUES ('free', '{"runs_at_once":1,"starts_a_minute":60,"searches_a_minute":120,"credits_a_month":1000}');
ALTER TABLE workspaces ADD COLUMN plan TEXT REFERENCES plans (name);

-- How often something was done lately.
CREATE TABLE meters (
    subject          TEXT PRIMARY KEY,
    expires_at       BIGINT NOT NULL,
    uses             TEXT NOT NULL
);
CREATE INDEX meters_by_expiry ON meters (expires_at);

-- Under a plan, each run that has work to do: it holds a place, or waits in line for one.
CREATE TABLE places (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    is_held          BIGINT NOT NULL,
    turn             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id)
);
CREATE INDEX places_in_turn ON places (workspace_id, is_held, turn);

-- Credits for a million tokens.
CREATE TABLE prices (
    model            TEXT PRIMARY KEY,
    input            BIGINT NOT NULL,
    output           BIGINT NOT NULL
);
INSERT INTO prices VALUES ('*', 1000, 4000);

-- Amounts are millionths of a credit. The next two tables are sums of this one.
CREATE TABLE ledger (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    at               BIGINT NOT NULL,
    amount           BIGINT NOT NULL,
    run_id           TEXT NOT NULL,
    details          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX ledger_by_run ON ledger (workspace_id, run_id);

CREATE TABLE balances (
    workspace_id     TEXT PRIMARY KEY REFERENCES workspaces (id),
    month            TEXT NOT NULL,
    spent_of_plan    BIGINT NOT NULL,
    granted          BIGINT NOT NULL
);

CREATE TABLE daily_usage (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    day              TEXT NOT NULL,
    spender          TEXT NOT NULL,
    model            TEXT NOT NULL,
    calls            BIGINT NOT NULL,
    tokens           BIGINT NOT NULL,
    spent            BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, day, spender, model)
);

-- Jobs are claimed workspace by workspace.
DROP INDEX jobs_unclaimed;
CREATE INDEX jobs_unclaimed ON jobs (class, workspace_id, due_at, id) WHERE claimed = 0;
