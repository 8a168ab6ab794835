SELECT count(*), count(qty), count(DISTINCT item), sum(price), avg(qty), min(item), max(ts) FROM s
--> count | count | count | sum | avg | min | max
--> 6 | 5 | 3 | 25.00 | 1.6 | Cake | 2099-01-01T00:00:00Z

SELECT sum(weight), avg(weight) FROM s
--> sum | avg
--> 1.75 | 0.35

SELECT count(*), sum(qty), min(qty), median(qty), first(qty) FROM s WHERE qty > 100
--> count | sum | min | median | first
--> 0 | NULL | NULL | NULL | NULL

SELECT stddev(qty), var_pop(qty), median(price), percentile_cont(0.25) WITHIN GROUP (ORDER BY qty DESC) FROM s
--> stddev | var_pop | median | percentile_cont
--> 3.646916505762094 | 10.64 | 3.75 | 3

SELECT first(item), last(price), bool_and(paid), bool_or(paid), count(*) FILTER (WHERE paid) FROM s WHERE _seq < 5
--> first | last | bool_and | bool_or | count
--> tea | 3.75 | false | true | 2

SELECT item, sum(qty * price) AS total FROM s GROUP BY item
--> item | total
--> Cake | NULL
--> coffee | 4.25
--> tea | 28.00
--> NULL | -40.00

SELECT item, count(*) AS n FROM s GROUP BY 1 HAVING max(qty) > 1 ORDER BY n DESC, item
--> item | n
--> tea | 3
--> Cake | 1

SELECT qty / 4 AS band, sum(qty / 4), sum(qty / 4.0) FROM s GROUP BY band
--> band | sum | sum
--> -1 | -1 | -1
--> 0 | 0 | 1.5
--> 1 | 1 | 1.5
--> NULL | NULL | NULL

SELECT DISTINCT price FROM s ORDER BY price DESC
--> price
--> 10.00
--> 4.25
--> 3.75
--> 3.50
--> NULL

SELECT DISTINCT count(*) FROM s GROUP BY item
--> count
--> 1
--> 3

SELECT _seq, price FROM s ORDER BY price NULLS FIRST LIMIT 3 OFFSET 1
--> _seq | price
--> 0 | 3.50
--> 5 | 3.50
--> 2 | 3.75

SELECT * FROM s LIMIT 0
--> ts | item | qty | price | weight | paid

SELECT avg(weight / 5 + 0.2), max(weight / 5 + 0.2) FROM s WHERE _seq = 3 GROUP BY (item)
--> avg | max
--> 0.30000000000000004 | 0.30000000000000004

SELECT min(ts::timestamp(9)), max(CAST(ts AS timestamp(9))) FROM s WHERE qty < 3
--> min | max
--> 2026-03-01T09:00:05Z | 2026-03-01T09:00:40Z
