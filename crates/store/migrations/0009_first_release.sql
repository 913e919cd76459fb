-- Schema 9 is the first that was released, so this script is never edited.
--
-- One text serves both databases. Times are milliseconds since the epoch, flags are 0 or 1, and documents are JSON
-- text.

-- ==== Workspaces and who acts in them ================================================================================

-- A billing plan sets the limits of the workspaces that are on it.
CREATE TABLE plans (
    name             TEXT PRIMARY KEY,
    limits           TEXT NOT NULL
);
INSERT INTO plans
    VALUES ('free', '{"runs_at_once":1,"starts_a_minute":60,"searches_a_minute":120,"credits_a_month":1000}');

-- A workspace owns nearly every other row. `providers` holds its own model providers, with their keys sealed. They are
-- in this row so that they come with every call at no extra read. `announcer` says where new questions and failed runs
-- are announced.
CREATE TABLE workspaces (
    id               TEXT PRIMARY KEY,
    name             TEXT NOT NULL UNIQUE,
    isolation        TEXT NOT NULL,
    lent_providers   BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    changed_at       BIGINT NOT NULL,
    providers        TEXT NOT NULL DEFAULT '{}',
    knowledge        BIGINT NOT NULL DEFAULT 1,
    default_model    TEXT,
    announcer        TEXT,
    plan             TEXT REFERENCES plans (name)
);

-- A person signs in with a password. In each of their workspaces, they are the actor with the same id.
CREATE TABLE people (
    id               TEXT PRIMARY KEY,
    email            TEXT NOT NULL UNIQUE,
    name             TEXT NOT NULL,
    password_hash    TEXT NOT NULL
);

-- An actor is a person or a service. The operator is a person of the default workspace.
CREATE TABLE actors (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

-- These are the people of a workspace. Their current role here limits what their keys and sessions may do.
CREATE TABLE members (
    workspace_id     TEXT NOT NULL,
    actor_id         TEXT NOT NULL,
    role             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, actor_id),
    FOREIGN KEY (workspace_id, actor_id) REFERENCES actors (workspace_id, id)
);
CREATE INDEX members_by_actor ON members (actor_id);

-- An invitation lets the owner of an email address join a workspace.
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

-- A key with `granted` is an app that was connected by OAuth. It has tokens in place of a secret, and may use only the
-- granted tools.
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
    granted          TEXT,
    PRIMARY KEY (workspace_id, id),
    FOREIGN KEY (workspace_id, actor_id) REFERENCES actors (workspace_id, id)
);

-- Each row is a token that stands for the actor who issued it, for one purpose and a limited time. `key_id` is empty if
-- no key was used.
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

-- A confirm token allows one change that the caller has previewed.
CREATE TABLE confirm_tokens (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    token_hash       TEXT NOT NULL,
    binding          TEXT NOT NULL,
    expires_at       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, token_hash)
);

-- Each entry says who did what, and with which key.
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

-- ==== Limits and credits =============================================================================================

-- A meter counts how often something was done recently.
CREATE TABLE meters (
    subject          TEXT PRIMARY KEY,
    expires_at       BIGINT NOT NULL,
    uses             TEXT NOT NULL
);
CREATE INDEX meters_by_expiry ON meters (expires_at);

-- Under a plan, each run that has work to do has a row. It is admitted (`is_held`), or waits in the order of `turn`.
CREATE TABLE places (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    is_held          BIGINT NOT NULL,
    turn             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id)
);
CREATE INDEX places_in_turn ON places (workspace_id, is_held, turn);

-- A price is in credits for a million tokens.
CREATE TABLE prices (
    model            TEXT PRIMARY KEY,
    input            BIGINT NOT NULL,
    output           BIGINT NOT NULL
);
INSERT INTO prices VALUES ('*', 1000, 4000);

-- Amounts are millionths of a credit. `balances` and `daily_usage` are sums of this table.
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

