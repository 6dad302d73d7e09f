-- The catalogue. Times are Unix seconds. A repository is `ecosystem` or `ecosystem/name`.

CREATE TABLE blobs (
    digest BLOB PRIMARY KEY,
    size   INTEGER NOT NULL,
    uses   INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX unused_blobs ON blobs (uses) WHERE uses = 0;

CREATE TABLE entries (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    repository TEXT NOT NULL,
    key        TEXT NOT NULL,
    ecosystem  TEXT NOT NULL,
    class      TEXT NOT NULL, -- index, immutable or replaceable
    package    TEXT NOT NULL,
    version    TEXT NOT NULL,
    digest     BLOB,          -- NULL records that the upstream has no such thing
    size       INTEGER NOT NULL,
    checksum   BLOB,          -- what the bytes were checked against
    headers    TEXT NOT NULL,
    source     TEXT NOT NULL, -- where an index came from, relative to its upstream where possible
    upstream   TEXT NOT NULL,
    fetched_at INTEGER NOT NULL,
    checked_at INTEGER NOT NULL,
    used_at    INTEGER NOT NULL,
    hits       INTEGER NOT NULL DEFAULT 0,
    pinned     INTEGER NOT NULL DEFAULT 0,
    UNIQUE (repository, key)
);
CREATE INDEX entries_by_use ON entries (used_at) WHERE NOT pinned;
CREATE INDEX entries_by_package ON entries (ecosystem, package, version, digest IS NOT NULL);
CREATE INDEX entries_by_ecosystem ON entries (ecosystem) WHERE digest IS NOT NULL;
CREATE INDEX indexes_by_age ON entries (checked_at, package) WHERE class = 'index' AND digest IS NOT NULL;
CREATE INDEX indexes_by_ecosystem ON entries (ecosystem, checked_at, package)
    WHERE class = 'index' AND digest IS NOT NULL;
CREATE INDEX absent_entries ON entries (checked_at) WHERE digest IS NULL;

-- Documents as rendered for clients.
CREATE TABLE forms (
    id          INTEGER PRIMARY KEY,
    entry       INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    variant     BLOB NOT NULL,
    digest      BLOB NOT NULL,
    size        INTEGER NOT NULL,
    headers     TEXT NOT NULL,
    modified_at INTEGER NOT NULL,
    valid_until INTEGER NOT NULL,
    UNIQUE (entry, variant)
);

-- What indexes have said of each file. These rows outlive eviction, until `pruning.rs` finds them needless.
CREATE TABLE facts (
    repository TEXT NOT NULL,
    package    TEXT NOT NULL,
    key        TEXT NOT NULL,
    version    TEXT NOT NULL,
    link       TEXT,          -- NULL where the file lies at its key upstream
    checksum   BLOB,
    size       INTEGER,
    published  INTEGER,
    yanked     INTEGER NOT NULL,
    upstream   TEXT NOT NULL,
    first_seen INTEGER NOT NULL,
    PRIMARY KEY (repository, package, key)
) WITHOUT ROWID;

-- Running totals, so that nothing has to count a million rows.
CREATE TABLE disk_usage (bytes INTEGER NOT NULL);
INSERT INTO disk_usage VALUES (0);
CREATE TABLE ecosystem_usage (
    ecosystem TEXT NOT NULL,
    class     TEXT NOT NULL,
    entries   INTEGER NOT NULL,
    bytes     INTEGER NOT NULL,
    PRIMARY KEY (ecosystem, class)
) WITHOUT ROWID;

-- Each index holds the name too, so that a search in any order reads that index alone.
CREATE TABLE packages (
    id        INTEGER PRIMARY KEY,
    name      TEXT NOT NULL,    -- empty for the entries of no package
    ecosystem TEXT NOT NULL,
    entries   INTEGER NOT NULL,
    bytes     INTEGER NOT NULL,
    hits      INTEGER NOT NULL,
    saved     INTEGER NOT NULL, -- each entry's size times its hits
    used_at   INTEGER NOT NULL,
    UNIQUE (name, ecosystem)
);
CREATE INDEX packages_by_hits ON packages (hits, name, ecosystem);
CREATE INDEX packages_by_size ON packages (bytes, name, ecosystem);
CREATE INDEX packages_by_use ON packages (used_at, name, ecosystem);

CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    UPDATE disk_usage SET bytes = bytes + new.size;
END;
CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN
    UPDATE disk_usage SET bytes = bytes - old.size;
END;

CREATE TRIGGER entry_added AFTER INSERT ON entries WHEN new.digest IS NOT NULL BEGIN
    UPDATE blobs SET uses = uses + 1 WHERE digest = new.digest;
    INSERT INTO ecosystem_usage VALUES (new.ecosystem, new.class, 1, new.size)
        ON CONFLICT DO UPDATE SET entries = entries + 1, bytes = bytes + new.size;
END;
CREATE TRIGGER entry_removed AFTER DELETE ON entries WHEN old.digest IS NOT NULL BEGIN
    UPDATE blobs SET uses = uses - 1 WHERE digest = old.digest;
    UPDATE ecosystem_usage SET entries = entries - 1, bytes = bytes - old.size
        WHERE ecosystem = old.ecosystem AND class = old.class;
END;
CREATE TRIGGER entry_changed AFTER UPDATE ON entries WHEN new.digest IS NOT old.digest OR new.class != old.class BEGIN
    UPDATE blobs SET uses = uses + 1 WHERE digest = new.digest;
    UPDATE blobs SET uses = uses - 1 WHERE digest = old.digest;
    UPDATE ecosystem_usage SET entries = entries - 1, bytes = bytes - old.size
        WHERE old.digest IS NOT NULL AND ecosystem = old.ecosystem AND class = old.class;
    INSERT INTO ecosystem_usage SELECT new.ecosystem, new.class, 1, new.size WHERE new.digest IS NOT NULL
        ON CONFLICT DO UPDATE SET entries = entries + 1, bytes = bytes + new.size;
    UPDATE forms SET valid_until = 0 WHERE entry = old.id;
END;

CREATE TRIGGER package_grown AFTER INSERT ON entries WHEN new.digest IS NOT NULL BEGIN
    INSERT INTO packages VALUES (NULL, new.package, new.ecosystem, 1, new.size, new.hits, new.size * new.hits, new.used_at)
        ON CONFLICT DO UPDATE SET entries = entries + 1, bytes = bytes + new.size, hits = hits + new.hits,
            saved = saved + excluded.saved, used_at = max(used_at, new.used_at);
END;
CREATE TRIGGER package_shrunk AFTER DELETE ON entries WHEN old.digest IS NOT NULL BEGIN
    DELETE FROM packages WHERE name = old.package AND ecosystem = old.ecosystem AND entries = 1;
    UPDATE packages SET entries = entries - 1, bytes = bytes - old.size, hits = hits - old.hits,
        saved = saved - old.size * old.hits WHERE name = old.package AND ecosystem = old.ecosystem;
END;
CREATE TRIGGER package_used AFTER UPDATE OF hits, used_at ON entries
WHEN new.digest = old.digest AND new.package = old.package BEGIN
    UPDATE packages SET hits = hits + new.hits - old.hits, saved = saved + new.size * (new.hits - old.hits),
        used_at = max(used_at, new.used_at) WHERE name = new.package AND ecosystem = new.ecosystem;
END;
CREATE TRIGGER package_changed AFTER UPDATE OF digest, package ON entries
WHEN new.digest IS NOT old.digest OR new.package != old.package BEGIN
    INSERT INTO packages SELECT NULL, new.package, new.ecosystem, 1, new.size, new.hits, new.size * new.hits, new.used_at
        WHERE new.digest IS NOT NULL
        ON CONFLICT DO UPDATE SET entries = entries + 1, bytes = bytes + new.size, hits = hits + new.hits,
            saved = saved + excluded.saved, used_at = max(used_at, new.used_at);
    DELETE FROM packages WHERE old.digest IS NOT NULL AND name = old.package AND ecosystem = old.ecosystem AND entries = 1;
    UPDATE packages SET entries = entries - 1, bytes = bytes - old.size, hits = hits - old.hits,
        saved = saved - old.size * old.hits
        WHERE old.digest IS NOT NULL AND name = old.package AND ecosystem = old.ecosystem;
END;

CREATE TRIGGER form_added AFTER INSERT ON forms BEGIN
    UPDATE blobs SET uses = uses + 1 WHERE digest = new.digest;
END;
CREATE TRIGGER form_removed AFTER DELETE ON forms BEGIN
    UPDATE blobs SET uses = uses - 1 WHERE digest = old.digest;
END;
