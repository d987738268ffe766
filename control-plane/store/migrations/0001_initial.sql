-- Portable SQL. The words in braces stand for column types that databases name differently.
-- Times are milliseconds since the Unix epoch.

-- People, runners, prices, backups and the counters of task keys belong to the installation. Every other row has a
-- project, which is empty for an audit entry, a stop or a lesson that concerns them all.

CREATE TABLE installation (
    one BIGINT PRIMARY KEY CHECK (one = 1),
    id TEXT NOT NULL,
    ca_certificate TEXT NOT NULL,
    sealed_ca_key {BYTES} NOT NULL,
    test_writes BIGINT NOT NULL DEFAULT 0
);

-- One who was removed keeps their row, since runs and the audit log name them.
CREATE TABLE users (
    name TEXT PRIMARY KEY,
    admin BOOLEAN NOT NULL,
    removed BOOLEAN NOT NULL
);

-- Argon2id, in the PHC string format.
CREATE TABLE passwords (
    user_name TEXT PRIMARY KEY REFERENCES users (name),
    hash TEXT NOT NULL
);

-- Who a user is to an OpenID Connect provider. A name there can change hands, and a subject cannot.
CREATE TABLE identities (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    user_name TEXT NOT NULL REFERENCES users (name),
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_name, issuer)
);

CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    created_by TEXT NOT NULL,
    create_time BIGINT NOT NULL
);

CREATE TABLE members (
    project TEXT NOT NULL REFERENCES projects (name),
    user_name TEXT NOT NULL REFERENCES users (name),
    role TEXT NOT NULL,
    PRIMARY KEY (project, user_name)
);
CREATE INDEX members_by_user ON members (user_name);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    user_name TEXT NOT NULL REFERENCES users (name),
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    scope {JSON},
    revoked BOOLEAN NOT NULL,
    create_time BIGINT NOT NULL,
    expire_time BIGINT
);
CREATE INDEX tokens_by_user ON tokens (user_name, id);