-- A balance says what a workspace has spent of its plan in `month`, and what it has in granted credits.
CREATE TABLE balances (
    workspace_id     TEXT PRIMARY KEY REFERENCES workspaces (id),
    month            TEXT NOT NULL,
    spent_of_plan    BIGINT NOT NULL,
    granted          BIGINT NOT NULL
);

-- Usage is summed by day, spender and model.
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

-- ==== Definitions and secrets ========================================================================================

-- The only row holds a digest of the key that the stored secrets are sealed with.
CREATE TABLE secret_key (
    id               BIGINT PRIMARY KEY CHECK (id = 1),
    digest           TEXT NOT NULL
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

-- An app is an outside MCP server. `sealed` holds its secrets, as in `variables`.
CREATE TABLE apps (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    name             TEXT NOT NULL,
    settings         TEXT NOT NULL,
    sealed           TEXT NOT NULL,
    PRIMARY KEY (workspace_id, name)
);

-- An app's sealed OAuth tokens change by themselves, so they are kept apart from its settings. Until
-- `refreshing_until`, one node is spending the refresh token.
CREATE TABLE app_grants (
    workspace_id     TEXT NOT NULL,
    name             TEXT NOT NULL,
    sealed           TEXT NOT NULL,
    refreshing_until BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace_id, name),
    FOREIGN KEY (workspace_id, name) REFERENCES apps (workspace_id, name) ON DELETE CASCADE
);

-- These are tools, agents and skills. A version never changes, and outlives what it defines, because runs name it.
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

-- A workflow's row names its current version.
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

-- A version never changes, and is kept when its workflow is deleted, because runs name it.
CREATE TABLE workflow_versions (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    workflow_id      TEXT NOT NULL,
    version          BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    actor_id         TEXT NOT NULL,
    document         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, version)
);

-- These are the workflows that each current workflow runs as children, by id or name.
CREATE TABLE workflow_children (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    child            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, child),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

-- These are the tools that each current workflow calls, by name.
CREATE TABLE workflow_tools (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    tool             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, tool),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

-- These are the agents that each current workflow names, by id or name.
CREATE TABLE workflow_agents (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    agent            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, agent),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

-- These are the knowledge bases that each current workflow names, by id or name.
CREATE TABLE workflow_bases (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    base             TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, base),
    FOREIGN KEY (workspace_id, workflow_id) REFERENCES workflows (workspace_id, id) ON DELETE CASCADE
);

-- ==== Triggers =======================================================================================================

-- A schedule's target is a workflow or an agent. One that is on has a `next_run_at`, and one job that is due then. The
-- constraints are named as they are in every released database, so that a migration can refer to them.
CREATE TABLE schedules (
    workspace_id     TEXT NOT NULL,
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
    CONSTRAINT schedules_of_any_target_pkey PRIMARY KEY (workspace_id, id),
    CONSTRAINT schedules_of_any_target_workspace_id_name_key UNIQUE (workspace_id, name),
    CONSTRAINT schedules_of_any_target_workspace_id_fkey FOREIGN KEY (workspace_id) REFERENCES workspaces (id)
);

-- A webhook starts its workflow for whoever knows the secret.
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

-- ==== Runs ===========================================================================================================

-- A run's `snapshot` is its state after the last commit. A chat's turn has a `session_id`, and its `workflow_` columns
-- are about its agent.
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
    session_id       TEXT,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX runs_by_workflow ON runs (workspace_id, workflow_id, id);
CREATE INDEX runs_not_completed ON runs (workspace_id, status, id) WHERE status <> 'completed';
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (workspace_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_not_completed_by_workflow ON runs (workspace_id, workflow_id, status, id) WHERE status <> 'completed';

-- These are the values of a run that are too large for its snapshot.
CREATE TABLE run_values (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    owner            BIGINT NOT NULL,
    name             TEXT NOT NULL,
    value            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id, owner, name)
);

