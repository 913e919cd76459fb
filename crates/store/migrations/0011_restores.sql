-- Set by a restore from a backup. The run may have gone on after the backup was made, so it asks before it writes.
ALTER TABLE runs ADD COLUMN restored_at BIGINT;

-- The same holds for a run that the schedule starts for a time before the restore.
ALTER TABLE schedules ADD COLUMN restored_at BIGINT;
