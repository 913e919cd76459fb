-- This script brings a database of the first release up to date.

-- ==== Accounts and approvals =========================================================================================

-- A person's address stays here when they leave. A service has the actor who made its key, who may be the operator.
ALTER TABLE actors ADD COLUMN email TEXT;
ALTER TABLE actors ADD COLUMN maker_id TEXT;

UPDATE actors SET email = people.email FROM people WHERE people.id = actors.id;

-- For a person who has left, the audit entry of their joining still has the address.
UPDATE actors SET email = joined.email
FROM (
    SELECT workspace_id, actor_id,
           replace(replace(metadata, '{"via":"console","target":{"type":"member","name":"', ''), ending, '') AS email
    FROM audit_log
    JOIN (SELECT '","role":"' || column1 || '"}}' AS ending
          FROM (VALUES ('viewer'), ('approver'), ('runner'), ('builder'), ('admin'), ('owner')) AS roles) AS endings
      ON metadata LIKE '%' || ending
    WHERE action = 'join'
) AS joined
WHERE actors.email IS NULL AND actors.workspace_id = joined.workspace_id AND actors.id = joined.actor_id;

-- The audit entry for a new key has the key's id, of 36 characters, right after this beginning.
UPDATE actors SET maker_id = made.maker_id
FROM (
    SELECT k.workspace_id, k.actor_id, l.actor_id AS maker_id
    FROM audit_log l
    JOIN (SELECT '{"via":"' || column1 || '","target":{"type":"key","id":"' AS beginning
          FROM (VALUES ('cli'), ('rest'), ('console'), ('server')) AS transports) AS beginnings
      ON l.metadata LIKE beginning || '%'
    JOIN api_keys k ON k.workspace_id = l.workspace_id AND k.id = substr(l.metadata, length(beginning) + 1, 36)
    WHERE l.action = 'create_key'
) AS made
WHERE actors.kind = 'service' AND actors.workspace_id = made.workspace_id AND actors.id = made.actor_id;

ALTER TABLE audit_log ADD COLUMN actor_email TEXT;
-- Only the operator may read an entry that is about a plan or another workspace.
ALTER TABLE audit_log ADD COLUMN operator_only BIGINT NOT NULL DEFAULT 0;

UPDATE audit_log SET actor_email = actors.email FROM actors
WHERE actors.id = audit_log.actor_id AND actors.email IS NOT NULL;

UPDATE audit_log SET operator_only = 1
WHERE action IN ('create_workspace', 'delete_workspace', 'set_plan', 'delete_plan')
   OR (actor_id = 'act_operator' AND metadata LIKE '%,"workspace":"%')
   OR (action = 'create_password_link' AND NOT EXISTS (
       SELECT 1 FROM actors a
       WHERE a.workspace_id = audit_log.workspace_id AND audit_log.metadata LIKE '%"id":"' || a.id || '"%'));

-- This repeats the `via` with which `metadata` begins, so that an index can have it.
ALTER TABLE audit_log ADD COLUMN via TEXT NOT NULL DEFAULT '';
UPDATE audit_log SET via = transports.column1
FROM (VALUES ('mcp'), ('rest'), ('console'), ('cli'), ('server')) AS transports
WHERE metadata LIKE '{"via":"' || transports.column1 || '"%';

-- Until this time, a refresh token that is spent may be used again.
ALTER TABLE passes ADD COLUMN grace_until BIGINT;

-- These are the browsers in which a person has given their password, by the digest of a cookie.
CREATE TABLE known_browsers (
    person_id        TEXT NOT NULL REFERENCES people (id) ON DELETE CASCADE,
    id               TEXT NOT NULL,
    signed_in_at     BIGINT NOT NULL,
    PRIMARY KEY (person_id, id)
);

-- Tries at an account's password wait in these lines.
CREATE TABLE password_tries (
    account          TEXT NOT NULL,
    line             TEXT NOT NULL,
    tries            BIGINT NOT NULL,
    next_turn_at     BIGINT NOT NULL,
    expires_at       BIGINT NOT NULL,
    PRIMARY KEY (account, line)
);
CREATE INDEX password_tries_by_expiry ON password_tries (expires_at);