-- `project` is empty for what concerns the installation. `user_name` is the person who acted, or a sandbox's starter.
CREATE TABLE audit (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    principal TEXT NOT NULL,
    user_name TEXT NOT NULL,
    token TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_project ON audit (project, serial);

-- Those under way. The trash is not emptied meanwhile.
CREATE TABLE backups (
    id TEXT PRIMARY KEY,
    keep_until BIGINT NOT NULL
);

-- The fleet.

CREATE TABLE invites (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    created_by TEXT NOT NULL,
    scope {JSON} NOT NULL,
    reusable BOOLEAN NOT NULL,
    uses BIGINT NOT NULL DEFAULT 0,
    revoked BOOLEAN NOT NULL DEFAULT FALSE,
    expire_time BIGINT NOT NULL
);

CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    key_digest TEXT NOT NULL,
    invite TEXT NOT NULL,
    scope {JSON} NOT NULL,
    transient BOOLEAN NOT NULL,
    profile {JSON} NOT NULL,
    disk {JSON} NOT NULL,
    session BIGINT NOT NULL DEFAULT 0,
    connected BOOLEAN NOT NULL DEFAULT FALSE,
    beats BIGINT NOT NULL DEFAULT 0,
    lease_millis BIGINT NOT NULL DEFAULT 0,
    draining BOOLEAN NOT NULL DEFAULT FALSE,
    removed BOOLEAN NOT NULL DEFAULT FALSE,
    seen_time BIGINT NOT NULL,
    stamp BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX runners_by_name ON runners (name) WHERE NOT removed;
CREATE INDEX runners_by_key ON runners (key_digest);
CREATE INDEX runners_connected ON runners (connected, stamp) WHERE connected;

CREATE TABLE quotas (
    project TEXT PRIMARY KEY,
    weight BIGINT NOT NULL,
    max_running BIGINT,
    max_per_person BIGINT
);

-- The scheduler counts turns, to be fair among projects and people.
CREATE TABLE scheduling_turns (
    project TEXT NOT NULL,
    person TEXT NOT NULL,
    turn BIGINT NOT NULL,
    PRIMARY KEY (project, person)
);

-- An empty project stands for all.
CREATE TABLE stops (
    project TEXT PRIMARY KEY,
    created_by TEXT NOT NULL,
    reason TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    lift_time BIGINT
);

CREATE TABLE warmth (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    runner TEXT NOT NULL REFERENCES runners (id),
    use_time BIGINT NOT NULL,
    PRIMARY KEY (project, name, runner)
);

-- Accounts, budgets and secrets.

-- `revision` changes with the credential.
CREATE TABLE accounts (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    terms {JSON} NOT NULL,
    base_url TEXT NOT NULL,
    model TEXT,
    sealed_credential {BYTES} NOT NULL,
    revision TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- Those that differ from the built-in ones. They are the installation's.
CREATE TABLE prices (
    model TEXT PRIMARY KEY,
    price {JSON} NOT NULL
);

CREATE TABLE project_budgets (
    project TEXT PRIMARY KEY,
    budget {JSON} NOT NULL
);

-- Here and in `model_requests`, a day is its date in UTC.
CREATE TABLE daily_spend (
    project TEXT NOT NULL,
    day TEXT NOT NULL,
    nano_usd BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (project, day)
);

CREATE TABLE secrets (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed_value {BYTES} NOT NULL,
    protected BOOLEAN NOT NULL,
    set_by TEXT NOT NULL,
    set_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- Definitions.

CREATE TABLE definitions (
    project TEXT NOT NULL,
    digest TEXT NOT NULL,
    content {BYTES} NOT NULL,
    PRIMARY KEY (project, digest)
);

-- `forebears` are the digests of the texts that a version has evolved from.
CREATE TABLE definition_versions (
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    digest TEXT NOT NULL,
    applied_by TEXT NOT NULL,
    apply_time BIGINT NOT NULL,
    forebears {JSON} NOT NULL,
    latest BOOLEAN NOT NULL,
    PRIMARY KEY (project, kind, name, version),
    FOREIGN KEY (project, digest) REFERENCES definitions (project, digest)
);
CREATE UNIQUE INDEX latest_definitions ON definition_versions (project, kind, name) WHERE latest;

-- Histories and blobs.

-- Texts of any length are kept as digests wherever they are in an index, whose entries PostgreSQL limits.
CREATE TABLE repositories (
    project TEXT NOT NULL,
    id TEXT PRIMARY KEY,
    key_digest TEXT NOT NULL,
    keep_until BIGINT NOT NULL,
    UNIQUE (project, key_digest)
);

-- A holder is a repository or a family of runs, by its id.
CREATE TABLE blobs (
    project TEXT NOT NULL,
    holder TEXT NOT NULL,
    digest TEXT NOT NULL,
    size BIGINT NOT NULL,
    history BOOLEAN NOT NULL,
    PRIMARY KEY (holder, digest)
);
CREATE INDEX blobs_by_digest ON blobs (project, digest);

CREATE TABLE bundles (
    project TEXT NOT NULL,
    holder TEXT NOT NULL,
    repository TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    tree TEXT NOT NULL,
    digest TEXT NOT NULL,
    requires {JSON} NOT NULL,
    shallow {JSON} NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (holder, repository, commit_id)
);
CREATE INDEX bundles_by_commit ON bundles (project, commit_id);
CREATE INDEX bundles_by_age ON bundles (holder, create_time);

-- Folders of blobs whose rows are gone.
CREATE TABLE trash (
    project TEXT NOT NULL,
    folder TEXT PRIMARY KEY
);

-- Runs.

-- `family` is the id of the outermost run. Only that one has the two `since`, from when it ends until retention acts.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    sop TEXT NOT NULL,
    sop_digest TEXT NOT NULL,
    started_by TEXT NOT NULL,
    caller TEXT REFERENCES runs (id) DEFERRABLE INITIALLY DEFERRED,
    family TEXT NOT NULL,
    priority {JSON} NOT NULL,
    create_time BIGINT NOT NULL,
    end_time BIGINT,
    status TEXT NOT NULL,
    state {JSON} NOT NULL,
    sequence BIGINT NOT NULL DEFAULT 0,
    released_sequence BIGINT NOT NULL DEFAULT 0,
    logs_since BIGINT,
    log_epoch BIGINT NOT NULL DEFAULT 0,
    snapshots_since BIGINT,
    snapshots_removed BOOLEAN NOT NULL DEFAULT FALSE,
    UNIQUE (project, request_digest)
);
CREATE INDEX runs_by_age ON runs (project, create_time, id);
CREATE INDEX runs_by_end ON runs (project, end_time) WHERE caller IS NULL;
CREATE INDEX runs_by_family ON runs (family);
CREATE INDEX runs_waiting ON runs (project) WHERE status = 'waiting';
CREATE INDEX runs_with_logs ON runs (logs_since, id) WHERE logs_since IS NOT NULL;
CREATE INDEX runs_with_snapshots ON runs (snapshots_since, id) WHERE snapshots_since IS NOT NULL;

-- Retention spares the blobs of a holder while a family of runs holds it.
CREATE TABLE run_holds (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    holder TEXT NOT NULL,
    PRIMARY KEY (run, holder)
);
CREATE INDEX run_holds_by_holder ON run_holds (holder);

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
CREATE INDEX nodes_waiting ON nodes (project) WHERE status = 'waiting';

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
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    due_time BIGINT NOT NULL,
    principal TEXT NOT NULL,
    event {JSON} NOT NULL
);
CREATE INDEX mailbox_by_time ON mailbox (due_time, serial);
CREATE INDEX mailbox_by_run ON mailbox (run, due_time, serial);

CREATE TABLE locks (
    project TEXT NOT NULL,
    name_digest TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    ticket BIGINT NOT NULL,
    claim_time BIGINT NOT NULL,
    held BOOLEAN NOT NULL DEFAULT FALSE,
    given_up BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (run, node, ticket)
);
CREATE INDEX locks_in_line ON locks (project, name_digest, claim_time, node);
CREATE UNIQUE INDEX locks_held ON locks (project, name_digest) WHERE held;

-- A diff has no node and no ticket. Neither it nor a merge has a number. `queue` is the digest of `demand`.
CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    family TEXT NOT NULL,
    node BIGINT,
    ticket BIGINT,
    number BIGINT,
    queue TEXT NOT NULL,
    demand TEXT NOT NULL,
    sandboxed BOOLEAN NOT NULL,
    warmth {JSON} NOT NULL,
    since BIGINT NOT NULL,
    phase TEXT NOT NULL DEFAULT 'queued',
    runner TEXT REFERENCES runners (id),
    fence BIGINT NOT NULL DEFAULT 0,
    pick {JSON},
    payer {JSON},
    last_line TEXT NOT NULL DEFAULT '',
    log_removed BOOLEAN NOT NULL DEFAULT FALSE,
    spend {JSON} NOT NULL,
    result {JSON},
    footprint {JSON},
    create_time BIGINT NOT NULL,
    start_time BIGINT,
    end_time BIGINT
);
CREATE UNIQUE INDEX attempts_by_ticket ON attempts (run, node, ticket);
CREATE INDEX attempts_in_queue ON attempts (queue, since, run, node) WHERE phase = 'queued';
CREATE INDEX attempts_unaccepted ON attempts (run, node) WHERE phase IN ('queued', 'offered');
CREATE INDEX attempts_on_runners ON attempts (runner) WHERE phase IN ('offered', 'running', 'stopping');
CREATE INDEX attempts_running ON attempts (run) WHERE phase = 'running';

