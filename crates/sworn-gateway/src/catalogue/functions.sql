-- The functions that clients call in the catalogue. mod.rs gives those that hold the session's
-- facts, of which the ones with an underscore are JSON objects or errors.

user() = current_user;
current_role() = current_user;
current_catalog() = current_database();
current_schemas(is_implicit) =
    CASE WHEN is_implicit THEN ARRAY['pg_catalog', 'public'] ELSE ARRAY['public'] END;
pg_backend_pid() = _pid()::bigint;
pg_my_temp_schema() = 0;
pg_is_other_temp_schema(oid) = false;
pg_is_in_recovery() = false;
pg_advisory_unlock_all() = ''::text;
pg_client_encoding() = 'UTF8'::text;
pg_encoding_to_char(encoding) = 'UTF8'::text;
pg_get_userbyid(oid) = 'publisher'::text;

current_setting(name) = current_setting(name, false);
current_setting(name, may_lack) = coalesce(
    _settings()::json ->> lower(name), CASE WHEN NOT may_lack THEN _no_such_setting() END);
-- The portal makes the change.
set_config(name, value, is_local) = value::text;

-- A cast of a name gives its number, and a cast of a number its name.
_unqualified(name) =
    lower(replace(regexp_replace(name, '^"?(public|pg_catalog)"?\.', '', 'i'), '"', ''));
_or_fail(name, oid) =
    CASE WHEN name IS NOT NULL THEN coalesce(oid, _no_such_object()::bigint) END;
to_regclass(name) = (_class_oids()::json ->> _unqualified(name))::bigint;
to_regtype(name) = (_type_oids()::json ->> _unqualified(name))::bigint;
"::regclass"(oid integer) = coalesce(quote_ident(_class_names()::json ->> oid::text), oid::text);
"::regclass"(name text) =
    _or_fail(name, coalesce(substring(name FROM '^\d+$')::bigint, to_regclass(name)));
"::regtype"(oid integer) = CASE oid WHEN 0 THEN '-' ELSE format_type(oid, -1) END;
"::regtype"(name text) = _or_fail(name, to_regtype(name));
"::regclass::text"(name text) = name::regclass::regclass;
"::regclass::text"(oid) = oid::regclass;
"::regtype::text"(name text) = name::regtype::regtype;
"::regtype::text"(oid) = oid::regtype;
"::regnamespace"(oid integer) = CASE oid WHEN 11 THEN 'pg_catalog' WHEN 2200 THEN 'public' END;
"::regnamespace"(name text) =
    _or_fail(name, CASE name WHEN 'pg_catalog' THEN 11 WHEN 'public' THEN 2200 END);
"::regproc"(name text) = _unqualified(name);

format_type(oid, modifier) = (_type_names()::json ->> oid::text) || CASE WHEN modifier::bigint >= 4
    THEN format('(%s,%s)', (modifier::bigint - 4) / 65536, (modifier::bigint - 4) % 65536)
    ELSE '' END;
parse_ident(name) = CASE WHEN strpos(name, '"') = 0 THEN string_to_array(lower(name), '.')
    ELSE ('{' || regexp_replace(name, '("[^"]*"|[^."]+)\.', '\1,', 'g') || '}')::text[] END;

-- Whatever is listed can be read, and nothing can be changed.
has_table_privilege(oid integer, wanted) =
    CASE WHEN _class_names()::json ->> oid::text IS NOT NULL THEN _only_reads(wanted) END;
has_table_privilege(name text, wanted) = has_table_privilege(name::regclass, wanted);
has_table_privilege(who, relation, wanted) = has_table_privilege(relation, wanted);
has_any_column_privilege(relation, wanted) = has_table_privilege(relation, wanted);
has_any_column_privilege(who, relation, wanted) = has_table_privilege(relation, wanted);
has_column_privilege(relation, name, wanted) = has_table_privilege(relation, wanted);
has_column_privilege(who, relation, name, wanted) = has_table_privilege(relation, wanted);
has_schema_privilege(name, wanted) = _only_reads(wanted);
has_schema_privilege(who, name, wanted) = _only_reads(wanted);
has_database_privilege(name, wanted) = _only_reads(wanted);
has_database_privilege(who, name, wanted) = _only_reads(wanted);
_only_reads(wanted) = wanted ~* '(^|,)\s*(select|usage|connect)\s*(,|$)';

pg_table_is_visible(oid) = true;
pg_type_is_visible(oid) = true;
pg_function_is_visible(oid) = true;
pg_collation_is_visible(oid) = true;
pg_relation_is_publishable(oid) = false;

-- A signed state holds no comments, no SQL of views and no sizes on disk.
obj_description(*) = NULL::text;
col_description(*) = NULL::text;
shobj_description(*) = NULL::text;
pg_get_viewdef(*) = NULL::text;
pg_table_size(*) = NULL::bigint;
pg_relation_size(*) = NULL::bigint;
pg_total_relation_size(*) = NULL::bigint;
pg_database_size(*) = NULL::bigint;
pg_size_pretty(bytes) = bytes::text || ' bytes';

-- These are about the rows of tables that are always empty.
pg_get_expr(*) = NULL::text;
pg_get_constraintdef(*) = NULL::text;
pg_get_indexdef(*) = NULL::text;
pg_get_ruledef(*) = NULL::text;
pg_get_triggerdef(*) = NULL::text;
pg_get_partkeydef(*) = NULL::text;
pg_get_serial_sequence(*) = NULL::text;
pg_tablespace_location(*) = NULL::text;
pg_get_function_result(*) = NULL::text;
pg_get_function_arguments(*) = NULL::text;
pg_get_statisticsobjdef_columns(*) = NULL::text;
"information_schema._pg_expandarray"(*) = NULL::text;
".n"(*) = NULL::bigint;
".x"(*) = NULL::bigint;