-- An answer that was a yes has a digest, so that a repeat of it is recognised.
ALTER TABLE questions ADD COLUMN yes_digest TEXT;
CREATE INDEX questions_by_answerer ON questions (workspace_id, run_id, answered_by, closed_at, ticket)
    WHERE answered_by IS NOT NULL;

-- ==== Restores =======================================================================================================

-- A restore sets this. The run may have gone on after the backup was made, so it asks before it writes.
ALTER TABLE runs ADD COLUMN restored_at BIGINT;
CREATE INDEX runs_restored ON runs (restored_at) WHERE restored_at IS NOT NULL;

-- These are the questions that it asks. A query must have the same pattern to use this index.
CREATE INDEX questions_about_a_restore ON questions (workspace_id)
    WHERE status = 'open' AND question LIKE '%"is_about_a_restore":true%';

-- The same holds for a run that the schedule starts for a time before the restore.
ALTER TABLE schedules ADD COLUMN restored_at BIGINT;

-- ==== Faults and usage ===============================================================================================

-- These count the attempts that panicked or met an internal error, and keep what the last of them said.
ALTER TABLE jobs ADD COLUMN faults BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN last_fault TEXT;

-- A job waits with the others of its `destination`, which may have `limits`. `bytes` is what it weighs while it runs.
-- `deferrals` counts the attempts that were put off because their call was refused, or may be repeated, and
-- `postponements` those that were put off before their call left.
ALTER TABLE jobs ADD COLUMN destination TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN limits TEXT;
ALTER TABLE jobs ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN deferrals BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN postponements BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET bytes = LENGTH(payload);
DROP INDEX jobs_unclaimed;
CREATE INDEX jobs_unclaimed ON jobs (class, workspace_id, destination, due_at, id) WHERE lease IS NULL;

-- No job of this destination starts before `not_before`, which is in microseconds.
CREATE TABLE throttles (
    workspace_id     TEXT NOT NULL,
    destination      TEXT NOT NULL,
    not_before       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, destination)
);
CREATE INDEX throttles_by_time ON throttles (not_before);

-- A document has failed if the job that should have indexed it was given up.
ALTER TABLE documents ADD COLUMN has_failed BIGINT NOT NULL DEFAULT 0;

-- `nano_usd` is in billionths of a US dollar. `priced_calls` counts the calls whose model had a price in dollars.
ALTER TABLE daily_usage ADD COLUMN nano_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN priced_calls BIGINT NOT NULL DEFAULT 0;

-- ==== Document readers ===============================================================================================

-- A reader is named by a MIME type and a version. A record has no file that could be read again.
ALTER TABLE documents ADD COLUMN reader TEXT NOT NULL DEFAULT '';
UPDATE documents SET reader = 'record' WHERE fields LIKE '%"source":"record"%';
CREATE INDEX documents_by_reader ON documents (workspace_id, kb_id, reader);

-- A base counts its documents as it does its passages.
ALTER TABLE knowledge_bases ADD COLUMN documents BIGINT NOT NULL DEFAULT 0;
UPDATE knowledge_bases SET documents = (
    SELECT COUNT(*) FROM documents d WHERE d.workspace_id = knowledge_bases.workspace_id AND d.kb_id = knowledge_bases.id
);

-- For a document from the web, this holds its validators and the links that a crawler follows from it.
ALTER TABLE documents ADD COLUMN fetched TEXT;

-- This is the id of the node's embedding model, once it has one.
ALTER TABLE leases ADD COLUMN embedding_model TEXT NOT NULL DEFAULT '';

-- ==== Kinds of runs ==================================================================================================

-- A run is of a `workflow`, or is a turn of a `chat`, or is a turn with the `assistant`, which only its person may see.
ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'workflow';
UPDATE runs SET kind = CASE WHEN id LIKE 'ai%' THEN 'assistant' ELSE 'chat' END WHERE session_id IS NOT NULL;

-- The ledger outlives runs, so it does not name a private one at all.
UPDATE ledger SET run_id = '' WHERE run_id LIKE 'ai%';

-- ==== Indexes ========================================================================================================

