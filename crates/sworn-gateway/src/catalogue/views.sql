-- The tables of PostgreSQL's catalogue that have rows here. tables.rs fills those whose names start
-- with an underscore. 11 and 2200 are the schemas pg_catalog and public, and 10 owns everything.

CREATE VIEW pg_database AS
SELECT 1 AS oid, current_database() AS datname, 10 AS datdba, 6 AS encoding, 'C' AS datcollate,
    'C' AS datctype, 'c' AS datlocprovider, true AS datallowconn, -1 AS datconnlimit;

CREATE VIEW pg_namespace AS
SELECT 11 AS oid, 'pg_catalog' AS nspname, 10 AS nspowner UNION ALL SELECT 2200, 'public', 10;

CREATE VIEW pg_roles AS
SELECT 10 AS oid, pg_get_userbyid(10) AS rolname, true AS rolinherit, -1 AS rolconnlimit;

CREATE VIEW pg_class AS
SELECT oid, name AS relname, 2200 AS relnamespace, 10 AS relowner, width AS relnatts,
    CASE WHEN is_view THEN 'v' ELSE 'r' END AS relkind, size::float8 AS reltuples,
    'p' AS relpersistence, 'd' AS relreplident, true AS relispopulated
FROM _streams;

CREATE VIEW pg_attribute AS
SELECT stream_oid AS attrelid, c.name AS attname, place AS attnum, type_oid AS atttypid,
    coalesce(digits * 65536 + scale + 4, -1) AS atttypmod, size AS attlen, '' AS attidentity,
    '' AS attgenerated, 'p' AS attstorage, '' AS attcompression, -1 AS attstattarget,
    true AS attislocal
FROM _columns c JOIN _types t ON t.oid = type_oid;

CREATE VIEW pg_type AS
SELECT *, 11 AS typnamespace, 10 AS typowner, 'b' AS typtype, ',' AS typdelim, -1 AS typtypmod,
    true AS typisdefined
FROM (
    SELECT oid, name AS typname, size AS typlen, category AS typcategory, 0 AS typelem,
        array_oid AS typarray, name || 'in' AS typinput
    FROM _types
    UNION ALL SELECT array_oid, '_' || name, -1, 'A', oid, 0, 'array_in' FROM _types
) t;

CREATE VIEW pg_settings AS
SELECT name, setting FROM _settings;

CREATE VIEW pg_get_keywords AS
SELECT word, 'R' AS catcode, 'reserved' AS catdesc FROM regexp_split_to_table(btrim('
    all analyse analyze and any array as asc asymmetric authorization binary both case cast
    check collate collation column concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user default
    deferrable desc distinct do else end except false fetch for foreign freeze from full grant
    group having ilike in initially inner intersect into is isnull join lateral leading left
    like limit localtime localtimestamp natural not notnull null offset on only or order outer
    overlaps placing primary references returning right select session_user similar some
    symmetric table tablesample then to trailing true union unique user using variadic verbose
    when where window with
    ', E' \n'), '\s+') word;

CREATE VIEW pg_tables AS
SELECT 'public' AS schemaname, name AS tablename, pg_get_userbyid(10) AS tableowner,
    NULL AS tablespace, false AS hasindexes, false AS hasrules, false AS hastriggers,
    false AS rowsecurity
FROM _streams WHERE NOT is_view;

CREATE VIEW pg_stat_user_tables AS
SELECT oid AS relid, 'public' AS schemaname, name AS relname, size AS n_live_tup
FROM _streams WHERE NOT is_view;

CREATE VIEW pg_views AS
SELECT 'public' AS schemaname, name AS viewname, pg_get_userbyid(10) AS viewowner, NULL AS definition
FROM _streams WHERE is_view;

CREATE VIEW information_schema.schemata AS
SELECT current_database() AS catalog_name, nspname AS schema_name,
    pg_get_userbyid(10) AS schema_owner
FROM pg_namespace;

CREATE VIEW information_schema.tables AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, name AS table_name,
    CASE WHEN is_view THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type, 'NO' AS is_insertable_into
FROM _streams;

CREATE VIEW information_schema.views AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, name AS table_name,
    NULL AS view_definition
FROM _streams WHERE is_view;

CREATE VIEW information_schema.columns AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, stream AS table_name,
    c.name AS column_name, place AS ordinal_position, NULL AS column_default, 'YES' AS is_nullable,
    format_type(type_oid, -1) AS data_type, NULL::bigint AS character_maximum_length,
    digits AS numeric_precision, scale AS numeric_scale,
    CASE WHEN category = 'D' THEN 6 END AS datetime_precision, 'pg_catalog' AS udt_schema,
    t.name AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM _columns c JOIN _types t ON t.oid = type_oid;
