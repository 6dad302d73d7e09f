-- Each name in `fetches` once, so that finding those that the malware list has reads no more than this.
CREATE TABLE packages (
    name      TEXT NOT NULL,
    ecosystem TEXT NOT NULL,
    PRIMARY KEY (name, ecosystem)
) WITHOUT ROWID;
INSERT INTO packages SELECT DISTINCT package, ecosystem FROM fetches;

CREATE TRIGGER package_fetched AFTER INSERT ON fetches BEGIN
    INSERT INTO packages VALUES (new.package, new.ecosystem) ON CONFLICT DO NOTHING;
END;
