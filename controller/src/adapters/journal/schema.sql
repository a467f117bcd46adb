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
    last_run        INTEGER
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
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    team       TEXT NOT NULL,
    generation INTEGER NOT NULL,
    marker     TEXT NOT NULL,
    run_type   TEXT NOT NULL,
    command    TEXT NOT NULL,
    agent      TEXT,
    queued_at  INTEGER NOT NULL,
    started_at INTEGER,
    ended_at   INTEGER,
    exit_code  INTEGER,
    ending     TEXT                   -- exited, stopped or lost
);
CREATE INDEX runs_by_team ON runs (team);

-- Fingerprints of the signals that a team had when it retired.
CREATE TABLE retired_signals (
    team        TEXT NOT NULL,
    generation  INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (team, fingerprint)
) WITHOUT ROWID;
