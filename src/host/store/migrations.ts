/** The database's `user_version` is the number of these that have been applied. A released one is never changed. */
export const MIGRATIONS: readonly string[] = [
  `
  -- No foreign key: a deleted conversation leaves one last event, by which other processes learn of it.
  CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id TEXT NOT NULL,
    type TEXT NOT NULL,
    at INTEGER NOT NULL,
    data TEXT NOT NULL
  );
  CREATE INDEX events_by_conversation ON events (conversation_id, seq);

  CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    type TEXT NOT NULL,
    model TEXT NOT NULL,
    status TEXT NOT NULL,
    extra TEXT NOT NULL,
    state TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
  );
  CREATE INDEX conversations_by_time ON conversations (updated_at);

  CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    msg_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    parent_id TEXT,
    active INTEGER NOT NULL,
    position TEXT NOT NULL,
    status TEXT NOT NULL,
    run_id TEXT,
    route TEXT,
    model TEXT,
    type TEXT NOT NULL,
    content TEXT NOT NULL
  );
  CREATE INDEX messages_in_order ON messages (conversation_id, seq);
  CREATE INDEX messages_by_parent ON messages (conversation_id, parent_id);
  CREATE INDEX messages_from_person ON messages (conversation_id, msg_id) WHERE position = 'right';
  CREATE INDEX messages_unfinished ON messages (conversation_id, seq) WHERE status = 'work';
  CREATE INDEX messages_by_seq ON messages (seq);

  -- A row's id is its message's seq. search.ts says why there are two.
  CREATE VIRTUAL TABLE search_long USING fts5 (text, tokenize = trigram, content = '', contentless_delete = 1);
  CREATE VIRTUAL TABLE search_short USING fts5 (
    text, tokenize = trigram, content = '', contentless_delete = 1, detail = none
  );
  CREATE TRIGGER messages_leave_search AFTER DELETE ON messages BEGIN
    DELETE FROM search_long WHERE rowid = old.seq;
    DELETE FROM search_short WHERE rowid = old.seq;
    DELETE FROM long_texts WHERE seq = old.seq;
  END;

  -- Long messages are indexed in pieces instead. next_piece is null once all are done.
  CREATE TABLE long_texts (id INTEGER PRIMARY KEY AUTOINCREMENT, seq INTEGER NOT NULL UNIQUE, next_piece INTEGER);
  CREATE INDEX long_texts_waiting ON long_texts (id) WHERE next_piece IS NOT NULL;
  CREATE VIRTUAL TABLE pieces_long USING fts5 (text, tokenize = trigram, content = '', contentless_delete = 1);
  CREATE VIRTUAL TABLE pieces_short USING fts5 (
    text, tokenize = trigram, content = '', contentless_delete = 1, detail = none
  );
  CREATE TRIGGER long_texts_leave_search AFTER DELETE ON long_texts BEGIN
    DELETE FROM pieces_long WHERE rowid BETWEEN old.seq * 65536 AND old.seq * 65536 + 65535;
    DELETE FROM pieces_short WHERE rowid BETWEEN old.seq * 65536 AND old.seq * 65536 + 65535;
  END;

  CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    asked_in TEXT NOT NULL,
    data TEXT NOT NULL
  );
  CREATE INDEX runs_in_order ON runs (conversation_id, seq);

  -- Only those that still wait.
  CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    data TEXT NOT NULL
  );

  CREATE TABLE effects (
    operation_id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    message_id TEXT NOT NULL,
    call_index INTEGER NOT NULL,
    tool_call_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    target TEXT NOT NULL,
    state TEXT NOT NULL,
    evidence TEXT,
    created_at INTEGER NOT NULL,
    settled_at INTEGER,
    UNIQUE (message_id, call_index)
  );
  CREATE INDEX effects_by_conversation ON effects (conversation_id);

  -- message_id ties a person's entry to their message, and an assistant's entry to its tool group.
  CREATE TABLE agent_entries (
    seq INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id TEXT NOT NULL,
    message_id TEXT UNIQUE,
    data TEXT NOT NULL,
    UNIQUE (conversation_id, id)
  );

  CREATE TABLE agent_leaves (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    entry_id TEXT
  );

  -- No foreign key: deleting a conversation does not give back what it cost.
  CREATE TABLE requests (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    day TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    run_id TEXT,
    route TEXT NOT NULL,
    model TEXT NOT NULL,
    account TEXT,
    purpose TEXT NOT NULL,
    cause TEXT NOT NULL,
    outcome TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost REAL,
    estimated INTEGER NOT NULL,
    waited_ms REAL NOT NULL,
    duration_ms REAL NOT NULL
  );
  CREATE INDEX requests_by_day ON requests (day);

  CREATE TABLE owners (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    process_id TEXT NOT NULL
  );
  `,
  `
  CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id TEXT REFERENCES conversations ON DELETE CASCADE,
    folder TEXT,
    key TEXT NOT NULL,
    scope TEXT NOT NULL,
    phrases TEXT,
    created_at INTEGER NOT NULL,
    CHECK ((conversation_id IS NULL) != (folder IS NULL)),
    UNIQUE (conversation_id, key),
    UNIQUE (folder, key)
  );

  CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    message_id TEXT NOT NULL,
    call_index INTEGER NOT NULL,
    process_id TEXT NOT NULL,
    is_open INTEGER NOT NULL DEFAULT 1,
    data TEXT NOT NULL
  );
  CREATE INDEX jobs_by_conversation ON jobs (conversation_id);
  CREATE INDEX running_jobs ON jobs (conversation_id) WHERE data ->> 'status' = 'running';
  CREATE INDEX waking_jobs ON jobs (conversation_id) WHERE is_open AND data ->> 'wakes' AND data ->> 'status' != 'stopped';

  CREATE TABLE problems (
    subject TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    summary TEXT NOT NULL,
    phrases TEXT,
    at INTEGER NOT NULL
  );

  -- aligned_at is when next_at was worked out. seen holds the stamps of the files that it watches.
  CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    data TEXT NOT NULL,
    paused INTEGER NOT NULL,
    next_at INTEGER,
    aligned_at INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    secret TEXT,
    seen TEXT
  );
  CREATE INDEX schedules_due ON schedules (next_at);
  CREATE INDEX schedules_aligned ON schedules (aligned_at);

  -- The key is the due time, or the id of a webhook's delivery.
  CREATE TABLE firings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule_id TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    key TEXT NOT NULL,
    cause TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    conversation_id TEXT,
    detail TEXT,
    phrases TEXT,
    data TEXT,
    UNIQUE (schedule_id, key)
  );
  CREATE INDEX firings_in_order ON firings (schedule_id, id);
  CREATE INDEX open_firings ON firings (schedule_id) WHERE state IN ('waiting', 'running');

  CREATE INDEX conversations_to_resume ON conversations (state ->> 'resumesAt') WHERE state ->> 'resumesAt' IS NOT NULL;

  CREATE TABLE channels (name TEXT PRIMARY KEY, data TEXT NOT NULL);

  CREATE TABLE deliveries (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    channel TEXT NOT NULL,
    key TEXT NOT NULL,
    conversation_id TEXT REFERENCES conversations ON DELETE CASCADE,
    item_id TEXT,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    notice TEXT,
    buttons TEXT NOT NULL DEFAULT '[]',
    is_owed INTEGER NOT NULL DEFAULT 0,
    may_repeat INTEGER NOT NULL DEFAULT 0,
    remote_id TEXT,
    at INTEGER NOT NULL,
    is_delayed INTEGER NOT NULL DEFAULT 0,
    settled_at INTEGER,
    UNIQUE (channel, key)
  );
  CREATE INDEX deliveries_by_conversation ON deliveries (conversation_id);
  CREATE INDEX deliveries_waiting ON deliveries (channel, seq) WHERE state = 'waiting';

  CREATE TABLE incoming (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    channel TEXT NOT NULL,
    key TEXT NOT NULL,
    data TEXT,
    UNIQUE (channel, key)
  );
  CREATE INDEX incoming_untaken ON incoming (channel, seq) WHERE data IS NOT NULL;

  CREATE INDEX requests_unpriced ON requests (route, model)
    WHERE cost IS NULL AND input + output + cache_read + cache_write > 0;
  `,
];