-- SQLite has no statistics here, and takes a workspace to have few rows. So it prefers the primary key to an index that
-- does not also give the query's order, or all of its columns.
DROP INDEX runs_not_completed;
CREATE INDEX runs_by_status ON runs (workspace_id, status, id);
DROP INDEX runs_not_completed_by_workflow;
CREATE INDEX runs_by_workflow_and_status ON runs (workspace_id, workflow_id, status, id);
DROP INDEX chat_turns_by_user;
CREATE INDEX chat_turns_by_user ON chat_turns (workspace_id, user_id, (COALESCE(customer_id, '')), session_id)
    WHERE user_id IS NOT NULL;
CREATE INDEX chat_turns_by_customer ON chat_turns (workspace_id, customer_id, session_id) WHERE customer_id IS NOT NULL;
-- What came before a first turn, if the client keeps the chat itself. It is dropped when the turn completes.
ALTER TABLE chat_turns ADD COLUMN given_history TEXT;
DROP INDEX memory_scopes_by_customer;
CREATE INDEX memory_scopes_by_customer ON memory_scopes (workspace_id, customer_id, scope);
DROP INDEX memory_sources_by_turn;
CREATE INDEX memory_sources_by_turn ON memory_sources (workspace_id, turn_id, fact_id);
CREATE INDEX schedules_by_last_run ON schedules (workspace_id, last_run_id, id);
CREATE INDEX schedules_by_target ON schedules (workspace_id, target_id, name);
CREATE INDEX audit_log_by_action ON audit_log (workspace_id, action, id);
CREATE INDEX audit_log_by_transport ON audit_log (workspace_id, via, id);
CREATE INDEX audit_log_by_actor_id ON audit_log (workspace_id, actor_id, id);
CREATE INDEX audit_log_by_actor_name ON audit_log (workspace_id, actor_name, id);
CREATE INDEX audit_log_by_actor_email ON audit_log (workspace_id, actor_email, id) WHERE actor_email IS NOT NULL;
CREATE INDEX actors_by_email ON actors (workspace_id, email, id) WHERE email IS NOT NULL;
CREATE INDEX api_keys_by_actor ON api_keys (workspace_id, actor_id, id);
CREATE INDEX passes_by_actor ON passes (actor_id, workspace_id);
CREATE INDEX invitations_by_email ON invitations (workspace_id, email);
CREATE INDEX invitations_by_expiry ON invitations (workspace_id, expires_at);
CREATE INDEX invitations_by_actor ON invitations (workspace_id, actor_id, expires_at);
CREATE INDEX confirm_tokens_by_expiry ON confirm_tokens (workspace_id, expires_at);

-- ==== Memory =========================================================================================================

-- A message of several sentences has a vector for each statement. They stand end to end, each as wide as `vector`.
ALTER TABLE memories ADD COLUMN statement_vectors BYTEA;

-- ==== One table of definitions =======================================================================================

DROP INDEX definitions_by_name;
ALTER TABLE definitions RENAME TO old_definitions;

-- These are workflows, agents, skills and tools. A version never changes, and outlives what it defines, because runs
-- name it. Only a workflow has `saved_by`, `created_at`, `tool_name` and `offered`. `document` comes last, because
-- SQLite reads through a long value to reach the columns after it.
CREATE TABLE definitions (
    workspace_id     TEXT NOT NULL,
    kind             TEXT NOT NULL,
    id               TEXT NOT NULL,
    version          BIGINT NOT NULL,
    name             TEXT NOT NULL,
    is_current       BIGINT NOT NULL,
    saved_at         BIGINT,
    saved_by         TEXT,
    created_at       BIGINT,
    tool_name        TEXT,
    offered          BIGINT NOT NULL DEFAULT 0,
    document         TEXT NOT NULL,
    CONSTRAINT definitions_by_version PRIMARY KEY (workspace_id, kind, id, version),
    CONSTRAINT definitions_of_workspace FOREIGN KEY (workspace_id) REFERENCES workspaces (id)
);

INSERT INTO definitions (workspace_id, kind, id, version, name, is_current, document)
SELECT workspace_id, kind, id, version, name, is_current, document FROM old_definitions;

-- Only a current version is looked up by its name, so the versions of a deleted workflow need none.
INSERT INTO definitions (workspace_id, kind, id, version, name, is_current, saved_at, saved_by, created_at, tool_name,
                         offered, document)
SELECT v.workspace_id, 'workflow', v.workflow_id, v.version, COALESCE(w.name, ''),
       CASE WHEN w.version = v.version THEN 1 ELSE 0 END, v.created_at, v.actor_id, w.created_at, w.tool_name,
       COALESCE(w.offered, 0), v.document
