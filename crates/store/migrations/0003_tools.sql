CREATE TABLE tool_versions (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    name             TEXT NOT NULL,
    version          BIGINT NOT NULL,
    is_current       BIGINT NOT NULL,
    definition       TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name, version)
);

-- The tools that each current workflow calls, by name.
CREATE TABLE workflow_tools (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    tool             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, tool),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

-- `sealed` is hex: a nonce, then the value under XChaCha20-Poly1305, bound to the workspace, the name and the hosts.
CREATE TABLE variables (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    name             TEXT NOT NULL,
    hosts            TEXT NOT NULL,
    updated_at       BIGINT NOT NULL,
    sealed           TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name)
);
