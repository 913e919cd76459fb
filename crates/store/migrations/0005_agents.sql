-- Tools, agents and skills. A version never changes, and outlives what it defines, because runs name it.
CREATE TABLE definitions (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    kind             TEXT NOT NULL,
    id               TEXT NOT NULL,
    version          BIGINT NOT NULL,
    name             TEXT NOT NULL,
    is_current       BIGINT NOT NULL,
    document         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, kind, id, version)
);
CREATE UNIQUE INDEX definitions_by_name ON definitions (workspace_id, kind, name) WHERE is_current = 1;

INSERT INTO definitions SELECT workspace_id, 'tool', name, version, name, is_current, definition FROM tool_versions;
DROP TABLE tool_versions;

-- The agents that each current workflow names, by id or name.
CREATE TABLE workflow_agents (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    agent            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, agent),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

-- A turn is a run. Its `transcript` is drawn from that run's history when the next turn starts.
CREATE TABLE chat_turns (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    session_id       TEXT NOT NULL,
    position         BIGINT NOT NULL,
    run_id           TEXT NOT NULL,
    customer_id      TEXT,
    user_id          TEXT,
    message          TEXT NOT NULL,
    transcript       TEXT,
    PRIMARY KEY (workspace_id, session_id, position)
);
CREATE UNIQUE INDEX chat_turns_by_run ON chat_turns (workspace_id, run_id);
CREATE INDEX chat_turns_by_user ON chat_turns (workspace_id, user_id) WHERE user_id IS NOT NULL;

-- For a chat's turn, whose `workflow_` columns are about its agent.
ALTER TABLE runs ADD COLUMN session_id TEXT;

-- `sealed` holds the app's secrets, as in `variables`.
CREATE TABLE apps (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    name             TEXT NOT NULL,
    settings         TEXT NOT NULL,
    sealed           TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name)
);

-- The workspace's own model providers, with their keys sealed. Here, they come with every call at no extra read.
ALTER TABLE workspaces ADD COLUMN providers TEXT NOT NULL DEFAULT '{}';

-- A schedule's target is a workflow or an agent. One that is on has a `next_run_at`, and one job that is due then.
CREATE TABLE schedules_of_any_target (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    target_type      TEXT NOT NULL,
    target_id        TEXT NOT NULL,
    revision         BIGINT NOT NULL,
    actor_id         TEXT NOT NULL,
    actor_name       TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    next_run_at      BIGINT,
    last_run_id      TEXT,
    settings         TEXT NOT NULL,
    firings          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id),
    UNIQUE (workspace_id, name)
);
INSERT INTO schedules_of_any_target
    SELECT workspace_id, id, name, 'orchestration', workflow_id, revision, actor_id, actor_name, created_at,
           next_run_at, last_run_id, settings, firings
    FROM schedules;
DROP TABLE schedules;
ALTER TABLE schedules_of_any_target RENAME TO schedules;