FROM workflow_versions v LEFT JOIN workflows w ON w.workspace_id = v.workspace_id AND w.id = v.workflow_id;

CREATE UNIQUE INDEX definitions_by_id ON definitions (workspace_id, kind, id) WHERE is_current = 1;
CREATE UNIQUE INDEX definitions_by_name ON definitions (workspace_id, kind, name) WHERE is_current = 1;
CREATE UNIQUE INDEX definitions_by_tool_name ON definitions (workspace_id, tool_name) WHERE is_current = 1;
CREATE INDEX definitions_offered ON definitions (workspace_id, offered, tool_name) WHERE is_current = 1 AND offered = 1;

-- A source is a live workflow, a draft, an agent, a tool or a variable. These are the things that it names, by id or name.
CREATE TABLE stored_references (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    source_kind      TEXT NOT NULL,
    source_id        TEXT NOT NULL,
    kind             TEXT NOT NULL,
    reference        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, source_kind, source_id, kind, reference)
);
CREATE INDEX stored_references_by_target ON stored_references (kind, reference, workspace_id, source_kind, source_id);

-- The first release stored only the references of workflows. The server reads the others when it starts.
INSERT INTO stored_references (workspace_id, source_kind, source_id, kind, reference)
SELECT workspace_id, 'workflow', workflow_id, 'workflow', child FROM workflow_children
UNION ALL SELECT workspace_id, 'workflow', workflow_id, 'agent', agent FROM workflow_agents
UNION ALL SELECT workspace_id, 'workflow', workflow_id, 'tool', tool FROM workflow_tools
UNION ALL SELECT workspace_id, 'workflow', workflow_id, 'base', base FROM workflow_bases
UNION ALL SELECT workspace_id, kind, id, 'unread', '' FROM definitions WHERE is_current = 1 AND kind IN ('agent', 'tool')
UNION ALL SELECT workspace_id, 'variable', name, 'unread', '' FROM variables;

-- SQLite cannot drop a foreign key, so this table is made again without the one to `workflows`.
ALTER TABLE webhooks RENAME TO old_webhooks;

-- A webhook starts a workflow, and is deleted with it, or it sends an event. The other of the two columns is empty.
-- `name` tells several webhooks of one workflow or event apart. `variable` is the one with which `settings` check a sender.
CREATE TABLE webhooks (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    event            TEXT NOT NULL DEFAULT '',
    name             TEXT NOT NULL DEFAULT '',
    secret_hash      TEXT NOT NULL,
    actor_id         TEXT NOT NULL,
    actor_name       TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    settings         TEXT NOT NULL DEFAULT '{}',
    variable         TEXT,
    last_refusal     TEXT,
    CONSTRAINT webhooks_by_target PRIMARY KEY (workspace_id, workflow_id, event, name),
    CONSTRAINT webhooks_by_secret UNIQUE (secret_hash),
    CONSTRAINT webhooks_of_workspace FOREIGN KEY (workspace_id) REFERENCES workspaces (id)
);
CREATE INDEX webhooks_by_variable ON webhooks (workspace_id, variable, workflow_id, event, name) WHERE variable IS NOT NULL;

-- The workflows of these webhooks expect a form as the text that was sent.
INSERT INTO webhooks (workspace_id, workflow_id, secret_hash, actor_id, actor_name, created_at, settings)
SELECT workspace_id, workflow_id, secret_hash, actor_id, actor_name, created_at, '{"reads_only_json":true}'
FROM old_webhooks;

