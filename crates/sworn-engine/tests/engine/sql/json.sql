SELECT to_json(item) AS a,
  to_json(price) AS b,
  to_jsonb(paid) AS c,
  to_json(ARRAY[qty, 1]) AS d,
  to_jsonb(ARRAY[item]) AS e,
  json_build_object('k', item, 'n', qty, 1, paid) AS f,
  jsonb_build_object('kk', item, 'n', ARRAY[price]) AS g
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g
--> "tea" | 3.50 | true | [2,1] | ["tea"] | {"k" : "tea", "n" : 2, "1" : true} | {"n": [3.50], "kk": "tea"}
--> "tea" | 3.75 | NULL | [null,1] | ["tea"] | {"k" : "tea", "n" : null, "1" : null} | {"n": [3.75], "kk": "tea"}
--> "Cake" | NULL | true | [3,1] | ["Cake"] | {"k" : "Cake", "n" : 3, "1" : true} | {"n": [null], "kk": "Cake"}
--> NULL | 10.00 | false | [-4,1] | [null] | {"k" : null, "n" : -4, "1" : false} | {"n": [10.00], "kk": null}

SELECT '{"a":{"b":[1,2.50,"x",null]}}'::json -> 'a' AS a,
  '{"a":{"b":[1,2.50,"x",null]}}'::jsonb -> 'a' -> 'b' ->> 1 AS b,
  '{"a":{"b":[1,2.50,"x",null]}}'::jsonb #>> '{a,b,-2}' AS c,
  '{"a":[1, 2]}'::json #> ARRAY['a'] AS d,
  '{"a":null}'::json ->> 'a' AS e,
  '{"a":null}'::json -> 'a' AS f,
  '{"bb":1e2, "a":"\u00e9\n", "c":1, "c":[ ]}'::jsonb AS g,
  '[1,2]'::json -> -1 AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> {"b":[1,2.50,"x",null]} | 2.50 | x | [1, 2] | NULL | null | {"a": "é\n", "c": [], "bb": 100} | 2

SELECT '[1,2]'::json -> 'a' AS a,
  ' 1 '::json AS b,
  '{"a":1}'::jsonb ? 'a' AS c,
  '["a"]'::jsonb ? 'a' AS d,
  '{"a":1}'::jsonb ?| ARRAY['b','a'] AS e,
  '{"a":1}'::jsonb ?& ARRAY['b','a'] AS f,
  '{"a":1,"b":[1,2]}'::jsonb @> '{"b":[2]}' AS g,
  '[1,[2]]'::jsonb @> '[2]' AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> NULL |  1  | true | true | true | false | true | false

SELECT '[1]'::jsonb @> '1' AS a,
  '{"a":1}'::jsonb <@ '{"a":1.0}' AS b,
  '{"a": 1}'::jsonb = '{"a":1}' AS c,
  json_extract_path_text('{"a":["x"]}', 'a', '0') AS d,
  jsonb_extract_path('{"a":{"b":1}}', 'a') AS e,
  json_typeof('1.5') AS f,
  jsonb_typeof('{"a":null}'::jsonb -> 'a') AS g,
  json_array_length('[1,[2,3]]') AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> true | true | true | x | {"b": 1} | number | null | 2

SELECT json_build_array(1, 'a', NULL, '{"a":1}'::json) AS a,
  json_build_object() AS b,
  ('{"n":5}'::jsonb ->> 'n')::int + 1 AS c,
  ('{"n":5}'::jsonb -> 'n')::int AS d,
  '{"n":"5"}'::jsonb ->> 'n' = '5' AS e,
  to_json('NaN'::float8) AS f
FROM s LIMIT 1
--> a | b | c | d | e | f
--> [1, "a", null, {"a":1}] | {} | 6 | 5 | true | "NaN"

SELECT '{"a":[1]}' ->> 'a' AS a, '[' IS JSON AS b, '[]' IS JSON ARRAY AS c, '1' IS NOT JSON SCALAR AS d FROM s LIMIT 1
--> a | b | c | d
--> [1] | false | true | false

SELECT item ->> 'a' FROM s
--> error: this text is not JSON; CASE WHEN x IS JSON THEN … END passes over such text (in the row with _seq = 0)

SELECT to_jsonb(item) || '[]' FROM s
--> error: || does not merge JSON; cast it to text to join that
-->   SELECT to_jsonb(item) || '[]' FROM s
-->          ^^^^^^^^^^^^^^^^^^^^^^
