-- The first bytes of each file, and the latest that differed from them.
CREATE TABLE sightings (
    id               INTEGER PRIMARY KEY,
    repository       TEXT NOT NULL,
    key              TEXT NOT NULL,
    package          TEXT NOT NULL,
    version          TEXT NOT NULL,
    digest           BLOB NOT NULL,
    upstream         TEXT NOT NULL,
    seen_at          INTEGER NOT NULL,
    changed_digest   BLOB,
    changed_upstream TEXT NOT NULL DEFAULT '',
    changed_at       INTEGER NOT NULL DEFAULT 0,
    UNIQUE (repository, key)
);
CREATE INDEX changed_files ON sightings (changed_at) WHERE changed_digest IS NOT NULL;

-- Triggers cost no transaction of their own, and see a file however it arrives.
CREATE TRIGGER file_added AFTER INSERT ON entries WHEN new.digest IS NOT NULL AND new.class != 'index' BEGIN
    INSERT INTO sightings (repository, key, package, version, digest, upstream, seen_at)
        VALUES (new.repository, new.key, new.package, new.version, new.digest, new.upstream, new.fetched_at)
        ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER file_found AFTER UPDATE OF digest ON entries WHEN new.digest IS NOT NULL AND new.class != 'index' BEGIN
    INSERT INTO sightings (repository, key, package, version, digest, upstream, seen_at)
        VALUES (new.repository, new.key, new.package, new.version, new.digest, new.upstream, new.fetched_at)
        ON CONFLICT DO NOTHING;
END;
