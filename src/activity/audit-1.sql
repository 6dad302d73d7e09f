-- Admin changes and policy decisions. Never trimmed. Times are Unix seconds.
CREATE TABLE audit (
    id         INTEGER PRIMARY KEY,
    first_at   INTEGER NOT NULL,
    last_at    INTEGER NOT NULL,
    count      INTEGER NOT NULL,
    kind       TEXT NOT NULL, -- admin or policy
    action     TEXT NOT NULL,
    ecosystem  TEXT NOT NULL,
    package    TEXT NOT NULL,
    version    TEXT NOT NULL,
    reason     TEXT NOT NULL,
    actor      TEXT NOT NULL, -- who made an admin change
    address    TEXT NOT NULL,
    token      INTEGER,
    project    INTEGER,
    repeat_key INTEGER UNIQUE -- the same for repeats of a decision within one hour
);
CREATE INDEX audit_by_time ON audit (first_at);
CREATE INDEX audit_by_kind ON audit (kind);
CREATE INDEX audit_by_action ON audit (action);
CREATE INDEX audit_by_package ON audit (package);
