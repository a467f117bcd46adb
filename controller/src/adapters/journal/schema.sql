-- Journal format 1. Times are milliseconds since the Unix epoch.

-- What the controller has accepted of the current team of each name.
CREATE TABLE teams (
    name            TEXT PRIMARY KEY,
    generation      INTEGER NOT NULL,
    team_id         TEXT,
    own_states      TEXT,             -- JSON: the workspace's states when they were pinned
    states          TEXT,             -- JSON: the states in force; NULL for the default lifecycle
    manifest_digest TEXT NOT NULL,
    hooks           TEXT NOT NULL,    -- JSON: workspace path to digest
    state           TEXT,
    origin          TEXT,
    approved        TEXT NOT NULL,    -- JSON list
    entered_at      INTEGER NOT NULL,
    refused         TEXT,             -- the illegal state last journalled
    last_run        INTEGER,
    requested       TEXT,             -- the state that it has asked to enter, and needs approval for
    recovery        TEXT              -- JSON: the supervisor's attempts, waits and plans
) WITHOUT ROWID;

-- Onboardings that have begun and are not in the registry yet.
CREATE TABLE provisioning (
    name TEXT PRIMARY KEY,
    plan TEXT NOT NULL                -- JSON
) WITHOUT ROWID;

CREATE TABLE events (
    id         INTEGER PRIMARY KEY,
    team       TEXT NOT NULL,
    generation INTEGER NOT NULL,
    at         INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    actor      TEXT NOT NULL,
    from_state TEXT,
    to_state   TEXT,
    detail     TEXT NOT NULL
);
CREATE INDEX events_by_team ON events (team);

CREATE TABLE runs (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    team         TEXT NOT NULL,
    generation   INTEGER NOT NULL,
    launch_event INTEGER,
    end_event    INTEGER,
    marker       TEXT NOT NULL,
    run_type     TEXT NOT NULL,
    runner       TEXT NOT NULL,
    flags        TEXT NOT NULL,       -- JSON: what the launch chose in place of the config
    agent        TEXT,
    tier         TEXT NOT NULL,
    model        TEXT,
    session      TEXT,
    queued_at    INTEGER NOT NULL,
    started_at   INTEGER,
    ended_at     INTEGER,
    exit_code    INTEGER,
    ending       TEXT,                -- exited, stopped or lost
    outcome      TEXT,
    detail       TEXT,
    resets_at    INTEGER,
    violations   TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX runs_by_team ON runs (team);
CREATE INDEX running ON runs (team) WHERE started_at IS NOT NULL AND ending IS NULL;
CREATE INDEX limits ON runs (runner) WHERE outcome = 'usage-limit';

-- Fingerprints of the signals that a team had when it retired.
CREATE TABLE retired_signals (
    team        TEXT NOT NULL,
    generation  INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (team, fingerprint)
) WITHOUT ROWID;

-- Each run's total for each model.
CREATE TABLE usage (
    run         INTEGER NOT NULL,
    model       TEXT NOT NULL,
    at          INTEGER NOT NULL,     -- when it last grew
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost_usd    REAL,                 -- as the agent reported it
    PRIMARY KEY (run, model)
) WITHOUT ROWID;

-- The budget warnings that have been given.
CREATE TABLE budget_alerts (key TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE lockouts (
    team  TEXT NOT NULL,              -- empty for every team
    agent TEXT NOT NULL,
    path  TEXT NOT NULL,
    task  INTEGER NOT NULL,           -- the one whose review made it, or 0
    PRIMARY KEY (team, agent, path, task)
) WITHOUT ROWID;
CREATE INDEX lockouts_by_task ON lockouts (task);

-- How often each conversation has asked the operator.
CREATE TABLE questions (
    team    TEXT NOT NULL,
    session TEXT NOT NULL,
    count   INTEGER NOT NULL,
    PRIMARY KEY (team, session)
) WITHOUT ROWID;

-- The runs in which a skill has worked.
CREATE TABLE confirmations (
    skill TEXT NOT NULL,              -- its id in lower case, after `TEAM:` for one that only that team has
    team  TEXT NOT NULL,              -- empty for the operator
    run   INTEGER NOT NULL,           -- 0 outside a run
    PRIMARY KEY (skill, team, run)
) WITHOUT ROWID;

-- How far the supervisor has read, and the last turn that it gave out on each runner.
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

-- Notifications that have not been delivered yet.
CREATE TABLE notices (
    target   TEXT NOT NULL,           -- a digest of its settings
    event    INTEGER NOT NULL,
    body     TEXT NOT NULL,           -- JSON
    attempts INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    PRIMARY KEY (target, event)
) WITHOUT ROWID;

CREATE TABLE telemetry (
    id         INTEGER PRIMARY KEY,
    team       TEXT NOT NULL,
    run        INTEGER,
    at         INTEGER NOT NULL,
    ended_at   INTEGER,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,         -- JSON
    attributes TEXT NOT NULL          -- JSON
);
CREATE INDEX telemetry_by_team ON telemetry (team);

-- In these four tables, `record` is the whole thing as JSON, and the other columns are copies to search by.
CREATE TABLE tasks (id INTEGER PRIMARY KEY, status TEXT NOT NULL, assignee TEXT, record TEXT NOT NULL);
CREATE INDEX tasks_by_status ON tasks (status);
CREATE INDEX tasks_by_assignee ON tasks (assignee);

CREATE TABLE turns (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    task       INTEGER NOT NULL,
    target     TEXT NOT NULL,
    priority   INTEGER NOT NULL DEFAULT 0,
    ready      INTEGER NOT NULL DEFAULT 0, -- its task is out of the backlog, and it waits for no other task or run
    not_before INTEGER NOT NULL DEFAULT 0, -- a pause before a retry, or a launcher's lease
    run        INTEGER UNIQUE,
    record     TEXT NOT NULL
);
CREATE INDEX turns_by_task ON turns (task);
CREATE UNIQUE INDEX queued_once ON turns (task, target) WHERE run IS NULL;
CREATE INDEX queue ON turns (target, priority DESC, id) WHERE run IS NULL AND ready;
CREATE INDEX deferred ON turns (not_before) WHERE run IS NULL AND ready AND not_before > 0;

CREATE TABLE squads (name TEXT NOT NULL, archived_at INTEGER, record TEXT NOT NULL);
CREATE UNIQUE INDEX live_squads ON squads (name) WHERE archived_at IS NULL;

CREATE TABLE people (name TEXT PRIMARY KEY, token_digest TEXT NOT NULL UNIQUE, record TEXT NOT NULL);

CREATE TABLE dependencies (task INTEGER NOT NULL, needs INTEGER NOT NULL, PRIMARY KEY (task, needs)) WITHOUT ROWID;
CREATE INDEX dependents ON dependencies (needs);

CREATE TABLE timeline (
    id     INTEGER PRIMARY KEY,
    task   INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    author TEXT,
    run    INTEGER,
    text   TEXT NOT NULL
);
CREATE INDEX timeline_by_task ON timeline (task);
