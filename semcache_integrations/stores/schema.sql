-- One row. A ticket below stamp_floor may have missed a stamp that has since been dropped.
CREATE TABLE state (
    epoch TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    stamp_floor INTEGER NOT NULL,
    size INTEGER NOT NULL,
    paused TEXT NOT NULL
);
INSERT INTO state VALUES (hex(randomblob(16)), 0, 0, 0, '[]');

-- An entry's id is the sequence at which it was written, so ids are never reused.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    space TEXT,
    keep_until REAL NOT NULL,
    grp INTEGER NOT NULL,
    body TEXT NOT NULL,
    vector BLOB
);
CREATE INDEX entries_by_space ON entries (space);
CREATE INDEX entries_by_end ON entries (keep_until);

-- Apart from entries, so that marking one as used does not rewrite its answer.
CREATE TABLE recency (
    position INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL UNIQUE REFERENCES entries ON DELETE CASCADE
);

CREATE TABLE tags (
    tag TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (tag, entry)
) WITHOUT ROWID;
CREATE INDEX tags_by_entry ON tags (entry);

CREATE TABLE aliases (
    key TEXT PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    similarity REAL NOT NULL,
    proof TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX aliases_by_entry ON aliases (entry);

CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    entry INTEGER REFERENCES entries ON DELETE CASCADE,
    expires_at REAL,
    body TEXT NOT NULL
);
CREATE INDEX notes_by_kind ON notes (kind);
CREATE INDEX notes_by_entry ON notes (entry);
CREATE INDEX notes_by_end ON notes (expires_at);

CREATE TABLE log (sequence INTEGER PRIMARY KEY, entry INTEGER NOT NULL, space TEXT);
CREATE TABLE stamps (tag TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX stamps_by_sequence ON stamps (sequence);
CREATE TABLE leases (key TEXT PRIMARY KEY, owner TEXT NOT NULL, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE rejections (pair TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE counters (name TEXT PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID;

CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    UPDATE state SET sequence = new.id, size = size + 1;
    INSERT INTO log VALUES (new.id, new.id, new.space);
    INSERT INTO recency (entry) VALUES (new.id);
END;

CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    UPDATE state SET sequence = sequence + 1, size = size - 1;
    INSERT INTO log SELECT sequence, old.id, old.space FROM state;
END;
