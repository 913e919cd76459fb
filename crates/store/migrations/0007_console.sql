-- The people of a workspace. What a person's key or session may do is bounded by their role here, as it is now.
CREATE TABLE members (
    workspace_id     TEXT NOT NULL,
    actor_id         TEXT NOT NULL,
    role             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, actor_id),
    FOREIGN KEY (workspace_id, actor_id) REFERENCES actors (workspace_id, id)
);
INSERT INTO members SELECT workspace_id, id, 'operator' FROM actors WHERE kind = 'person';

-- A secret that stands for whoever it was issued by, for one purpose and a while. `key_id` is empty if no key was used.
CREATE TABLE passes (
    secret_hash      TEXT PRIMARY KEY,
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    kind             TEXT NOT NULL,
    actor_id         TEXT NOT NULL,
    key_id           TEXT NOT NULL,
    expires_at       BIGINT NOT NULL,
    details          TEXT NOT NULL
);
CREATE INDEX passes_by_expiry ON passes (workspace_id, expires_at);

ALTER TABLE workspaces ADD COLUMN default_model TEXT;
-- Where new questions and failed runs are announced.
ALTER TABLE workspaces ADD COLUMN announcer TEXT;

ALTER TABLE questions ADD COLUMN approved BIGINT;

-- An app's OAuth tokens, sealed. They change by themselves, so they are apart from its settings.
CREATE TABLE app_grants (
    workspace_id     TEXT NOT NULL,
    name             TEXT NOT NULL,
    sealed           TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name),
    FOREIGN KEY (workspace_id, name) REFERENCES apps (workspace_id, name) ON DELETE CASCADE
);

CREATE INDEX runs_not_completed_by_workflow ON runs (workspace_id, workflow_id, status, id) WHERE status <> 'completed';
CREATE INDEX memory_scopes_by_user ON memory_scopes (workspace_id, user_id, scope);
