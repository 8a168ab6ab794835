-- The catalogue, in format version 1. One commit here makes a write durable and visible.

-- One row. A publisher has a certificate for its signing key, and a mirror has none.
CREATE TABLE directory (
    public_key  TEXT NOT NULL,
    certificate BLOB
) STRICT;

-- One row for each checkpoint log, with its newest head. A restored one came from a backup, and
-- may be older than what its publisher signed. `witnessed` is the least size that a witness holds.
CREATE TABLE streams (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL COLLATE NOCASE,
    partition INTEGER NOT NULL DEFAULT 0,
    head      BLOB NOT NULL,
    restored  INTEGER NOT NULL DEFAULT 0,
    witnessed INTEGER,
    UNIQUE (name, partition)
) STRICT;

CREATE TABLE log (
    stream INTEGER NOT NULL,
    place  INTEGER NOT NULL,
    hash   BLOB NOT NULL,
    PRIMARY KEY (stream, place)
) STRICT, WITHOUT ROWID;

-- The spine. A stamp is the size of the log with which a row first appeared.
CREATE TABLE nodes (
    stream INTEGER NOT NULL,
    level  INTEGER NOT NULL,
    place  INTEGER NOT NULL,
    stamp  INTEGER NOT NULL,
    node   BLOB NOT NULL,
    PRIMARY KEY (stream, level, place)
) STRICT, WITHOUT ROWID;

-- Where each block (whose cover is empty) and each cover is: at an offset in a segment or,
-- with no segment, in the row of `loose` whose id is `start`.
CREATE TABLE blobs (
    stream  INTEGER NOT NULL,
    cover   BLOB NOT NULL,
    level   INTEGER NOT NULL,
    place   INTEGER NOT NULL,
    stamp   INTEGER NOT NULL,
    segment INTEGER,
    start   INTEGER NOT NULL,
    size    INTEGER NOT NULL,
    PRIMARY KEY (stream, level, place, cover)
) STRICT, WITHOUT ROWID;

-- The blobs that the next rows will replace, which would be dead weight in a segment.
CREATE TABLE loose (
    id    INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

CREATE INDEX blobs_by_segment ON blobs (segment);

-- A segment holds one stream's blocks, or its covers. `size` counts the committed bytes, and `dead`
-- those of blobs that are gone. Its file is deleted when it has no row here.
CREATE TABLE segments (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    stream    INTEGER NOT NULL,
    is_covers INTEGER NOT NULL,
    is_open   INTEGER NOT NULL DEFAULT 1,
    size      INTEGER NOT NULL DEFAULT 0,
    dead      INTEGER NOT NULL DEFAULT 0,
    blobs     INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX open_segments ON segments (stream, is_covers) WHERE is_open;
CREATE INDEX spent_segments ON segments (id) WHERE dead > 0 AND (blobs = 0 OR 2 * dead > size);

CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    UPDATE segments SET blobs = blobs + 1 WHERE id = new.segment;
END;

CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN
    UPDATE segments SET blobs = blobs - 1, dead = dead + old.size WHERE id = old.segment;
    DELETE FROM loose WHERE old.segment IS NULL AND id = old.start;
END;

-- The rest is a publisher's alone.

-- The rows numbered below `next_row` had arrived by this second since 1970.
CREATE TABLE arrivals (
    stream   INTEGER NOT NULL,
    second   INTEGER NOT NULL,
    next_row INTEGER NOT NULL,
    PRIMARY KEY (stream, second)
) STRICT, WITHOUT ROWID;

-- Only the SHA-256 of a token is kept.
CREATE TABLE users (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    name         TEXT NOT NULL UNIQUE COLLATE NOCASE,
    token_hash   BLOB NOT NULL UNIQUE,
    is_superuser INTEGER NOT NULL
) STRICT;

CREATE TABLE grants (
    stream    INTEGER NOT NULL,
    user      INTEGER NOT NULL,
    privilege TEXT NOT NULL,
    PRIMARY KEY (stream, user, privilege)
) STRICT, WITHOUT ROWID;

-- The rows that each idempotency key brought, with the SHA-256 of its body.
CREATE TABLE receipts (
    id        INTEGER PRIMARY KEY,
    stream    INTEGER NOT NULL,
    user      INTEGER NOT NULL,
    key       TEXT NOT NULL,
    digest    BLOB NOT NULL,
    first_row INTEGER NOT NULL,
    next_row  INTEGER NOT NULL,
    second    INTEGER NOT NULL,
    UNIQUE (stream, user, key)
) STRICT;

-- How far each producer has got in a source of its own. User 0 is the directory's owner.
CREATE TABLE bookmarks (
    stream   INTEGER NOT NULL,
    user     INTEGER NOT NULL,
    name     TEXT NOT NULL,
    position TEXT NOT NULL,
    PRIMARY KEY (stream, user, name)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER stream_removed AFTER DELETE ON streams BEGIN
    DELETE FROM log WHERE stream = old.id;
    DELETE FROM nodes WHERE stream = old.id;
    DELETE FROM blobs WHERE stream = old.id;
    DELETE FROM arrivals WHERE stream = old.id;
    DELETE FROM grants WHERE stream = old.id;
    DELETE FROM receipts WHERE stream = old.id;
    DELETE FROM bookmarks WHERE stream = old.id;
END;

CREATE TRIGGER user_removed AFTER DELETE ON users BEGIN
    DELETE FROM grants WHERE user = old.id;
    DELETE FROM receipts WHERE user = old.id;
    DELETE FROM bookmarks WHERE user = old.id;
END;
