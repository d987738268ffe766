-- Portable SQL. {JSON} and {BYTES} stand for the two column types that databases name differently.
-- Times are milliseconds since the Unix epoch.

-- People and runners belong to the installation. Every other row has a project.

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    user_name TEXT NOT NULL,
    create_time BIGINT NOT NULL
);

CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    key_digest TEXT NOT NULL,
    profile {JSON} NOT NULL,
    beats BIGINT NOT NULL DEFAULT 0,
    create_time BIGINT NOT NULL
);

CREATE TABLE invites (
    hash TEXT PRIMARY KEY,
    created_by TEXT NOT NULL,
    expire_time BIGINT NOT NULL,
    used_by TEXT REFERENCES runners (id)
);

CREATE TABLE accounts (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    provider TEXT NOT NULL,
    base_url TEXT NOT NULL,
    subscription BOOLEAN NOT NULL,
    owner TEXT NOT NULL,
    sealed_credential {BYTES} NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE secrets (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed_value {BYTES} NOT NULL,
    set_by TEXT NOT NULL,
    set_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE definitions (
    project TEXT NOT NULL,
    digest TEXT NOT NULL,
    content {BYTES} NOT NULL,
    PRIMARY KEY (project, digest)
);

CREATE TABLE definition_versions (
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    digest TEXT NOT NULL,
    applied_by TEXT NOT NULL,
    apply_time BIGINT NOT NULL,
    latest BOOLEAN NOT NULL,
    PRIMARY KEY (project, kind, name, version),
    FOREIGN KEY (project, digest) REFERENCES definitions (project, digest)
);
CREATE UNIQUE INDEX latest_definitions ON definition_versions (project, kind, name) WHERE latest;

CREATE TABLE repositories (
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    client_key TEXT NOT NULL,
    PRIMARY KEY (project, id)
);

CREATE TABLE bundles (
    project TEXT NOT NULL,
    repository TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    tree TEXT NOT NULL,
    digest TEXT NOT NULL,
    requires {JSON} NOT NULL,
    shallow {JSON} NOT NULL,
    from_client BOOLEAN NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (project, repository, commit_id),
    FOREIGN KEY (project, repository) REFERENCES repositories (project, id)
);
CREATE INDEX bundles_from_clients ON bundles (project, repository, create_time) WHERE from_client;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    request_id TEXT NOT NULL,
    sop TEXT NOT NULL,
    sop_digest TEXT NOT NULL,
    started_by TEXT NOT NULL,
    caller TEXT REFERENCES runs (id),
    create_time BIGINT NOT NULL,
    status TEXT NOT NULL,
    state {JSON} NOT NULL,
    sequence BIGINT NOT NULL,
    UNIQUE (project, request_id)
);
CREATE INDEX runs_by_age ON runs (project, create_time, id);

-- Apart from `runs`, whose row every event rewrites, because inputs can be large.
CREATE TABLE run_specs (
    project TEXT NOT NULL,
    run TEXT PRIMARY KEY REFERENCES runs (id),
    spec {JSON} NOT NULL
);

CREATE TABLE ledgers (
    project TEXT NOT NULL,
    run TEXT PRIMARY KEY REFERENCES runs (id),
    ledger {JSON} NOT NULL
);

-- In every table, `node` is the node's place in its SOP times 100,000, and for an instance 1 more than its index on top.
CREATE TABLE nodes (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    status TEXT NOT NULL,
    state {JSON} NOT NULL,
    PRIMARY KEY (run, node)
);

CREATE TABLE events (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    sequence BIGINT NOT NULL,
    entry {JSON} NOT NULL,
    summary {JSON} NOT NULL,
    PRIMARY KEY (run, sequence)
);

CREATE TABLE verdicts (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    verdict {JSON} NOT NULL,
    PRIMARY KEY (run, node, sequence)
);

CREATE TABLE mailbox (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    serial BIGINT NOT NULL,
    due_time BIGINT NOT NULL,
    principal {JSON} NOT NULL,
    event {JSON} NOT NULL,
    PRIMARY KEY (run, serial)
);
CREATE INDEX mailbox_by_time ON mailbox (due_time, serial);

CREATE TABLE locks (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    ticket BIGINT NOT NULL,
    claim_time BIGINT NOT NULL,
    held BOOLEAN NOT NULL DEFAULT FALSE,
    given_up BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (run, node, ticket)
);
CREATE INDEX locks_in_line ON locks (project, name, claim_time, node);
CREATE UNIQUE INDEX locks_held ON locks (project, name) WHERE held;

-- A diff has no node and no ticket. Neither it nor a merge has a number.
CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT,
    ticket BIGINT,
    number BIGINT,
    phase TEXT NOT NULL,
    demand TEXT NOT NULL,
    sandboxed BOOLEAN NOT NULL,
    obstacle TEXT NOT NULL DEFAULT '',
    runner TEXT REFERENCES runners (id),
    fence BIGINT NOT NULL DEFAULT 0,
    account {JSON},
    last_line TEXT NOT NULL DEFAULT '',
    spend {JSON} NOT NULL,
    result {JSON},
    footprint {JSON},
    create_time BIGINT NOT NULL,
    start_time BIGINT,
    end_time BIGINT
);
CREATE UNIQUE INDEX attempts_by_ticket ON attempts (run, node, ticket);
CREATE INDEX attempts_in_queue ON attempts (demand, create_time, node) WHERE phase = 'queued';
CREATE INDEX attempts_on_runners ON attempts (runner) WHERE phase IN ('offered', 'running', 'stopping');
CREATE INDEX attempts_running ON attempts (run) WHERE phase = 'running';

-- Apart from `attempts` for the same reason as `run_specs`.
CREATE TABLE jobs (
    project TEXT NOT NULL,
    attempt TEXT PRIMARY KEY REFERENCES attempts (id) ON DELETE CASCADE,
    job {JSON} NOT NULL
);

-- A small chunk has its data in the row, and a large one the digest of a blob.
CREATE TABLE log_chunks (
    project TEXT NOT NULL,
    attempt TEXT NOT NULL REFERENCES attempts (id),
    kind TEXT NOT NULL,
    start_offset BIGINT NOT NULL,
    end_offset BIGINT NOT NULL,
    data {BYTES},
    digest TEXT,
    PRIMARY KEY (attempt, kind, end_offset)
);

CREATE TABLE model_requests (
    project TEXT NOT NULL,
    attempt TEXT NOT NULL REFERENCES attempts (id),
    request BIGINT NOT NULL,
    model TEXT NOT NULL,
    tokens {JSON} NOT NULL,
    nano_usd BIGINT NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (attempt, request)
);

-- A delivery has a row for its own run, and one for each run above that. `serial` counts within a run.
CREATE TABLE deliveries (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    serial BIGINT NOT NULL,
    repository TEXT NOT NULL,
    branch TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    published BOOLEAN NOT NULL,
    PRIMARY KEY (run, serial)
);
