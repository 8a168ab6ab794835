SELECT price, row_number() OVER w, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, ntile(4) OVER w FROM s WINDOW w AS (ORDER BY price)
--> price | row_number | rank | dense_rank | percent_rank | cume_dist | ntile
--> 3.50 | 1 | 1 | 1 | 0 | 0.3333333333333333 | 1
--> 4.25 | 4 | 4 | 3 | 0.6 | 0.6666666666666666 | 2
--> 3.75 | 3 | 3 | 2 | 0.4 | 0.5 | 2
--> NULL | 6 | 6 | 5 | 1 | 1 | 4
--> 10.00 | 5 | 5 | 4 | 0.8 | 0.8333333333333334 | 3
--> 3.50 | 2 | 1 | 1 | 0 | 0.3333333333333333 | 1

SELECT qty, lag(qty) OVER (), lag(qty) IGNORE NULLS OVER (), lead(qty, 2, 0) OVER (), lead(qty, -1) OVER (PARTITION BY item) FROM s
--> qty | lag | lag | lead | lead
--> 2 | NULL | NULL | NULL | NULL
--> 1 | 2 | 2 | 3 | NULL
--> NULL | 1 | 1 | -4 | 2
--> 3 | NULL | 1 | 6 | NULL
--> -4 | 3 | 3 | 0 | NULL
--> 6 | -4 | -4 | 0 | NULL

SELECT price, sum(qty) OVER (ORDER BY price), sum(qty) OVER (ORDER BY price ROWS 1 PRECEDING), sum(qty) OVER (ORDER BY price GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING) FROM s
--> price | sum | sum | sum
--> 3.50 | 8 | 2 | 1
--> 4.25 | 9 | 1 | -1
--> 3.75 | 8 | 6 | -3
--> NULL | 8 | -1 | NULL
--> 10.00 | 5 | -3 | 3
--> 3.50 | 8 | 8 | 1

SELECT price, count(*) OVER (ORDER BY price DESC RANGE BETWEEN 0.25 PRECEDING AND 0.5 FOLLOWING), max(qty) OVER (ORDER BY ts RANGE INTERVAL '1 minute' PRECEDING) FROM s
--> price | count | max
--> 3.50 | 3 | 2
--> 4.25 | 2 | 2
--> 3.75 | 3 | 3
--> NULL | 1 | 3
--> 10.00 | 1 | -4
--> 3.50 | 3 | 6

SELECT qty, array_agg(qty) OVER (w ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW), sum(qty) OVER (w RANGE UNBOUNDED PRECEDING EXCLUDE TIES), min(qty) OVER (w RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE GROUP) FROM s WINDOW w AS (ORDER BY price)
--> qty | array_agg | sum | min
--> 2 | {6} | 2 | -4
--> 1 | {NULL,-4} | 9 | -4
--> NULL | {6,1} | 8 | -4
--> 3 | {-4} | 8 | NULL
--> -4 | {1,3} | 5 | 3
--> 6 | {2,NULL} | 6 | -4

SELECT first_value(qty) OVER w, last_value(qty IGNORE NULLS) OVER w, nth_value(qty, 2) OVER w FROM s WINDOW w AS (ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
--> first_value | last_value | nth_value
--> 2 | 2 | NULL
--> 2 | 1 | 1
--> 1 | 1 | NULL
--> NULL | 3 | 3
--> 3 | -4 | -4
--> -4 | 6 | 6

SELECT item, sum(qty), round(100 * sum(qty) / sum(sum(qty)) OVER (), 1), count(*) FILTER (WHERE item > 'D') OVER () FROM s GROUP BY item
--> item | sum | round | count
--> Cake | 3 | 37.5 | 2
--> coffee | 1 | 12.5 | 2
--> tea | 8 | 100.0 | 2
--> NULL | -4 | -50.0 | 2

SELECT item, price, rank() OVER (PARTITION BY item ORDER BY price DESC) AS place FROM s QUALIFY place = 1
--> item | price | place
--> coffee | 4.25 | 1
--> tea | 3.75 | 1
--> Cake | NULL | 1
--> NULL | 10.00 | 1

SELECT count(DISTINCT item) OVER (ORDER BY _seq), median(qty) OVER (ROWS 2 PRECEDING) FROM s
--> count | median
--> 1 | 2
--> 2 | 1.5
--> 2 | 1.5
--> 3 | 2
--> 3 | -0.5
--> 3 | 3

SELECT qty FROM s WHERE rank() OVER () = 1
--> error: a window function is not allowed in WHERE
-->   SELECT qty FROM s WHERE rank() OVER () = 1
-->                           ^^^^

SELECT rank() FROM s
--> error: rank needs OVER
-->   SELECT rank() FROM s
-->          ^^^^

SELECT sum(qty) OVER (ROWS BETWEEN CURRENT ROW AND 1 PRECEDING) FROM s
--> error: a frame cannot end before it starts
-->   SELECT sum(qty) OVER (ROWS BETWEEN CURRENT ROW AND 1 PRECEDING) FROM s
-->                              ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

SELECT sum(qty) OVER (RANGE 1 PRECEDING) FROM s
--> error: RANGE with an offset needs one term in ORDER BY
-->   SELECT sum(qty) OVER (RANGE 1 PRECEDING) FROM s
-->                               ^

SELECT sum(qty) OVER nowhere FROM s
--> error: there is no window named nowhere
-->   SELECT sum(qty) OVER nowhere FROM s
-->                        ^^^^^^^

SELECT qty FROM s FOR UPDATE
--> error: expected the end of the query, found FOR
-->   SELECT qty FROM s FOR UPDATE
-->                     ^^^

SELECT qty FROM s TABLESAMPLE SYSTEM (10)
--> error: expected the end of the query, found TABLESAMPLE
-->   SELECT qty FROM s TABLESAMPLE SYSTEM (10)
-->                     ^^^^^^^^^^^
