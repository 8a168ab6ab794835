-- From format 1 to format 2.

-- Small values that belong to no stream, each under the master key.
CREATE TABLE records (
    name   TEXT PRIMARY KEY,
    record BLOB NOT NULL
) STRICT;

-- What a view of statistics has released of each window, and what has changed there since.
CREATE TABLE windows (
    stream    INTEGER NOT NULL,
    number    BLOB NOT NULL,
    is_behind INTEGER NOT NULL,
    record    BLOB NOT NULL,
    PRIMARY KEY (stream, number)
) STRICT, WITHOUT ROWID;

CREATE INDEX windows_behind ON windows (stream, number) WHERE is_behind;

CREATE TRIGGER windows_removed AFTER DELETE ON streams BEGIN
    DELETE FROM windows WHERE stream = old.id;
END;

-- The sum of the hashes of each stream's rows in each table, unless that is 0. Rows that belong to
-- no stream count as those of stream 0.
CREATE TABLE digests (
    stream INTEGER NOT NULL,
    name   TEXT NOT NULL,
    sum    INTEGER NOT NULL,
    PRIMARY KEY (stream, name)
) STRICT, WITHOUT ROWID;

CREATE INDEX restored_streams ON streams (name) WHERE restored;

-- How to take back what a long write has committed ahead of its end, from the last piece to the
-- first. The write deletes piece 0 when it commits, and the others are then of no use.
CREATE TABLE undo (
    write INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    rows  BLOB NOT NULL,
    UNIQUE (write, piece)
) STRICT;

-- The rows that each write took from a file: their places there, and their numbers. The writes of
-- one command share `command`. This table and the next two keep all of a stream's under its first
-- partition.
CREATE TABLE loads (
    stream  INTEGER NOT NULL,
    number  INTEGER NOT NULL,
    user    TEXT NOT NULL COLLATE NOCASE,
    command INTEGER NOT NULL,
    record  BLOB,
    PRIMARY KEY (stream, number)
) STRICT, WITHOUT ROWID;

-- Format 1 had a bookmark for each file. A load with no record stands for all their rows.
INSERT INTO loads SELECT stream, 1, min(user), 0, NULL FROM bookmarks
WHERE name GLOB 'seen-[0-9a-f][0-9a-f][0-9a-f]' GROUP BY stream;
DELETE FROM bookmarks WHERE name GLOB 'seen-[0-9a-f][0-9a-f][0-9a-f]';

-- The flags by which each user's files are read. The newest have the greatest number.
CREATE TABLE readings (
    stream INTEGER NOT NULL,
    user   TEXT NOT NULL COLLATE NOCASE,
    number INTEGER NOT NULL,
    flags  TEXT NOT NULL,
    PRIMARY KEY (stream, user)
) STRICT, WITHOUT ROWID;

-- The columns that are text only because they have had no value yet.
CREATE TABLE untyped (
    stream INTEGER NOT NULL,
    name   TEXT NOT NULL,
    PRIMARY KEY (stream, name)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER loads_removed AFTER DELETE ON streams BEGIN
    DELETE FROM loads WHERE stream = old.id;
    DELETE FROM readings WHERE stream = old.id;
    DELETE FROM untyped WHERE stream = old.id;
END;

-- Names that say what these hold.
ALTER TABLE subjects RENAME COLUMN standing TO record;
ALTER TABLE recipes RENAME COLUMN recipe TO block;
ALTER TABLE recipes RENAME TO view_blocks;
DROP INDEX recipes_by_source;
CREATE INDEX view_blocks_by_source ON view_blocks (stream, least, greatest, place);