-- Apart from `attempts` for the same reason as `run_specs`.
CREATE TABLE jobs (
    project TEXT NOT NULL,
    attempt TEXT PRIMARY KEY REFERENCES attempts (id) ON DELETE CASCADE,
    job {JSON} NOT NULL
);

-- A small chunk has its data in the row, and a large one the key of a blob.
CREATE TABLE log_chunks (
    project TEXT NOT NULL,
    attempt TEXT NOT NULL REFERENCES attempts (id),
    kind TEXT NOT NULL,
    start_offset BIGINT NOT NULL,
    end_offset BIGINT NOT NULL,
    data {BYTES},
    blob_key TEXT,
    PRIMARY KEY (attempt, kind, end_offset)
);

CREATE TABLE model_requests (
    project TEXT NOT NULL,
    attempt TEXT NOT NULL REFERENCES attempts (id),
    request BIGINT NOT NULL,
    family TEXT NOT NULL,
    role TEXT NOT NULL,
    model TEXT NOT NULL,
    account TEXT NOT NULL,
    person TEXT NOT NULL,
    day TEXT NOT NULL,
    input BIGINT NOT NULL,
    output BIGINT NOT NULL,
    cache_read BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    cache_write_long BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,
    nano_usd BIGINT NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (attempt, request)
);
CREATE INDEX model_requests_by_age ON model_requests (project, create_time);

