-- One text for both databases. Times are milliseconds since the epoch, flags are 0 or 1, documents are JSON text.

CREATE TABLE workspaces (
    id               TEXT PRIMARY KEY,
    name             TEXT NOT NULL UNIQUE,
    isolation        TEXT NOT NULL,
    lent_providers   BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    changed_at       BIGINT NOT NULL
);

-- Who acts: a person or a service. The operator is a person of the default workspace.
CREATE TABLE actors (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

CREATE TABLE api_keys (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    actor_id         TEXT NOT NULL,
    name             TEXT NOT NULL,
    role             TEXT NOT NULL,
    secret_hash      TEXT NOT NULL UNIQUE,
    secret_start     TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    last_used_at     BIGINT,
    revoked_at       BIGINT,
    PRIMARY KEY (workspace_id, id),
    FOREIGN KEY (workspace_id, actor_id) REFERENCES actors (workspace_id, id)
);

CREATE TABLE audit_log (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    at               BIGINT NOT NULL,
    actor_id         TEXT NOT NULL,
    actor_name       TEXT NOT NULL,
    key_id           TEXT NOT NULL,
    action           TEXT NOT NULL,
    metadata         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

CREATE TABLE confirm_tokens (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    token_hash       TEXT NOT NULL,
    binding          TEXT NOT NULL,
    expires_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, token_hash)
);

CREATE TABLE workflows (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    tool_name        TEXT NOT NULL,
    offered          BIGINT NOT NULL,
    version          BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    updated_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, id),
    UNIQUE (workspace_id, name),
    UNIQUE (workspace_id, tool_name)
);

-- Never changed, and kept when their workflow is deleted, because runs name them.
CREATE TABLE workflow_versions (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    workflow_id      TEXT NOT NULL,
    version          BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    actor_id         TEXT NOT NULL,
    document         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, version)
);

-- The workflows that each current version runs as children, by id or name.
CREATE TABLE workflow_children (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    child            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, child),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

CREATE TABLE runs (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    workflow_name    TEXT NOT NULL,
    workflow_version BIGINT NOT NULL,
    status           TEXT NOT NULL,
    revision         BIGINT NOT NULL,
    history_length   BIGINT NOT NULL,
    actor_id         TEXT NOT NULL,
    actor_name       TEXT NOT NULL,
    idempotency_key  TEXT,
    request_hash     TEXT,
    created_at       BIGINT NOT NULL,
    updated_at       BIGINT NOT NULL,
    pins             TEXT NOT NULL,
    summary          TEXT NOT NULL,
    snapshot         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX runs_by_workflow ON runs (workspace_id, workflow_id, id);
CREATE INDEX runs_not_completed ON runs (workspace_id, status, id) WHERE status <> 'completed';
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (workspace_id, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- The values of a run that are too large for its snapshot.
CREATE TABLE run_values (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    owner            BIGINT NOT NULL,
    name             TEXT NOT NULL,
    value            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id, owner, name)
);

-- One row a commit, holding the steps that ended in it. `upto` is the history's length after them.
CREATE TABLE run_history (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    upto             BIGINT NOT NULL,
    records          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id, upto)
);

CREATE TABLE questions (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    ticket           BIGINT NOT NULL,
    status           TEXT NOT NULL,
    asked_at         BIGINT NOT NULL,
    closed_at        BIGINT,
    answered_by      TEXT,
    question         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id, ticket)
);
CREATE INDEX questions_open ON questions (workspace_id, run_id, ticket) WHERE status = 'open';

CREATE TABLE jobs (
    id               TEXT PRIMARY KEY,
    workspace_id     TEXT NOT NULL,
    class            TEXT NOT NULL,
    subject          TEXT NOT NULL,
    due_at           BIGINT NOT NULL,
    claimed          BIGINT NOT NULL,
    attempt          BIGINT NOT NULL,
    payload          TEXT NOT NULL
);
CREATE INDEX jobs_unclaimed ON jobs (class, due_at, id) WHERE claimed = 0;
CREATE INDEX jobs_by_subject ON jobs (workspace_id, subject);
