-- What people decided. Times are Unix seconds.

CREATE TABLE rules (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    ecosystem  TEXT NOT NULL,
    package    TEXT NOT NULL,
    version    TEXT NOT NULL,
    action     TEXT NOT NULL, -- allow or deny
    reason     TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);

CREATE TABLE exceptions (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    kind       TEXT NOT NULL, -- approval or override
    ecosystem  TEXT NOT NULL,
    package    TEXT NOT NULL, -- folded
    version    TEXT NOT NULL, -- empty for every version
    reason     TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    UNIQUE (kind, ecosystem, package, version)
);

-- On a server that follows another, one row: that server's `[supply_chain]`, as JSON.
CREATE TABLE adopted_settings (json TEXT NOT NULL);
