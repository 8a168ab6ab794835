-- The catalogue, in format version 1. One commit here makes a write durable and visible.

-- One row. A publisher has a certificate for its signing key, and a mirror has none.
CREATE TABLE directory (
    public_key  TEXT NOT NULL,
    certificate BLOB
) STRICT;

-- One row for each checkpoint log, with its newest head.
CREATE TABLE streams (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL COLLATE NOCASE,
    partition INTEGER NOT NULL DEFAULT 0,
    head      BLOB NOT NULL,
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
    PRIMARY KEY (stream, cover, level, place)
) STRICT, WITHOUT ROWID;

-- The blobs that the next rows will replace, which would be dead weight in a segment.
CREATE TABLE loose (
    id    INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

-- A segment's file is deleted when it has no blobs left, or no row here.
CREATE TABLE segments (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    blobs INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    UPDATE segments SET blobs = blobs + 1 WHERE id = new.segment;
END;

CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN
    UPDATE segments SET blobs = blobs - 1 WHERE id = old.segment;
    DELETE FROM loose WHERE old.segment IS NULL AND id = old.start;
END;
