-- A server's hold on its jobs. It counts `beats` up, and the others delete the row once that has stood for `lease_ms`.
-- `node` outlasts a restart. `process` is the `application_name` of its connections.
CREATE TABLE leases (
    id               BIGINT PRIMARY KEY,
    node             TEXT NOT NULL,
    process          TEXT NOT NULL,
    lease_ms         BIGINT NOT NULL,
    beats            BIGINT NOT NULL
);

-- So a lease that ends frees its jobs in the same statement, and can claim no more.
ALTER TABLE jobs ADD COLUMN lease BIGINT REFERENCES leases (id) ON DELETE SET NULL;
DROP INDEX jobs_unclaimed;
ALTER TABLE jobs DROP COLUMN claimed;
CREATE INDEX jobs_unclaimed ON jobs (class, workspace_id, due_at, id) WHERE lease IS NULL;
CREATE INDEX jobs_by_lease ON jobs (lease) WHERE lease IS NOT NULL;

-- One row: a digest of the key that the stored secrets are sealed with.
CREATE TABLE secret_key (
    id               BIGINT PRIMARY KEY CHECK (id = 1),
    digest           TEXT NOT NULL
);

-- Until then, one node is spending the refresh token.
ALTER TABLE app_grants ADD COLUMN refreshing_until BIGINT NOT NULL DEFAULT 0;

-- An MCP client's handle on a call that waits for a run. Once it has an `outcome` that never changes, though the run may go on.
CREATE TABLE tasks (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    sender           TEXT NOT NULL,
    tool             TEXT NOT NULL,
    updated_at       BIGINT NOT NULL,
    misfits          TEXT NOT NULL,
    outcome          TEXT,
    PRIMARY KEY (workspace_id, id),
    FOREIGN KEY (workspace_id, run_id) REFERENCES runs (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX tasks_by_run ON tasks (workspace_id, run_id);
