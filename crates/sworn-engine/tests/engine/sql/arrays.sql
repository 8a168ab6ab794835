SELECT ARRAY[item, 'a b', '', 'NULL', 'x"\'] AS a,
  ARRAY[paid] AS b,
  ARRAY[qty]::text[] AS c,
  (ARRAY[qty, 7])[1] AS d,
  (ARRAY[1, 2])[qty] AS e,
  (ARRAY[price])[1] AS f,
  (ARRAY[1,2,3])[0:qty] AS g,
  qty = ANY(ARRAY[1, 2]) AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> {tea,"a b","","NULL","x\"\\"} | {t} | {2} | 2 | 2 | 3.50 | {1,2} | true
--> {tea,"a b","","NULL","x\"\\"} | {NULL} | {NULL} | NULL | NULL | 3.75 | NULL | NULL
--> {Cake,"a b","","NULL","x\"\\"} | {t} | {3} | 3 | NULL | NULL | {1,2,3} | false
--> {NULL,"a b","","NULL","x\"\\"} | {f} | {-4} | -4 | NULL | 10.00 | {} | false

SELECT qty = ANY('{1,NULL}') AS a,
  qty <> ALL('{1,2}') AS b,
  qty > ALL('{}') AS c,
  qty = ANY(NULL) AS d,
  qty < SOME(ARRAY[price, 2]) AS e,
  item = ANY(string_to_array('tea,' || item, ',')) AS f,
  qty = ANY(ARRAY[1.0] || price) AS g,
  qty <= ALL(ARRAY[3] || qty) AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> NULL | false | true | NULL | true | true | false | true
--> NULL | NULL | true | NULL | NULL | true | NULL | NULL
--> NULL | true | true | NULL | NULL | true | NULL | true
--> NULL | true | true | NULL | true | NULL | false | true

SELECT item LIKE ANY(ARRAY['t%', 'C%']) AS a,
  item NOT LIKE ALL(ARRAY['t%', 'C%']) AS b,
  item NOT ILIKE ANY('{t%,c%}') AS c,
  item ~ ANY(ARRAY['^t']) AS d,
  cardinality(ARRAY[item]) AS e,
  array_position(ARRAY['x','tea',NULL], item) AS f,
  array_position(ARRAY[1,2], qty) AS g,
  ARRAY[1] || ARRAY[qty] AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> true | false | true | true | 1 | 2 | 2 | {1,2}
--> true | false | true | true | 1 | 2 | NULL | {1,NULL}
--> true | false | true | false | 1 | NULL | NULL | {1,3}
--> NULL | NULL | NULL | NULL | 1 | 3 | NULL | {1,-4}

SELECT ARRAY['a'] || item AS a,
  array_remove(ARRAY[1,2,NULL], qty) AS b,
  ARRAY[1,2] @> ARRAY[qty] AS c,
  ARRAY[qty] <@ '{1,2}' AS d,
  ARRAY[1,2] && ARRAY[qty] AS e,
  ARRAY[qty] = '{2}' AS f
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f
--> {a,tea} | {1,NULL} | true | true | true | true
--> {a,tea} | {1,2} | false | false | false | false
--> {a,Cake} | {1,2,NULL} | false | false | false | false
--> {a,NULL} | {1,2,NULL} | false | false | false | false

SELECT ARRAY[]::int[] AS a,
  '{ 1, 2 ,NULL}'::int[] AS b,
  '{a b , "c,d",null}'::text[] AS c,
  ARRAY[1.5, 2.5]::int[] AS d,
  (ARRAY[1,2,3])[2:] AS e,
  (string_to_array('1,2', ','))::int[] AS f,
  array_length(ARRAY[1,2], 1) AS g,
  array_length('{}'::int[], 1) AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> {} | {1,2,NULL} | {"a b","c,d",NULL} | {2,3} | {2,3} | {1,2} | 2 | NULL

SELECT array_upper(ARRAY[1,2], 2) AS a,
  array_lower(ARRAY[1], 1) AS b,
  array_to_string(ARRAY[1,NULL,3], '-') AS c,
  array_to_string(ARRAY[1,NULL,3], '-', '*') AS d,
  0 || ARRAY[1] AS e,
  ARRAY[1] || '{2}' AS f,
  NULL::int[] || 1 AS g,
  ARRAY[1.0] = ARRAY[1.00] AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> NULL | 1 | 1-3 | 1-*-3 | {0,1} | {1,2} | {1} | true

SELECT string_to_array('a,,b', ',', '') AS a,
  string_to_array('abc', NULL) AS b,
  string_to_array('', ',') AS c,
  string_to_array('abc', '') AS d,
  coalesce(NULL::int[], '{1}') AS e
FROM s LIMIT 1
--> a | b | c | d | e
--> {a,NULL,b} | {a,b,c} | {} | {abc} | {1}

SELECT ARRAY[qty] < ARRAY[2] FROM s
--> error: arrays and JSON have no order; compare their parts
-->   SELECT ARRAY[qty] < ARRAY[2] FROM s
-->                ^^^^^^^^^^^^^^

SELECT ARRAY[ARRAY[qty]] FROM s
--> error: an array has only one dimension
-->   SELECT ARRAY[ARRAY[qty]] FROM s
-->                      ^^^

SELECT item = ANY(item) FROM s
--> error: ANY and ALL take an array or a subquery
-->   SELECT item = ANY(item) FROM s
-->          ^^^^^^^^^^^^^^^
