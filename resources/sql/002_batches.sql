-- Version 2 records what a batch was run on and compared with. Each column is NULL or empty in an older run.

-- A hash of the whole suite, its baseline and Fuselens's version. Only shards that agree on it are joined.
ALTER TABLE runs ADD COLUMN suite TEXT;
-- The name of the run that it was compared with. A run with a bad case never replaces its own baseline.
ALTER TABLE runs ADD COLUMN baseline TEXT;
-- A JSON array of sentences about the batch as a whole.
ALTER TABLE runs ADD COLUMN notes TEXT NOT NULL DEFAULT '[]';
-- 1 for a shard that was run again before its set was joined. It is never joined with a later set.
ALTER TABLE runs ADD COLUMN superseded INTEGER NOT NULL DEFAULT 0;
