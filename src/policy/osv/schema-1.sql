-- Every record that has been read, withdrawn ones too.
CREATE TABLE records (
    number   INTEGER PRIMARY KEY AUTOINCREMENT, -- a changed record gets a new one
    id       TEXT NOT NULL UNIQUE,
    modified INTEGER NOT NULL,                  -- microseconds
    summary  TEXT NOT NULL,
    severity TEXT NOT NULL
);

CREATE TABLE packages (
    record     INTEGER NOT NULL,
    ecosystem  TEXT NOT NULL,
    name       TEXT NOT NULL,
    is_malware INTEGER NOT NULL,
    affected   TEXT NOT NULL -- JSON
);
CREATE INDEX packages_by_record ON packages (record);
CREATE INDEX packages_by_name ON packages (ecosystem, name);

-- One row an ecosystem. Times are Unix seconds, and 0 is never.
CREATE TABLE feeds (
    ecosystem    TEXT PRIMARY KEY,
    malware      INTEGER NOT NULL DEFAULT 0,
    advisories   INTEGER NOT NULL DEFAULT 0,
    newest       INTEGER NOT NULL DEFAULT 0, -- when its latest record was modified
    updated_at   INTEGER NOT NULL DEFAULT 0, -- the last sync or import that succeeded
    attempted_at INTEGER NOT NULL DEFAULT 0,
    error        TEXT NOT NULL DEFAULT '',
    cursor       INTEGER NOT NULL DEFAULT 0  -- microseconds; the feed has been read up to here
) WITHOUT ROWID;
