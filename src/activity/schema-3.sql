-- Each project's releases once, however many addresses and tokens fetched them.
CREATE TABLE project_releases (
    project   INTEGER NOT NULL,
    ecosystem TEXT NOT NULL,
    package   TEXT NOT NULL,
    version   TEXT NOT NULL,
    first_at  INTEGER NOT NULL,
    last_at   INTEGER NOT NULL,
    downloads INTEGER NOT NULL,
    PRIMARY KEY (project, ecosystem, package, version)
) WITHOUT ROWID;
INSERT INTO project_releases
    SELECT project, ecosystem, package, version, min(first_at), max(last_at), sum(downloads)
    FROM fetches WHERE project != 0 GROUP BY project, ecosystem, package, version;
DROP INDEX fetches_by_project;

CREATE TRIGGER project_fetched AFTER INSERT ON fetches WHEN new.project != 0 BEGIN
    INSERT INTO project_releases
        VALUES (new.project, new.ecosystem, new.package, new.version, new.first_at, new.last_at, new.downloads)
        ON CONFLICT DO UPDATE SET first_at = min(first_at, new.first_at), last_at = max(last_at, new.last_at),
            downloads = downloads + new.downloads;
END;
CREATE TRIGGER project_fetched_again AFTER UPDATE ON fetches WHEN new.project != 0 BEGIN
    UPDATE project_releases SET last_at = max(last_at, new.last_at), downloads = downloads + new.downloads - old.downloads
        WHERE (project, ecosystem, package, version) = (new.project, new.ecosystem, new.package, new.version);
END;
