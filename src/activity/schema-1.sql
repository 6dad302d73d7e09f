-- Times are Unix seconds.

-- The request log. Ids rise with time; the oldest rows are trimmed.
CREATE TABLE requests (
    id           INTEGER PRIMARY KEY,
    request_id   INTEGER NOT NULL,
    time         INTEGER NOT NULL,
    method       TEXT NOT NULL,
    ecosystem    TEXT NOT NULL,
    repository   TEXT NOT NULL,
    key          TEXT NOT NULL,
    package      TEXT NOT NULL,
    version      TEXT NOT NULL,
    outcome      TEXT NOT NULL,
    status       INTEGER NOT NULL,
    upstream     TEXT NOT NULL,
    microseconds INTEGER NOT NULL,
    bytes        INTEGER NOT NULL,
    delivered    INTEGER NOT NULL,
    address      TEXT NOT NULL,
    token        INTEGER,
    project      INTEGER,
    code         TEXT,
    cause        TEXT,
    result       TEXT AS (CASE WHEN NOT delivered OR (status >= 400 AND status != 404) THEN 'failed'
                               WHEN outcome = 'miss' THEN 'miss' ELSE 'hit' END)
);
-- A batch of rows touches only a few pages of each: the first grows at a few ends, the second in its last block.
CREATE INDEX requests_by_result ON requests (ecosystem, result);
CREATE INDEX requests_by_package ON requests (id / 4096, package COLLATE NOCASE);

-- Exact totals for each five minutes, whatever the log has dropped.
CREATE TABLE traffic (
    period       INTEGER NOT NULL,
    ecosystem    TEXT NOT NULL,
    upstream     TEXT NOT NULL,
    requests     INTEGER NOT NULL,
    hits         INTEGER NOT NULL,
    failures     INTEGER NOT NULL,
    bytes_served INTEGER NOT NULL,
    bytes_saved  INTEGER NOT NULL,
    microseconds INTEGER NOT NULL,
    PRIMARY KEY (period, ecosystem, upstream)
) WITHOUT ROWID;

-- The same for each UTC day.
CREATE TABLE daily_traffic (
    period       INTEGER NOT NULL,
    ecosystem    TEXT NOT NULL,
    upstream     TEXT NOT NULL,
    requests     INTEGER NOT NULL,
    hits         INTEGER NOT NULL,
    failures     INTEGER NOT NULL,
    bytes_served INTEGER NOT NULL,
    bytes_saved  INTEGER NOT NULL,
    microseconds INTEGER NOT NULL,
    PRIMARY KEY (period, ecosystem, upstream)
) WITHOUT ROWID;

-- Who fetched which release. Never trimmed. A token or project of 0 is none.
CREATE TABLE fetches (
    ecosystem TEXT NOT NULL,
    package   TEXT NOT NULL,
    version   TEXT NOT NULL,
    address   TEXT NOT NULL,
    token     INTEGER NOT NULL,
    project   INTEGER NOT NULL,
    first_at  INTEGER NOT NULL,
    last_at   INTEGER NOT NULL,
    downloads INTEGER NOT NULL,
    PRIMARY KEY (ecosystem, package, version, address, token, project)
) WITHOUT ROWID;
CREATE INDEX fetches_by_project ON fetches (project) WHERE project != 0;