-- The nodes that wait for their project's budget.
CREATE TABLE budget_waits (
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    ticket BIGINT NOT NULL,
    PRIMARY KEY (project, run, node)
);

-- A delivery has a row for its own run, and one for each run above that.
CREATE TABLE deliveries (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    repository TEXT NOT NULL,
    branch TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    published BOOLEAN NOT NULL
);
CREATE INDEX deliveries_by_run ON deliveries (run, serial);
CREATE INDEX deliveries_by_commit ON deliveries (commit_id);

-- Tasks and the board.

-- The latest number for each prefix of a key. Projects whose names are alike share one, so no key is used twice.
CREATE TABLE task_numbers (
    prefix TEXT PRIMARY KEY,
    last BIGINT NOT NULL
);

-- `run` is the one that its card follows. `start_time` is when it first left the backlog.
CREATE TABLE tasks (
    project TEXT NOT NULL,
    id TEXT PRIMARY KEY,
    number BIGINT NOT NULL,
    request_digest TEXT NOT NULL,
    dedupe TEXT NOT NULL,
    brief {JSON} NOT NULL,
    priority {JSON} NOT NULL,
    owner TEXT NOT NULL,
    created_by TEXT NOT NULL,
    proposed_in TEXT REFERENCES runs (id),
    sop TEXT NOT NULL,
    stage TEXT NOT NULL,
    run TEXT REFERENCES runs (id),
    card {JSON} NOT NULL,
    has_begun BOOLEAN NOT NULL,
    spend {JSON} NOT NULL,
    create_time BIGINT NOT NULL,
    start_time BIGINT,
    end_time BIGINT,
    UNIQUE (project, request_digest)
);
CREATE INDEX tasks_by_number ON tasks (project, number);
CREATE INDEX tasks_by_stage ON tasks (stage, project);
CREATE INDEX tasks_by_dedupe ON tasks (project, dedupe) WHERE dedupe <> '';
CREATE INDEX tasks_by_proposer ON tasks (proposed_in) WHERE proposed_in IS NOT NULL;

-- Apart from `tasks` for the same reason as `run_specs`.
CREATE TABLE task_recipes (
    project TEXT NOT NULL,
    task TEXT PRIMARY KEY REFERENCES tasks (id),
    recipe {JSON} NOT NULL
);

-- Like `run_holds`, for a task that may yet start a run.
CREATE TABLE task_holds (
    project TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    holder TEXT NOT NULL,
    PRIMARY KEY (task, holder)
);
CREATE INDEX task_holds_by_holder ON task_holds (holder);

-- A row reads as a sentence: `task` is blocked by, has the parent, or is derived or discovered from `other`.
CREATE TABLE task_links (
    project TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    kind TEXT NOT NULL,
    other TEXT NOT NULL REFERENCES tasks (id),
    PRIMARY KEY (task, kind, other)
);
CREATE INDEX task_links_by_other ON task_links (other);

-- A task's thread and its history.
CREATE TABLE task_entries (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    request_digest TEXT,
    is_comment BOOLEAN NOT NULL,
    principal TEXT NOT NULL,
    happening {JSON} NOT NULL,
    create_time BIGINT NOT NULL
);
CREATE INDEX task_entries_by_task ON task_entries (task, serial);
CREATE UNIQUE INDEX task_entries_by_request ON task_entries (task, request_digest);

