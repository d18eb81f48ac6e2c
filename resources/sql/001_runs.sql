-- Version 1 of the results database; see docs/formats.md. A released migration never changes: add the next one.

-- One invocation of `profile` or `--batch`, or the shards of one batch once they are all here.
CREATE TABLE runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT,          -- from --save; several runs may share one, and the newest finished one is meant
    started_at  TEXT NOT NULL, -- ISO 8601, UTC
    finished_at TEXT,          -- NULL while it runs, and for good if it was killed
    shard       INTEGER,       -- from 1 to shard_count
    shard_count INTEGER
);
CREATE INDEX runs_by_name ON runs (name);

-- What identifies a run in any database, so that merging twice adds nothing. Joined shards bring one each.
CREATE TABLE origins (
    uuid   TEXT PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX origins_by_run ON origins (run_id);

CREATE TABLE scripts (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    path        TEXT NOT NULL, -- relative to the batch's folder: what baselines match by
    source_path TEXT NOT NULL, -- where the file lay
    created_at  TEXT NOT NULL,
    device      TEXT,          -- NULL where no GPU took part
    report      TEXT NOT NULL, -- the whole Report as JSON, with raw samples and the environment
    UNIQUE (run_id, path)
);
CREATE INDEX scripts_by_source ON scripts (source_path);

-- One fusion of a script, with the figures that lists and plots need. NULL is "not measured".
CREATE TABLE cases (
    id          INTEGER PRIMARY KEY,
    script_id   INTEGER NOT NULL REFERENCES scripts ON DELETE CASCADE,
    fusion      TEXT NOT NULL, -- its name, with "#2" and so on for repeats; empty for the script as a whole
    position    INTEGER,       -- in the Report's "fusions"
    status      TEXT NOT NULL, -- passed, new, regressed, failed or missing
    findings    TEXT NOT NULL, -- a JSON array of sentences: why it did not pass
    notes       TEXT NOT NULL, -- the same, of remarks
    launches    INTEGER,
    verdict     TEXT,
    time_us     REAL,
    copy_us     REAL,
    eager_us    REAL,
    baseline_us REAL,
    seconds     REAL NOT NULL  -- wall time
);
CREATE INDEX cases_by_script ON cases (script_id);
