-- What the bucket has yet to be told. One row an entry at most, so an outage of any length fits.
CREATE TABLE uploads (
    entry    INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    revision INTEGER NOT NULL DEFAULT 0, -- tells a change during the upload from the one being uploaded
    failures INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX uploads_in_turn ON uploads (failures);

-- Entries that someone removed on purpose, which the bucket must not bring back.
CREATE TABLE withdrawals (
    repository TEXT NOT NULL,
    key        TEXT NOT NULL,
    PRIMARY KEY (repository, key)
) WITHOUT ROWID;

CREATE TABLE bucket (address TEXT NOT NULL);

CREATE TRIGGER upload_added_entry AFTER INSERT ON entries BEGIN
    INSERT INTO uploads (entry) VALUES (new.id);
END;
CREATE TRIGGER upload_changed_entry AFTER UPDATE OF digest, checked_at ON entries BEGIN
    INSERT INTO uploads (entry) VALUES (new.id) ON CONFLICT DO UPDATE SET revision = revision + 1;
END;
