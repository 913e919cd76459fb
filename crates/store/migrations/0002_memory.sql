-- `scope` is a digest of whose memories they are. A row here lets a cache check itself with one read:
-- `generation` counts every change, and `epoch` is new after one that removed or rewrote something.
CREATE TABLE memory_scopes (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    scope            TEXT NOT NULL,
    level            TEXT NOT NULL,
    customer_id      TEXT NOT NULL,
    user_id          TEXT NOT NULL,
    epoch            TEXT NOT NULL,
    generation       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, scope)
);
CREATE INDEX memory_scopes_by_customer ON memory_scopes (workspace_id, customer_id);

-- A row holds all there is of a memory: its text, its terms and its vector.
CREATE TABLE memories (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    scope            TEXT NOT NULL,
    generation       BIGINT NOT NULL,
    kind             TEXT NOT NULL,
    voice            TEXT NOT NULL,
    speaker          TEXT NOT NULL,
    thread           TEXT NOT NULL,
    said_at          BIGINT NOT NULL,
    day              TEXT NOT NULL,
    stored_at        BIGINT NOT NULL,
    updated_at       BIGINT NOT NULL,
    document_id      TEXT NOT NULL,
    source_id        TEXT,
    superseded_by    TEXT,
    superseded_on    TEXT,
    fingerprint      TEXT NOT NULL,
    is_english       BIGINT,
    vector_model     TEXT NOT NULL,
    metadata         TEXT,
    content          TEXT NOT NULL,
    terms            BYTEA NOT NULL,
    vector           BYTEA,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX memories_by_generation ON memories (workspace_id, scope, generation);
CREATE UNIQUE INDEX memories_by_fingerprint ON memories (workspace_id, scope, fingerprint);
CREATE INDEX memories_by_vector_model ON memories (vector_model);
CREATE INDEX memories_by_successor ON memories (workspace_id, superseded_by) WHERE superseded_by IS NOT NULL;

-- Every turn that a fact was drawn from. `memories.source_id` is the latest of them.
CREATE TABLE memory_sources (
    workspace_id     TEXT NOT NULL,
    fact_id          TEXT NOT NULL,
    turn_id          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, fact_id, turn_id),
    FOREIGN KEY (workspace_id, fact_id) REFERENCES memories (workspace_id, id) ON DELETE CASCADE,
    FOREIGN KEY (workspace_id, turn_id) REFERENCES memories (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX memory_sources_by_turn ON memory_sources (workspace_id, turn_id);

-- The fate of one document. Its text is not here: it became memories in the commit that accepted it.
CREATE TABLE ingestions (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    scope            TEXT NOT NULL,
    document_id      TEXT NOT NULL,
    status           TEXT NOT NULL,
    queued_at        BIGINT NOT NULL,
    started_at       BIGINT,
    completed_at     BIGINT,
    memory_ids       TEXT NOT NULL,
    error            TEXT,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX ingestions_by_scope ON ingestions (workspace_id, scope);

-- Two people may use the same conversation id.
CREATE TABLE conversations (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    scope            TEXT NOT NULL,
    length           BIGINT NOT NULL,
    transcript_hash  TEXT,
    ingestion_id     TEXT,
    anticipated      TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id, scope)
);
CREATE INDEX conversations_by_scope ON conversations (workspace_id, scope);

CREATE TABLE conversation_messages (
    workspace_id     TEXT NOT NULL,
    scope            TEXT NOT NULL,
    conversation_id  TEXT NOT NULL,
    position         BIGINT NOT NULL,
    id               TEXT NOT NULL,
    event_id         TEXT,
    role             TEXT NOT NULL,
    at               BIGINT NOT NULL,
    content          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, scope, conversation_id, position)
);
CREATE UNIQUE INDEX conversation_events ON conversation_messages (workspace_id, scope, event_id) WHERE event_id IS NOT NULL;

-- Counts only: a receipt must not say who was erased.
CREATE TABLE erasures (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    receipt          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);
