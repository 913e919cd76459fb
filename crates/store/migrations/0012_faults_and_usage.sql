-- The attempts that panicked or met an internal error, and what the last of them said.
ALTER TABLE jobs ADD COLUMN faults BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN last_fault TEXT;

-- The job that should have indexed it was given up.
ALTER TABLE documents ADD COLUMN has_failed BIGINT NOT NULL DEFAULT 0;

-- Billionths of a US dollar, and the calls whose model had a price in dollars.
ALTER TABLE daily_usage ADD COLUMN nano_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN priced_calls BIGINT NOT NULL DEFAULT 0;