-- These are the deliveries that webhooks have taken, each by a digest of its webhook and its id. One that sent an event
-- has no run. One with a `body_digest` may be repeated only with the same body.
CREATE TABLE webhook_deliveries (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    run_id           TEXT,
    body_digest      TEXT,
    received_at      BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX webhook_deliveries_by_time ON webhook_deliveries (received_at);

INSERT INTO webhook_deliveries (workspace_id, id, run_id, received_at)
SELECT workspace_id, substr(idempotency_key, 9), id, created_at FROM runs
WHERE idempotency_key IS NOT NULL AND substr(idempotency_key, 1, 8) = 'webhook:';

DROP TABLE old_webhooks;
DROP TABLE old_definitions;
DROP TABLE workflow_children;
DROP TABLE workflow_agents;
DROP TABLE workflow_tools;
DROP TABLE workflow_bases;
DROP TABLE workflow_versions;
DROP TABLE workflows;

-- ==== Events and persistent keys =====================================================================================

-- An event is `kept` while no run waits for it, `handed` once it is on its way to the runs that do, and `taken` once
-- one of them has it. It loses its `data` when all of them have it. An event without a key has an empty one.
CREATE TABLE events (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    event_key        TEXT NOT NULL,
    status           TEXT NOT NULL,
    sent_at          BIGINT NOT NULL,
    idempotency_key  TEXT,
    request_hash     TEXT,
    receipt          TEXT NOT NULL,
    data             TEXT,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX events_kept ON events (workspace_id, name, event_key, id) WHERE status = 'kept';
CREATE UNIQUE INDEX events_by_idempotency_key ON events (workspace_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- These are the steps that wait for an event. A wait is open until it has an `event_id`.
CREATE TABLE event_waits (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    ticket           BIGINT NOT NULL,
    step_id          TEXT NOT NULL,
    name             TEXT NOT NULL,
    event_key        TEXT NOT NULL,
    deadline         BIGINT,
    event_id         TEXT,
    PRIMARY KEY (workspace_id, run_id, ticket)
);
CREATE INDEX event_waits_open ON event_waits (workspace_id, name, event_key, deadline, run_id, ticket)
    WHERE event_id IS NULL;
CREATE INDEX event_waits_by_event ON event_waits (workspace_id, event_id) WHERE event_id IS NOT NULL;

-- These are the values that completed runs have left in their workflow's persistent keys.
CREATE TABLE persistent_values (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    name             TEXT NOT NULL,
    digest           TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    saved_at         BIGINT NOT NULL,
    value            TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, name)
);

-- The run with the lowest `position` has locked its workflow's persistent keys, and the others wait for them.
CREATE TABLE persistent_key_locks (
    workspace_id     TEXT NOT NULL,
    workflow_id      TEXT NOT NULL,
    position         BIGINT NOT NULL,
    run_id           TEXT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id, position)
);
CREATE UNIQUE INDEX persistent_key_locks_by_run ON persistent_key_locks (workspace_id, run_id);

-- ==== Files ==========================================================================================================

-- A file stays while a run uses it, and in any case up to `kept_until`.
CREATE TABLE files (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    id               TEXT NOT NULL,
    name             TEXT NOT NULL,
    mime             TEXT NOT NULL,
    size             BIGINT NOT NULL,
    sha256           TEXT NOT NULL,
    kept_until       BIGINT,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX files_by_content ON files (workspace_id, sha256);
CREATE INDEX files_by_expiry ON files (kept_until) WHERE kept_until IS NOT NULL;

-- Files that have the same bytes share these rows.
CREATE TABLE file_parts (
    workspace_id     TEXT NOT NULL,
    sha256           TEXT NOT NULL,
    position         BIGINT NOT NULL,
    content          BYTEA NOT NULL,
    PRIMARY KEY (workspace_id, sha256, position)
);

CREATE TABLE file_uses (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    file_id          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id, file_id)
);
CREATE INDEX file_uses_by_file ON file_uses (workspace_id, file_id, run_id);

-- These find the few rows that may name a file for a later run. A query must have the same pattern to use them.
CREATE INDEX definitions_with_files ON definitions (workspace_id, kind, is_current) WHERE document LIKE '%"file_%';
CREATE INDEX schedules_with_files ON schedules (workspace_id) WHERE settings LIKE '%"file_%';
CREATE INDEX persistent_values_with_files ON persistent_values (workspace_id) WHERE value LIKE '%"file_%';
CREATE INDEX events_with_files ON events (workspace_id) WHERE data LIKE '%"file_%';

ALTER TABLE chat_turns ADD COLUMN attachments TEXT NOT NULL DEFAULT '[]';

-- ==== Replays ========================================================================================================

-- These are the lines that a commit added to its run's journal. One that added no record adds them to the row before.
ALTER TABLE run_history ADD COLUMN journal TEXT NOT NULL DEFAULT '';

-- ==== Finding runs ===================================================================================================

-- `request` has the words of a run's message and inputs, unless they are long enough for `run_requests`. A run of the
-- first release has neither, and no `message_start`.
ALTER TABLE runs ADD COLUMN message_start TEXT;
ALTER TABLE runs ADD COLUMN request TEXT;

CREATE TABLE run_requests (
    workspace_id     TEXT NOT NULL,
    run_id           TEXT NOT NULL,
    request          TEXT NOT NULL,
    PRIMARY KEY (workspace_id, run_id)
);

-- The index may have passed the ids up to `runs_passed`. Such a run sets `needs_indexing` as it starts or completes.
ALTER TABLE workspaces ADD COLUMN runs_passed TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN needs_indexing BIGINT;
CREATE INDEX runs_to_index ON runs (workspace_id, needs_indexing, id) WHERE needs_indexing = 1;

-- Each run up to `indexed_upto` is in a segment, or has `needs_indexing`. The counts tell whoever builds a segment what
-- has happened meanwhile.
CREATE TABLE run_indexes (
    workspace_id     TEXT NOT NULL PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    indexed_upto     TEXT NOT NULL DEFAULT '',
    builds           BIGINT NOT NULL DEFAULT 0,
    erasures         BIGINT NOT NULL DEFAULT 0
);

-- A segment indexes some runs, and never changes. It is stale if it may have the terms of a text that is gone. The last
-- two columns have the first term of each page of terms, and the last id of each page of ids.
CREATE TABLE run_segments (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    is_stale         BIGINT NOT NULL,
    weight           BIGINT NOT NULL,
    first_run        TEXT NOT NULL,
    last_run         TEXT NOT NULL,
    first_terms      BYTEA NOT NULL,
    last_runs        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

-- A page's id starts with that of its segment.
CREATE TABLE run_segment_pages (
    workspace_id     TEXT NOT NULL,
    id               TEXT NOT NULL,
    content          BYTEA NOT NULL,
    PRIMARY KEY (workspace_id, id)
);

-- ==== Messengers =====================================================================================================

-- A service by which a workspace reaches people. `workspaces.messengers` counts a workspace's rows here.
CREATE TABLE messengers (
    workspace_id      TEXT NOT NULL REFERENCES workspaces (id),
    kind              TEXT NOT NULL,
    label             TEXT NOT NULL,
    recipients        TEXT NOT NULL,
    sealed            TEXT NOT NULL,
    account           TEXT UNIQUE,
    actor_id          TEXT NOT NULL,
    key_id            TEXT NOT NULL,
    problem           TEXT,
    listening_problem TEXT,
    PRIMARY KEY (workspace_id, kind)
);
ALTER TABLE workspaces ADD COLUMN messengers BIGINT NOT NULL DEFAULT 0;

-- The interactions that have lately come from Slack.
CREATE TABLE slack_receipts (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    digest           TEXT NOT NULL,
    received_at      BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, digest)
);

-- `answerer_name` is as the run's history has it. A question `is_watched` if a job is parked until it is closed.
ALTER TABLE questions ADD COLUMN answerer_name TEXT;
ALTER TABLE questions ADD COLUMN is_watched BIGINT NOT NULL DEFAULT 0;

-- ==== The inbox ======================================================================================================

-- This is the workflow or the agent of a question's run, so that open questions are counted without reading their runs.
-- A question of a dry run or of the assistant is not listed, and has none.
ALTER TABLE questions ADD COLUMN definition_id TEXT;
UPDATE questions SET definition_id = (
    SELECT workflow_id FROM runs r
    WHERE r.workspace_id = questions.workspace_id AND r.id = questions.run_id AND kind IN ('workflow', 'chat')
) WHERE status = 'open';
CREATE INDEX questions_open_by_age ON questions (workspace_id, asked_at, run_id, ticket, definition_id)
    WHERE status = 'open';
CREATE INDEX questions_open_by_definition ON questions (workspace_id, definition_id, asked_at, run_id, ticket)
    WHERE status = 'open';

-- ==== Drafts =========================================================================================================

-- A draft is the version that a workflow's edits build on while it is not live. If it is the workflow's current row in
-- `definitions` too, the workflow has never been published.
CREATE TABLE workflow_drafts (
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    workflow_id      TEXT NOT NULL,
    draft_version    BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, workflow_id)
);
