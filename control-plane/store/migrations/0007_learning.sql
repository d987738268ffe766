-- The team's lessons have the empty project. `added_in` is the family of runs that added it, if one did.
CREATE TABLE lessons (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    reason TEXT NOT NULL,
    scope {JSON} NOT NULL,
    origins {JSON} NOT NULL,
    added_in TEXT,
    state TEXT NOT NULL,
    marks {JSON} NOT NULL,
    touch_time BIGINT NOT NULL
);
CREATE INDEX lessons_in_order ON lessons (project, serial);
CREATE INDEX lessons_by_family ON lessons (added_in) WHERE added_in IS NOT NULL;

-- The full-text index. It is a plain table, so both databases rank alike and a backup carries it.
CREATE TABLE lesson_terms (
    project TEXT NOT NULL,
    term TEXT NOT NULL,
    lesson TEXT NOT NULL REFERENCES lessons (id),
    length BIGINT NOT NULL,
    PRIMARY KEY (project, term, lesson)
);
CREATE INDEX lesson_terms_by_lesson ON lesson_terms (lesson);

CREATE TABLE performances (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    attempt TEXT NOT NULL UNIQUE REFERENCES attempts (id),
    run TEXT NOT NULL REFERENCES runs (id),
    family TEXT NOT NULL,
    node BIGINT NOT NULL,
    node_name TEXT NOT NULL,
    number BIGINT NOT NULL,
    task TEXT,
    role TEXT NOT NULL,
    playbook BIGINT NOT NULL,
    choice TEXT NOT NULL,
    model TEXT NOT NULL,
    kind TEXT NOT NULL,
    is_scored BOOLEAN NOT NULL,
    is_judge BOOLEAN NOT NULL,
    files TEXT NOT NULL,
    appraisal TEXT NOT NULL,
    findings {JSON} NOT NULL,
    spend {JSON} NOT NULL,
    create_time BIGINT NOT NULL
);
CREATE INDEX performances_by_node ON performances (run, node);
CREATE INDEX performances_by_files ON performances (family, files);
CREATE INDEX performances_by_role ON performances (project, role, serial) WHERE is_scored;
CREATE INDEX performances_by_age ON performances (project, create_time) WHERE is_scored;

-- `source` names a lesson or a playbook's version.
CREATE TABLE uses (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    source TEXT NOT NULL,
    attempt TEXT NOT NULL REFERENCES performances (attempt),
    UNIQUE (source, attempt)
);
CREATE INDEX uses_in_order ON uses (source, serial);

-- Outside text that a family of runs has met on its way, and that it was not started with.
CREATE TABLE outside_readers (
    project TEXT NOT NULL,
    family TEXT PRIMARY KEY REFERENCES runs (id),
    source TEXT NOT NULL
);

-- The digests of the texts that a version has evolved from.
ALTER TABLE definition_versions ADD COLUMN forebears {JSON} NOT NULL DEFAULT '[]';

-- `revocation` says why it was revoked, if it was.
CREATE TABLE playbooks (
    project TEXT NOT NULL,
    role TEXT NOT NULL,
    version BIGINT NOT NULL,
    content {JSON} NOT NULL,
    author TEXT NOT NULL,
    reason TEXT NOT NULL,
    experiment TEXT REFERENCES runs (id),
    revocation TEXT,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (project, role, version)
);
INSERT INTO playbooks (project, role, version, content, author, reason, create_time)
    SELECT project, name, version, CAST('{"role":"' || digest || '","skills":{},"lessons":{}}' AS {JSON}),
        applied_by, '', apply_time
    FROM definition_versions WHERE kind = 'role';

-- `keeper` holds its commits, and `family` is where it was frozen from.
CREATE TABLE golden_tasks (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    family TEXT NOT NULL REFERENCES runs (id),
    keeper TEXT NOT NULL REFERENCES runs (id),
    task {JSON} NOT NULL,
    extras {JSON} NOT NULL,
    repositories {JSON} NOT NULL,
    added_by TEXT NOT NULL,
    add_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- An outermost run that tries golden tasks.
CREATE TABLE experiments (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    run TEXT NOT NULL UNIQUE REFERENCES runs (id),
    role TEXT NOT NULL,
    plan {JSON} NOT NULL,
    conclusion {JSON},
    create_time BIGINT NOT NULL
);
CREATE INDEX experiments_in_order ON experiments (project, serial);

CREATE TABLE trials (
    project TEXT NOT NULL,
    experiment TEXT NOT NULL REFERENCES experiments (run),
    number BIGINT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    PRIMARY KEY (experiment, number)
);
