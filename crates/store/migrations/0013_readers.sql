-- What read the document, as a MIME type and a version. A record has no file that could be read again.
ALTER TABLE documents ADD COLUMN reader TEXT NOT NULL DEFAULT '';
UPDATE documents SET reader = 'record' WHERE fields LIKE '%"source":"record"%';
CREATE INDEX documents_by_reader ON documents (workspace_id, kb_id, reader);

-- For a document from the web: its validators, and the links that a crawler follows from it.
ALTER TABLE documents ADD COLUMN fetched TEXT;
