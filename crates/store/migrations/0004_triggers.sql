-- One that is on has a `next_run_at`, and one job that is due then.
CREATE TABLE schedules (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    revision         BIGINT NOT NULL,
    actor_id         TEXT NOT NULL,
    actor_name       TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    next_run_at      BIGINT,
    last_run_id      TEXT,
    settings         TEXT NOT NULL,
    firings          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id),
    UNIQUE (workspace_id, name),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id)
);

CREATE TABLE webhooks (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    secret_hash      TEXT NOT NULL UNIQUE,
    actor_id         TEXT NOT NULL,
    actor_name       TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);