-- Each commit adds one row with the steps that ended in it. `upto` is the history's length after them.
CREATE TABLE run_history (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    upto             BIGINT NOT NULL,
    records          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id, upto)
);

-- A question is what a run has asked. It is kept after it is closed.
CREATE TABLE questions (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    ticket           BIGINT NOT NULL,
    status           TEXT NOT NULL,
    asked_at         BIGINT NOT NULL,
    closed_at        BIGINT,
    answered_by      TEXT,
    question         TEXT NOT NULL,
    approved         BIGINT,
    PRIMARY KEY (workspace_id, run_id, ticket)
);
CREATE INDEX questions_open ON questions (workspace_id, run_id, ticket) WHERE status = 'open';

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

-- An MCP task is a client's handle on a call that waits for a run. Its `outcome` never changes once it is set, though
-- the run may go on.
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

-- ==== Nodes and jobs =================================================================================================

-- A lease is a node's hold on its jobs. The node counts `beats` up, and the others delete the row once the count has
-- not changed for `lease_ms`. `node` outlasts a restart. `process` is the `application_name` of its connections.
CREATE TABLE leases (
    id               BIGINT PRIMARY KEY,
    node             TEXT NOT NULL,
    process          TEXT NOT NULL,
    lease_ms         BIGINT NOT NULL,
    beats            BIGINT NOT NULL
);

-- A job is durable work in the queue that `class` names. Jobs are claimed workspace by workspace. Through the foreign
-- key, a lease that ends frees its jobs in the same statement, and can claim no more.
CREATE TABLE jobs (
    id               TEXT PRIMARY KEY,
    workspace_id     TEXT NOT NULL,
    class            TEXT NOT NULL,
    subject          TEXT NOT NULL,
    due_at           BIGINT NOT NULL,
    attempt          BIGINT NOT NULL,
    payload          TEXT NOT NULL,
    lease            BIGINT REFERENCES leases (id) ON DELETE SET NULL
);
CREATE INDEX jobs_unclaimed ON jobs (class, workspace_id, due_at, id) WHERE lease IS NULL;
CREATE INDEX jobs_by_subject ON jobs (workspace_id, subject);
CREATE INDEX jobs_by_lease ON jobs (lease) WHERE lease IS NOT NULL;

-- ==== Memory =========================================================================================================

-- `scope` is a digest of whose memories they are. A row here lets a cache check itself with one read: `generation`
-- counts every change, and `epoch` is new after a change that removed or rewrote something.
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
CREATE INDEX memory_scopes_by_user ON memory_scopes (workspace_id, user_id, scope);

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

-- These are all the turns that a fact was drawn from. `memories.source_id` is the latest of them.
CREATE TABLE memory_sources (
    workspace_id     TEXT NOT NULL,
    fact_id          TEXT NOT NULL,
    turn_id          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, fact_id, turn_id),
    FOREIGN KEY (workspace_id, fact_id) REFERENCES memories (workspace_id, id) ON DELETE CASCADE,
    FOREIGN KEY (workspace_id, turn_id) REFERENCES memories (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX memory_sources_by_turn ON memory_sources (workspace_id, turn_id);

-- An ingestion says what became of one document. The text is not here, because it became memories in the commit that
-- accepted it.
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

-- The scope is part of the key, because two people may use the same conversation id.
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

-- These are the messages of each conversation, in order.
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
CREATE UNIQUE INDEX conversation_events ON conversation_messages (workspace_id, scope, event_id)
    WHERE event_id IS NOT NULL;

-- A receipt holds only counts, because it must not say who was erased.
CREATE TABLE erasures (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    receipt          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

-- ==== Knowledge ======================================================================================================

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

-- A document's passages are those of its `revision`. One that is pending has a job. `vector_model` is the model of all
-- its vectors.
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

-- Passages are written before their document names them, and deleted after it no longer does, both in commits of a
-- bounded size. `digest` is of the text that is embedded. `generation` is the base's when a job added the vector, and
-- otherwise 0.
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
