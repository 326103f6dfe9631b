-- Times are Unix nanoseconds. Tokens and costs are whole numbers kept as REAL, so that no sum overflows.
-- A cost is in units of 1e-12.

CREATE TABLE identity (id TEXT);
INSERT INTO identity VALUES (hex(randomblob(8)));

CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slot TEXT, number INTEGER,
    state TEXT,  -- sealed, or else whether its writer is alive or dead
    size INTEGER, position INTEGER,
    unread INTEGER,  -- 1 if no window has needed it yet, 2 if only its messages have been
    earliest INTEGER, latest INTEGER, last_write INTEGER, sampled INTEGER
);
-- A segment's sources, hosts and names, as the journal has them.
CREATE TABLE descriptions (segment INTEGER PRIMARY KEY, records BLOB);
-- A row for each record that a stretch of unreadable bytes seems to have held. It ends at `position`, and was
-- written no later than `written`.
CREATE TABLE damage (segment INTEGER, position INTEGER, written INTEGER);
-- `other` has a copy of a span that is stored from `holder`, and is read again when that goes.
CREATE TABLE copies (holder INTEGER, other INTEGER, PRIMARY KEY (holder, other)) WITHOUT ROWID;
-- The stretches of time in which spans have changed, for readers that keep sums in memory.
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, tick INTEGER);

CREATE TABLE traces (id INTEGER PRIMARY KEY, trace_id TEXT UNIQUE);
CREATE TABLE run_keys (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, stale INTEGER);
CREATE INDEX stale_runs ON run_keys (id) WHERE stale;

-- rows.py says what each column means. A change to this file makes every store anew.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY, trace INTEGER, segment INTEGER, position INTEGER, size INTEGER, open INTEGER,
    run INTEGER, span_id TEXT, parent_id TEXT, start INTEGER, finish INTEGER,
    lane TEXT, figure TEXT, request TEXT, delegation TEXT,
    input REAL, output REAL, cache_read REAL, cache_write REAL, reasoning REAL, no_usage INTEGER,
    currency TEXT, cost REAL, estimated INTEGER, gaps INTEGER, lacks_charges INTEGER,
    root INTEGER, counted INTEGER, turns INTEGER, deterministic INTEGER, errors INTEGER, sampled INTEGER,
    kind TEXT, name TEXT, subject TEXT, agent TEXT, model TEXT, provider TEXT, status TEXT, error TEXT,
    duration INTEGER, own_id TEXT, orphan_of TEXT, label TEXT, details TEXT
);
CREATE UNIQUE INDEX spans_by_id ON spans (trace, span_id);
CREATE INDEX spans_by_parent ON spans (trace, parent_id);
CREATE INDEX spans_by_segment ON spans (segment, open);
CREATE INDEX spans_by_finish ON spans (finish, start);
CREATE INDEX spans_by_run ON spans (run, root, start);
CREATE INDEX spans_by_own_id ON spans (own_id) WHERE own_id IS NOT NULL;
CREATE INDEX orphans ON spans (trace, orphan_of) WHERE orphan_of IS NOT NULL;

-- `target` is the id that it was given for, and `run` the root run that has that id in it.
CREATE TABLE feedback (
    span INTEGER, target TEXT, kind TEXT, given INTEGER, name TEXT, rating REAL, score REAL, status TEXT,
    run INTEGER
);
CREATE INDEX feedback_by_span ON feedback (span);
CREATE INDEX feedback_by_target ON feedback (target);
CREATE INDEX feedback_by_run ON feedback (run);
CREATE INDEX feedback_by_rating ON feedback (rating, run);

-- The rest is summed from spans, by sums.py, when a question needs it.

-- A run's model calls, tool calls and agent spans by quarter of an hour. The rows of kind 'model' hold all of
-- its tokens and cost. '' is none, and `durations` lists microseconds.
CREATE TABLE uses (
    kind TEXT, name TEXT, agent TEXT, currency TEXT, run INTEGER, quarter INTEGER,
    start INTEGER, count INTEGER, failed INTEGER, durations TEXT,
    input REAL, output REAL, cache_read REAL, cache_write REAL, reasoning REAL, no_usage INTEGER,
    cost REAL, estimated INTEGER, gaps INTEGER, lacks_charges INTEGER,
    PRIMARY KEY (kind, name, agent, currency, run, quarter)
) WITHOUT ROWID;
CREATE INDEX uses_by_run ON uses (run);

-- `split` is 1 if its calls fall in other quarters than its start, and 2 if it has several currencies.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, start INTEGER, status TEXT, split INTEGER, currency TEXT,
    input REAL, output REAL, cache_read REAL, cache_write REAL, reasoning REAL, no_usage INTEGER,
    cost REAL, estimated INTEGER, gaps INTEGER, lacks_charges INTEGER,
    tokens REAL, latest_start INTEGER, duration INTEGER, turns INTEGER, rating REAL,
    service TEXT, service_version TEXT, host TEXT, session TEXT, user TEXT, tenant TEXT,
    deterministic INTEGER, attempts INTEGER, blocked INTEGER, errors INTEGER, sampled INTEGER,
    run_id TEXT, trace_id TEXT, name TEXT, label TEXT, exhaustion TEXT, words TEXT,
    revision INTEGER  -- a new one each time that the run changes
);
CREATE INDEX runs_by_start ON runs (start);
CREATE INDEX runs_by_latest_start ON runs (latest_start);
CREATE INDEX runs_by_duration ON runs (duration, latest_start);
CREATE INDEX runs_by_cost ON runs (cost, latest_start);
CREATE INDEX runs_by_tokens ON runs (tokens, latest_start);
CREATE INDEX runs_by_turns ON runs (turns + deterministic, latest_start);
CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;
CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL;
CREATE INDEX runs_by_tenant ON runs (tenant) WHERE tenant IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status) WHERE status != 'succeeded';
CREATE INDEX split_runs ON runs (split) WHERE split > 0;

-- Runs by the hour of their start. Those in several currencies are only counted.
-- Each `block` of run ids has rows of its own, so that a change sums only its block again.
CREATE TABLE hours (
    block INTEGER,
    start INTEGER, status TEXT, service TEXT, service_version TEXT, host TEXT, split INTEGER, currency TEXT,
    count INTEGER,
    input REAL, output REAL, cache_read REAL, cache_write REAL, reasoning REAL, no_usage INTEGER,
    cost REAL, estimated INTEGER, gaps INTEGER, lacks_charges INTEGER
);
CREATE INDEX hours_by_start ON hours (start);
CREATE INDEX hours_by_block ON hours (block);
