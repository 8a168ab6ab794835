SELECT item FROM s UNION SELECT 'pie' EXCEPT SELECT 'Cake' ORDER BY 1 DESC
--> item
--> tea
--> pie
--> coffee
--> NULL

SELECT price FROM s INTERSECT ALL VALUES (3.5), (3.5), (3.5), (10), (NULL)
--> price
--> 3.50
--> NULL
--> 10.00
--> 3.50

SELECT item FROM s EXCEPT ALL SELECT 'tea'
--> item
--> coffee
--> tea
--> Cake
--> NULL
--> tea

SELECT 1 UNION SELECT 2 INTERSECT SELECT 3
--> ?column?
--> 1

(SELECT qty FROM s ORDER BY qty LIMIT 1) UNION ALL (SELECT qty FROM s ORDER BY qty DESC LIMIT 1)
--> qty
--> -4
--> 6

VALUES (1, 'a'), (2.5, NULL) ORDER BY column1 DESC
--> column1 | column2
--> 2.5 | NULL
--> 1.0 | a

SELECT item, paid, grouping(item, paid), sum(qty) FROM s WHERE item <> 'Cake' GROUP BY ROLLUP (item, paid)
--> item | paid | grouping | sum
--> coffee | false | 0 | 1
--> tea | true | 0 | 8
--> tea | NULL | 0 | NULL
--> coffee | NULL | 1 | 1
--> tea | NULL | 1 | 8
--> NULL | NULL | 3 | 9

SELECT paid, price > 4 AS dear, count(*), median(qty) FROM s GROUP BY GROUPING SETS ((paid), (price > 4), ())
--> paid | dear | count | median
--> false | NULL | 2 | -1.5
--> true | NULL | 3 | 3
--> NULL | NULL | 1 | NULL
--> NULL | false | 3 | 4
--> NULL | true | 2 | -1.5
--> NULL | NULL | 1 | 3
--> NULL | NULL | 6 | 2

SELECT paid, count(*) FROM s WHERE false GROUP BY CUBE (paid)
--> paid | count
--> NULL | 0

SELECT item, count(*) FROM s GROUP BY ALL
--> item | count
--> Cake | 1
--> coffee | 1
--> tea | 3
--> NULL | 1

SELECT DISTINCT ON (item) item, ts FROM s ORDER BY item, ts DESC
--> item | ts
--> Cake | 2026-03-01T09:01:10Z
--> coffee | 2026-03-01T09:00:40Z
--> tea | 2099-01-01T00:00:00Z
--> NULL | NULL

SELECT price FROM s ORDER BY price FETCH FIRST ROW WITH TIES
--> price
--> 3.50
--> 3.50

SELECT * FROM generate_series(1, 7, 3) WITH ORDINALITY AS g(n, place)
--> n | place
--> 1 | 1
--> 4 | 2
--> 7 | 3

SELECT g, count(qty) FROM generate_series(TIMESTAMP '2026-03-01 09:00', '2026-03-01 09:03', INTERVAL '1 minute') g LEFT JOIN s ON date_trunc('minute', ts) = g GROUP BY g
--> g | count
--> 2026-03-01T09:00:00Z | 2
--> 2026-03-01T09:01:00Z | 1
--> 2026-03-01T09:02:00Z | 0
--> 2026-03-01T09:03:00Z | 0

SELECT qty, generate_series(qty, 1, -1) FROM s WHERE qty < 3
--> qty | generate_series
--> 2 | 2
--> 2 | 1
--> 1 | 1

SELECT generate_series(1, 2, 0)
--> error: the step of generate_series cannot be zero

SELECT a.qty, b.qty FROM s a, s b WHERE b.qty BETWEEN a.qty + 1 AND a.qty + 2
--> qty | qty
--> 2 | 3
--> 1 | 2
--> 1 | 3

SELECT count(*) FROM s CROSS JOIN (VALUES (1), (2)) v NATURAL JOIN (SELECT 'tea' AS item) t
--> count
--> 6

SELECT a._seq, b._seq, c._seq FROM s a ASOF LEFT JOIN s b ON a.item = b.item AND a.ts > b.ts ASOF JOIN s c ON a.price <= c.price
--> _seq | _seq | _seq
--> 0 | NULL | 5
--> 1 | NULL | 1
--> 2 | 0 | 2
--> 4 | NULL | 4
--> 5 | 2 | 5

SELECT 1 FROM s a ASOF JOIN s b ON a.item = b.item
--> error: ASOF needs one inequality between its sides, and any equalities
-->   SELECT 1 FROM s a ASOF JOIN s b ON a.item = b.item
-->                                      ^^^^^^^^^^^^^^^

SELECT item, window_start, window_end, count(*) FROM SESSION(s, ts, INTERVAL '2 minutes', item) GROUP BY 1, 2, 3
--> item | window_start | window_end | count
--> Cake | 2026-03-01T09:01:10Z | 2026-03-01T09:03:10Z | 1
--> coffee | 2026-03-01T09:00:40Z | 2026-03-01T09:02:40Z | 1
--> tea | 2026-03-01T09:00:05Z | 2026-03-01T09:04:00Z | 2
--> tea | 2099-01-01T00:00:00Z | 2099-01-01T00:02:00Z | 1

WITH paid AS (SELECT DISTINCT ts FROM s WHERE paid AND qty < 5) SELECT window_start, count(*) FROM HOP(paid, ts, INTERVAL '1 minute', INTERVAL '2 minutes') GROUP BY 1
--> window_start | count
--> 2026-03-01T08:59:00Z | 1
--> 2026-03-01T09:00:00Z | 2
--> 2026-03-01T09:01:00Z | 1

SELECT array_agg(qty ORDER BY price DESC), array_agg(DISTINCT item) FILTER (WHERE paid), first(item ORDER BY qty), arg_max(item, price), any_value(item) FROM s
--> array_agg | array_agg | first | arg_max | any_value
--> {-4,1,NULL,2,6,3} | {Cake,tea} | coffee | coffee | tea

SELECT mode() WITHIN GROUP (ORDER BY item), percentile_disc(0.5) WITHIN GROUP (ORDER BY price DESC), avg(ts - TIMESTAMP '2026-03-01 09:00') FILTER (WHERE qty < 4) FROM s
--> mode | percentile_disc | avg
--> tea | 3.75 | 00:00:38.333333333

SELECT corr(price, qty), covar_pop(price, qty), covar_samp(price, qty), regr_slope(price, qty), regr_intercept(price, qty), regr_r2(price, qty), regr_count(price, qty) FROM s
--> corr | covar_pop | covar_samp | regr_slope | regr_intercept | regr_r2 | regr_count
--> -0.8842230727683452 | -8.578125 | -11.4375 | -0.6761083743842364 | 6.157635467980295 | 0.7818504424158943 | 4