-- Outermost runs only.
CREATE TABLE task_runs (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    run TEXT NOT NULL UNIQUE REFERENCES runs (id)
);
CREATE INDEX task_runs_by_task ON task_runs (task, serial);

-- A node that has worked on a task as an agent, or that work was sent back to.
CREATE TABLE stints (
    project TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    role TEXT NOT NULL,
    send_backs BIGINT NOT NULL,
    PRIMARY KEY (run, node)
);
CREATE INDEX stints_by_task ON stints (task);

CREATE TABLE board_limits (
    project TEXT PRIMARY KEY,
    limits {JSON} NOT NULL
);

-- Forges and trackers.

-- A registered repository. `repository` is the id of its history, and of the run that its fetches are attempts of.
CREATE TABLE remotes (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    repository TEXT NOT NULL UNIQUE REFERENCES runs (id),
    url TEXT NOT NULL,
    forge {JSON},
    follows BOOLEAN NOT NULL,
    sealed_credentials {BYTES} NOT NULL,
    host_key TEXT NOT NULL,
    default_branch TEXT NOT NULL,
    followed_commit TEXT NOT NULL,
    problem TEXT NOT NULL,
    set_by TEXT NOT NULL,
    set_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- The latest fetch of each revision, and the one that is under way.
CREATE TABLE fetches (
    project TEXT NOT NULL,
    repository TEXT NOT NULL REFERENCES runs (id),
    wanted_digest TEXT NOT NULL,
    state {JSON} NOT NULL,
    PRIMARY KEY (repository, wanted_digest)
);

-- Each family of runs that has pushed to a pull request has a row for it.
CREATE TABLE pull_requests (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    remote TEXT NOT NULL,
    number BIGINT NOT NULL,
    family TEXT NOT NULL REFERENCES runs (id),
    run TEXT NOT NULL REFERENCES runs (id),
    node BIGINT NOT NULL,
    path TEXT NOT NULL,
    url TEXT NOT NULL,
    branch TEXT NOT NULL,
    target TEXT NOT NULL,
    head TEXT NOT NULL,
    pushed {JSON} NOT NULL,
    state TEXT NOT NULL,
    merge_commit TEXT NOT NULL,
    UNIQUE (family, path, number)
);
CREATE INDEX pull_requests_open ON pull_requests (project, remote) WHERE state = 'open';
CREATE INDEX pull_requests_by_commit ON pull_requests (merge_commit);

CREATE TABLE trackers (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    terms {JSON} NOT NULL,
    sealed_credentials {BYTES} NOT NULL,
    progress {JSON} NOT NULL,
    set_by TEXT NOT NULL,
    set_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- `source` names the repository or the Jira project, so an issue stays known whichever tracker meets it.
CREATE TABLE issues (
    project TEXT NOT NULL,
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    tracker TEXT NOT NULL,
    task TEXT NOT NULL UNIQUE REFERENCES tasks (id),
    mirrored {JSON} NOT NULL,
    PRIMARY KEY (project, source, id)
);

-- What is to be done at outside services. `version` rises each time that an errand is asked for.
-- Of those that are due, the lowest `rank` goes first.
CREATE TABLE outbox (
    project TEXT NOT NULL,
    subject TEXT NOT NULL,
    channel TEXT NOT NULL,
    errand {JSON} NOT NULL,
    rank BIGINT NOT NULL,
    due_time BIGINT NOT NULL,
    version BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    problem TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (project, subject)
);
CREATE INDEX outbox_by_time ON outbox (due_time);

-- A channel runs one errand at a time, and none while its service limits it.
CREATE TABLE channels (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    held_until BIGINT NOT NULL,
    closed_until BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- Triggers, notifiers and releases.

-- `due_time` is that of a schedule's next firing, or of the next look for a push.
-- `managed_by` is the key of the project file that it stands for, if any.
CREATE TABLE triggers (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    terms {JSON} NOT NULL,
    recipe {JSON} NOT NULL,
    keeper TEXT REFERENCES runs (id),
    sealed_secret {BYTES} NOT NULL,
    managed_by TEXT,
    is_paused BOOLEAN NOT NULL,
    due_time BIGINT,
    look_time BIGINT,
    progress {JSON} NOT NULL,
    set_by TEXT NOT NULL,
    set_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- `occurrence` names what its trigger fired for, so that it does so once. `triggers` are those that led to it.
CREATE TABLE firings (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    trigger_name TEXT NOT NULL,
    occurrence TEXT NOT NULL,
    event {JSON} NOT NULL,
    triggers {JSON} NOT NULL,
    state TEXT NOT NULL,
    run TEXT,
    reason TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    end_time BIGINT,
    UNIQUE (project, trigger_name, occurrence)
);
CREATE INDEX firings_in_order ON firings (project, trigger_name, serial);
CREATE INDEX firings_pending ON firings (project, trigger_name, serial) WHERE state = 'pending';
CREATE INDEX firings_by_end ON firings (end_time);

CREATE TABLE notifiers (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    terms {JSON} NOT NULL,
    sealed_recipient {BYTES} NOT NULL,
    set_by TEXT NOT NULL,
    set_time BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE notices (
    serial {SERIAL} PRIMARY KEY,
    id TEXT NOT NULL,
    project TEXT NOT NULL,
    notifier TEXT NOT NULL,
    bulletin {JSON} NOT NULL,
    is_urgent BOOLEAN NOT NULL,
    state TEXT NOT NULL,
    problem TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    end_time BIGINT
);
CREATE INDEX notices_in_order ON notices (project, notifier, serial);
CREATE INDEX notices_pending ON notices (project, notifier, serial) WHERE state = 'pending';
CREATE INDEX notices_by_end ON notices (end_time);

CREATE TABLE deployments (
    serial {SERIAL} PRIMARY KEY,
    project TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id),
    environment TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    contents {JSON} NOT NULL,
    state TEXT NOT NULL,
    is_trusted BOOLEAN NOT NULL,
    update_time BIGINT NOT NULL
);
CREATE INDEX deployments_in_order ON deployments (project, serial);
CREATE INDEX deployments_by_run ON deployments (run);

-- Chats.

CREATE TABLE chats (
    project TEXT NOT NULL,
    id TEXT PRIMARY KEY,
    request_digest TEXT NOT NULL,
    title TEXT NOT NULL,
    owner TEXT NOT NULL,
    shared BOOLEAN NOT NULL,
    archived BOOLEAN NOT NULL,
    runtime TEXT NOT NULL,
    model TEXT NOT NULL,
    task TEXT REFERENCES tasks (id),
    recipe {JSON} NOT NULL,
    update_time BIGINT NOT NULL,
    UNIQUE (project, request_digest)
);
CREATE INDEX chats_by_time ON chats (project, update_time, id);

-- A fork has copies of these, which name the same runs. `carryover` is what the next turn starts from.
CREATE TABLE chat_turns (
    project TEXT NOT NULL,
    chat TEXT NOT NULL REFERENCES chats (id),
    number BIGINT NOT NULL,
    request_digest TEXT NOT NULL,
    speaker TEXT NOT NULL,
    message TEXT NOT NULL,
    terms {JSON} NOT NULL,
    state TEXT NOT NULL,
    is_to_stop BOOLEAN NOT NULL,
    run TEXT REFERENCES runs (id),
    reply TEXT NOT NULL,
    problem TEXT NOT NULL,
    files {JSON},
    carryover {JSON} NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (chat, number)
);
CREATE INDEX chat_turns_open ON chat_turns (chat, number) WHERE state IN ('queued', 'running');
CREATE INDEX chat_turns_by_run ON chat_turns (run);

-- What a person has sent to an attempt. It goes when that ends.
CREATE TABLE attempt_inputs (
    project TEXT NOT NULL,
    attempt TEXT NOT NULL REFERENCES attempts (id),
    number BIGINT NOT NULL,
    input {JSON} NOT NULL,
    PRIMARY KEY (attempt, number)
);

-- Lessons, scores and playbooks.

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
