SELECT item, price FROM s WHERE price > (SELECT avg(price) FROM s)
--> item | price
--> NULL | 10.00

SELECT item, (SELECT count(*) FROM s b WHERE b.item = a.item), (SELECT max(qty) FROM s b WHERE b.qty < a.qty) FROM s a
--> item | count | max
--> tea | 3 | 1
--> coffee | 1 | -4
--> tea | 3 | NULL
--> Cake | 1 | 2
--> NULL | 0 | NULL
--> tea | 3 | 3

SELECT qty, qty IN (SELECT qty + 1 FROM s), qty NOT IN (SELECT qty + 1 FROM s WHERE paid), qty IN (SELECT 1 WHERE false) FROM s
--> qty | ?column? | ?column? | ?column?
--> 2 | true | true | false
--> 1 | NULL | true | false
--> NULL | NULL | NULL | false
--> 3 | true | false | false
--> -4 | NULL | true | false
--> 6 | NULL | true | false

SELECT (item, qty) IN (SELECT item, qty * 3 FROM s), (item, qty) IN (VALUES ('Cake', 3), ('coffee', 2)) FROM s
--> ?column? | ?column?
--> NULL | false
--> false | false
--> NULL | false
--> false | true
--> NULL | false
--> true | false

SELECT qty, qty > ALL (SELECT qty FROM s WHERE item = 'tea'), qty >= ANY (SELECT qty FROM s WHERE paid), qty <> ANY (SELECT 2), qty = ALL (SELECT 1 WHERE false) FROM s
--> qty | ?column? | ?column? | ?column? | ?column?
--> 2 | false | true | false | true
--> 1 | false | false | true | true
--> NULL | NULL | NULL | NULL | true
--> 3 | false | true | true | true
--> -4 | false | false | true | true
--> 6 | false | true | true | true

SELECT item FROM s a WHERE EXISTS (SELECT * FROM s b WHERE b.item = a.item AND b.ts > a.ts AND NOT EXISTS (SELECT 1 FROM s c WHERE c.qty > a.qty AND c.price = b.price))
--> item
--> tea
--> tea

SELECT item, sum(qty), (SELECT min(price) FROM s b WHERE b.item = a.item) FROM s a GROUP BY item HAVING sum(qty) IN (SELECT qty + 2 FROM s)
--> item | sum | min
--> Cake | 3 | NULL
--> tea | 8 | 3.50

SELECT CASE WHEN item <> 'tea' THEN (SELECT qty FROM s b WHERE b.item = a.item) END FROM s a
--> case
--> NULL
--> 1
--> NULL
--> 3
--> NULL
--> NULL

SELECT (SELECT qty FROM s)
--> error: a subquery that stands for a value has more than one row

SELECT (SELECT qty, price FROM s)
--> error: this subquery must have one column
-->   SELECT (SELECT qty, price FROM s)
-->           ^^^^^^^^^^^^^^^^^^^^^^^^

SELECT item, (SELECT qty FROM s b WHERE b.price = a.price) FROM s a GROUP BY item
--> error: "price" must be in GROUP BY or inside an aggregate
-->   SELECT item, (SELECT qty FROM s b WHERE b.price = a.pric
-->   ^^^^^^

SELECT ARRAY(SELECT qty FROM s ORDER BY 1), ARRAY(SELECT item FROM s WHERE false)
--> array | array
--> {-4,1,2,3,6,NULL} | {}

SELECT i.item, top.* FROM (SELECT DISTINCT item FROM s) i LEFT JOIN LATERAL (SELECT price, 1 AS one FROM s WHERE item = i.item ORDER BY price DESC LIMIT 2) top ON price < 4
--> item | price | one
--> Cake | NULL | NULL
--> coffee | NULL | NULL
--> tea | 3.75 | 1
--> tea | 3.50 | 1
--> NULL | NULL | NULL

WITH totals(name, total) AS (SELECT item, sum(qty) FROM s GROUP BY 1) SELECT name FROM totals WHERE total = (SELECT max(total) FROM totals)
--> name
--> tea

WITH s AS (SELECT qty * 2 AS qty FROM s WHERE paid) SELECT * FROM s
--> qty
--> 4
--> 6
--> 12

WITH RECURSIVE f(n, product) AS (VALUES (1, 1) UNION ALL SELECT n + 1, product * (n + 1) FROM f WHERE n < 5) SELECT * FROM f
--> n | product
--> 1 | 1
--> 2 | 2
--> 3 | 6
--> 4 | 24
--> 5 | 120

WITH RECURSIVE r(n) AS (SELECT 0 UNION SELECT (n + qty) % 4 FROM r, s WHERE item = 'tea') SELECT * FROM r
--> n
--> 0
--> 2
--> NULL

SELECT first(qty), last(qty) FROM (SELECT qty FROM s WHERE item <> 'tea') wrapped
--> first | last
--> 1 | 3

SELECT * FROM (SELECT 1 / (qty - 2) AS inverse, qty FROM s) q WHERE qty > 2
--> inverse | qty
--> 1 | 3
--> 0 | 6

SELECT * FROM (SELECT * FROM s) q WINDOW SIZE 3
--> error: WINDOW SIZE goes in the SELECT that names the stream
-->   SELECT * FROM (SELECT * FROM s) q WINDOW SIZE 3
-->                                                 ^

SELECT sum(a.qty + (SELECT 1)), (SELECT sum(a.qty)) FROM s a
--> error: an aggregate of only an outer query's columns is not supported
-->   SELECT sum(a.qty + (SELECT 1)), (SELECT sum(a.qty)) FROM s a
-->                                           ^^^^^^^^^

SELECT a.k, r.m, r.e FROM (VALUES (1), (99)) a(k) LEFT JOIN (SELECT DISTINCT qty, (SELECT max(qty) FROM s) m, EXISTS (SELECT 1 FROM s) e FROM s) r ON a.k = r.qty
--> k | m | e
--> 1 | 6 | true
--> 99 | NULL | NULL

SELECT a.k, r.m, r.e FROM (SELECT qty, (SELECT max(qty) FROM s) m, EXISTS (SELECT 1 FROM s) e FROM s) r RIGHT JOIN (VALUES (6), (99)) a(k) ON a.k = r.qty
--> k | m | e
--> 6 | 6 | true
--> 99 | NULL | NULL

SELECT a.k FROM (VALUES (6), (99)) a(k) LEFT JOIN LATERAL (SELECT (SELECT max(qty) FROM s) m FROM s WHERE qty = a.k) r ON true WHERE r.m IS NULL
--> k
--> 99

WITH w AS (SELECT 1 AS n) SELECT * FROM (TABLE w UNION TABLE w) q
--> n
--> 1

SELECT (SELECT 1 UNION SELECT 1) a, (SELECT 2 UNION SELECT 1 ORDER BY 1 LIMIT 1) b, (SELECT 3 UNION ALL SELECT 4 ORDER BY 1 DESC LIMIT 1) c
--> a | b | c
--> 1 | 1 | 4

SELECT count(*) > 0 found FROM s WHERE qty = (SELECT max(qty) FROM s UNION SELECT max(qty) FROM s)
--> found
--> true

SELECT n FROM (VALUES (1, 2, 3, 2), (1, 2, 3, 9)) v(update, delete, merge, n) WHERE n IN (update, delete) AND n NOT IN ((merge) + 1)
--> n
--> 2
