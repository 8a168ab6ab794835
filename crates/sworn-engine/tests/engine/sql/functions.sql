SELECT (qty, item) < (2, 'u') AS a,
  (qty, price) >= (2, 3.5) AS b,
  (qty, item) = (2, 'tea') AS c,
  (qty, item) <> (2, 'x') AS d,
  (qty, item) IN ((2, 'tea'), (1, 'x')) AS e,
  (qty, item) NOT IN ((2, 'tea'), (1, NULL)) AS f,
  ROW(qty, 1, 2) <= ROW(2, 1, 2) AS g,
  (qty, item) IS DISTINCT FROM (NULL, 'tea') AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> true | true | true | true | true | false | true | true
--> NULL | NULL | NULL | true | NULL | NULL | NULL | false
--> false | true | false | true | false | true | false | true
--> true | false | false | true | false | true | true | true

SELECT item COLLATE "C" < 'a' AS a,
  item::varchar(2) AS b,
  item::char AS c,
  item::char(5) AS d,
  item::name AS e,
  pg_catalog.lower(item) AS f,
  item::character varying(3) AS g,
  item::"char" AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> false | te | t | tea | tea | tea | tea | t
--> false | te | t | tea | tea | tea | tea | t
--> true | Ca | C | Cake | Cake | cake | Cak | C
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT price::numeric(5) AS a
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a
--> 4
--> 4
--> NULL
--> 10

SELECT '12'::oid AS a,
  1.5::float4 AS b,
  1.5::float(30) AS c,
  '1'::pg_catalog.int4 AS d,
  $$a'b$$ AS e
FROM s LIMIT 1
--> a | b | c | d | e
--> 12 | 1.5 | 1.5 | 1 | a'b

SELECT concat_ws('-', item, qty, NULL, price) AS a,
  repeat(item, qty) AS b,
  ascii(item) AS c,
  overlay(item PLACING 'X' FROM 2) AS d,
  md5(item) AS e,
  format('%s %I %L %%', item, 'a b', qty) AS f,
  quote_ident(item) AS g,
  quote_nullable(item) AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> tea-2-3.50 | teatea | 116 | tXa | 7239ea2b5dc943f61f3c0a0276c20974 | tea "a b" '2' % | tea | 'tea'
--> tea-3.75 | NULL | 116 | tXa | 7239ea2b5dc943f61f3c0a0276c20974 | tea "a b" NULL % | tea | 'tea'
--> Cake-3 | CakeCakeCake | 67 | CXke | 41a7f93915f95cbcf39daac94bad9602 | Cake "a b" '3' % | "Cake" | 'Cake'
--> -4-10.00 | NULL | NULL | NULL | NULL |  "a b" '-4' % | NULL | NULL

SELECT item ^@ 'te' AS a,
  qty & 3 AS b,
  qty | 8 AS c,
  qty # 1 AS d,
  ~qty AS e,
  qty << 2 AS f,
  qty >> 1 AS g,
  div(price, 0.4) AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> true | 2 | 10 | 3 | -3 | 8 | 1 | 8
--> true | NULL | NULL | NULL | NULL | NULL | NULL | 9
--> false | 3 | 11 | 2 | -4 | 12 | 1 | NULL
--> NULL | 0 | -4 | -3 | 3 | -16 | -2 | 25

SELECT gcd(qty, 6) AS a,
  lcm(qty, 4) AS b,
  width_bucket(price, 0, 10, 5) AS c,
  width_bucket(qty, 5, 0, 5) AS d,
  width_bucket(weight, 0, 1, 4) AS e,
  num_nulls(qty, item, NULL) AS f,
  num_nonnulls(qty, price) AS g
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g
--> 2 | 4 | 2 | 4 | 5 | 1 | 2
--> NULL | NULL | 2 | NULL | 0 | 2 | 1
--> 3 | 12 | NULL | 3 | 3 | 1 | 1
--> 2 | 4 | 6 | 6 | NULL | 2 | 2

SELECT concat_ws(NULL, 'a') AS a,
  initcap('hi THOMAS o''neil 1st éa') AS b,
  translate('12345', '143', 'ax') AS c,
  chr(233) AS d,
  overlay('Txxxxas' PLACING 'hom' FROM 2 FOR 4) AS e,
  md5('\x01'::bytea) AS f,
  format('%2$s|%-5s|%5s|', 'a', 'b', 'c', 'd') AS g,
  quote_literal(E'a''\\b') AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> NULL | Hi Thomas O'Neil 1st Éa | a2x5 | é | Thomas | 55a54008ad1ba589aa210d2629c1df41 | b|c    |    d| | E'a''\\b'

SELECT quote_ident('select') AS a,
  encode('abc', 'hex') AS b,
  decode('6162', 'hex') AS c,
  convert_from('\x6162', 'UTF8') AS d,
  to_hex(255) AS e,
  1 + 2 << 3 AS f,
  1 | 2 & 4 AS g,
  1 << 2 + 1 AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> "select" | 616263 | \x6162 | ab | ff | 24 | 0 | 8

SELECT div(-7, 2) AS a,
  factorial(20) AS b,
  sinh(1) AS c,
  acosh(2) AS d,
  atanh(0.5) AS e,
  cot(1) AS f,
  sind(30) AS g,
  cosd(60) AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> -3 | 2432902008176640000 | 1.1752011936438014 | 1.3169578969248166 | 0.5493061443340548 | 0.6420926159343306 | 0.5 | 0.5

SELECT tand(45) AS a,
  sind(-200) AS b,
  cosd(100) AS c,
  asind(0.5) AS d,
  acosd(-0.5) AS e,
  atand(1) AS f,
  atan2d(1, -1) AS g,
  2 OPERATOR(pg_catalog.+) 3 AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 1 | 0.34202014332566877 | -0.17364817766693036 | 30 | 120 | 45 | 135 | 5

SELECT 2 OPERATOR(pg_catalog.=) 3 AS a
FROM s LIMIT 1
--> a
--> false

SELECT to_char(-1234.567, '9,999.99') || '|' AS a,
  to_char(0.5, 'FM999,990.00') || '|' AS b,
  to_char(12, '0000') || '|' AS c,
  to_char(1234567, '999') || '|' AS d,
  to_char(12, 'S9999') || '|' AS e,
  to_char(-12, '9999MI') || '|' AS f,
  to_char(100, '$9,999.00') || '|' AS g,
  to_char(0.004, 'FM9,999.99') || '|' AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> -1,234.57| | 0.50| |  0012| |  ###| |   +12| |   12-| | $   100.00| | 0.|

SELECT ~qty + 1 FROM s
--> error: write ~(x + y) or (~x) + y, to say which is meant
-->   SELECT ~qty + 1 FROM s
-->           ^^^^^^^

SELECT item COLLATE "en_US" FROM s
--> error: text sorts by its bytes, so the only collation is "C"
-->   SELECT item COLLATE "en_US" FROM s
-->                       ^^^^^^^

SELECT (qty, 1) = (1, 2, 3) FROM s
--> error: rows must have the same number of fields, from 1 to 32
-->   SELECT (qty, 1) = (1, 2, 3) FROM s
-->           ^^^^^^^^^^^^^^^^^^
