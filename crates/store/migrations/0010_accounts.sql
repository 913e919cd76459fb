-- A person's address stays here when they leave. A service has the actor who made its key, who may be the operator.
ALTER TABLE actors ADD COLUMN email TEXT;
ALTER TABLE actors ADD COLUMN maker_id TEXT;

UPDATE actors SET email = people.email FROM people WHERE people.id = actors.id;

-- Of those who have left, the entry of their joining still has the address.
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

-- The entry of a key's making has its id, of 36 characters, right after this beginning.
UPDATE actors SET maker_id = made.maker_id
FROM (
    SELECT k.workspace_id, k.actor_id, l.actor_id AS maker_id
    FROM audit_log l
    JOIN (SELECT '{"via":"' || column1 || '","target":{"type":"key","id":"' AS beginning
          FROM (VALUES ('cli'), ('rest'), ('console'), ('server')) AS doors) AS beginnings
      ON l.metadata LIKE beginning || '%'
    JOIN api_keys k ON k.workspace_id = l.workspace_id AND k.id = substr(l.metadata, length(beginning) + 1, 36)
    WHERE l.action = 'create_key'
) AS made
WHERE actors.kind = 'service' AND actors.workspace_id = made.workspace_id AND actors.id = made.actor_id;

ALTER TABLE audit_log ADD COLUMN actor_email TEXT;
-- The entry is about a plan or another workspace.
ALTER TABLE audit_log ADD COLUMN operator_only BIGINT NOT NULL DEFAULT 0;

UPDATE audit_log SET actor_email = actors.email FROM actors WHERE actors.id = audit_log.actor_id AND actors.email IS NOT NULL;

UPDATE audit_log SET operator_only = 1
WHERE action IN ('create_workspace', 'delete_workspace', 'set_plan', 'delete_plan')
   OR (actor_id = 'act_operator' AND metadata LIKE '%,"workspace":"%')
   OR (action = 'create_password_link' AND NOT EXISTS (
       SELECT 1 FROM actors a
       WHERE a.workspace_id = audit_log.workspace_id AND audit_log.metadata LIKE '%"id":"' || a.id || '"%'));

-- Until then, a refresh token that is spent may be used again.
ALTER TABLE passes ADD COLUMN grace_until BIGINT;

-- The browsers in which a person has given their password, by the digest of a cookie.
CREATE TABLE known_browsers (
    person_id        TEXT NOT NULL REFERENCES people (id) ON DELETE CASCADE,
    id               TEXT NOT NULL,
    signed_in_at     BIGINT NOT NULL,
    PRIMARY KEY (person_id, id)
);

-- The lines in which tries at an account's password wait.
CREATE TABLE password_tries (
    account          TEXT NOT NULL,
    line             TEXT NOT NULL,
    tries            BIGINT NOT NULL,
    next_turn_at     BIGINT NOT NULL,
    expires_at       BIGINT NOT NULL,
    PRIMARY KEY (account, line)
);
CREATE INDEX password_tries_by_expiry ON password_tries (expires_at);

-- For an answer that was a yes, so that its repeat is known.
ALTER TABLE questions ADD COLUMN yes_digest TEXT;
CREATE INDEX questions_by_answerer ON questions (workspace_id, run_id, answered_by, closed_at, ticket) WHERE answered_by IS NOT NULL;
