ALTER TABLE workspaces ADD COLUMN knowledge BIGINT NOT NULL DEFAULT 1;

-- A cache checks itself against this row: `generation` counts every change, and `removals` the deleted documents.
-- `vector_index` is the embedding model for which PostgreSQL has an index of this base, if any.
CREATE TABLE knowledge_bases (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    description      TEXT NOT NULL,
    is_active        BIGINT NOT NULL,
    generation       BIGINT NOT NULL,
    removals         BIGINT NOT NULL,
    passages         BIGINT NOT NULL,
    vector_index     TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, id),
    UNIQUE (workspace_id, name)
);

-- Its passages are those of its `revision`. One that is pending has a job; `vector_model` is what all its vectors are of.
CREATE TABLE documents (
    workspace_id     TEXT NOT NULL,
    kb_id            TEXT NOT NULL,
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    revision         TEXT NOT NULL,
    generation       BIGINT NOT NULL,
    passages         BIGINT NOT NULL,
    sha256           TEXT NOT NULL,
    is_pending       BIGINT NOT NULL,
    vector_model     TEXT NOT NULL,
    fields           TEXT NOT NULL,
    warnings         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id),
    UNIQUE (workspace_id, kb_id, name),
    UNIQUE (workspace_id, kb_id, generation),
    UNIQUE (workspace_id, revision),
    FOREIGN KEY (workspace_id, kb_id) REFERENCES knowledge_bases (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX documents_pending ON documents (workspace_id, kb_id) WHERE is_pending = 1;
CREATE INDEX documents_by_vector_model ON documents (vector_model) WHERE is_pending = 0;

-- Written before their document names them, and swept after it has stopped to, each in commits of a bounded size.
-- `digest` is of the text that is embedded. `generation` is the base's when a job added the vector, and else 0.
CREATE TABLE passages (
    workspace_id     TEXT NOT NULL,
    revision         TEXT NOT NULL,
    position         BIGINT NOT NULL,
    kb_id            TEXT NOT NULL,
    generation       BIGINT NOT NULL,
    digest           TEXT NOT NULL,
    vector_model     TEXT NOT NULL,
    vector           BYTEA,
    terms            BYTEA NOT NULL,
    location         TEXT NOT NULL,
    text             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, revision, position)
);
CREATE INDEX passages_by_generation ON passages (workspace_id, kb_id, generation);

-- The bases that each current workflow names, by id or name.
CREATE TABLE workflow_bases (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    base             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, base),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);
