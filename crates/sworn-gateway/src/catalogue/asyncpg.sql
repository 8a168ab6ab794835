-- What asyncpg's look-up of types comes to where there are no domains, ranges or composites. Its
-- own query has a recursion that reads an outer row, which the evaluator refuses.
SELECT oid, 'pg_catalog' AS ns, typname AS name, typtype AS kind, NULL::oid AS basetype,
    typelem AS elemtype, CASE WHEN typelem <> 0 THEN typdelim END AS elemdelim,
    NULL::oid AS range_subtype, NULL::text AS attrtypoids, NULL::text[] AS attrnames,
    (oid <> ALL($1::oid[]))::int AS depth, NULL AS basetype_name,
    typelem::regtype AS elemtype_name, NULL AS range_subtype_name
FROM pg_type
WHERE oid = ANY($1::oid[]) OR typarray = ANY($1::oid[])
ORDER BY typelem
