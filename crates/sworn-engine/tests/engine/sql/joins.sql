SELECT a._seq, b._seq, a.item FROM s a JOIN s b ON a.item = b.item AND a._seq < b._seq
--> _seq | _seq | item
--> 0 | 2 | tea
--> 0 | 5 | tea
--> 2 | 5 | tea

SELECT * FROM s a LEFT JOIN s b USING (price, paid, ts, weight) WHERE a.qty < 2
--> price | paid | ts | weight | item | qty | item | qty
--> 4.25 | false | 2026-03-01T09:00:40Z | 1 | coffee | 1 | coffee | 1
--> 10.00 | false | NULL | NULL | NULL | -4 | NULL | NULL

SELECT qty, a.item, b.item FROM s a FULL JOIN s b USING (qty) WINDOW SIZE 4 ORDER BY qty
--> qty | item | item
--> -4 | NULL | NULL
--> 3 | Cake | Cake
--> 6 | tea | tea
--> NULL | tea | NULL
--> NULL | NULL | tea

-- Each side has the window that ends at the clock.
SELECT a.item, count(b.item) FROM s a LEFT JOIN s b ON a.qty = b.qty + 2 GROUP BY 1 WINDOW SIZE INTERVAL '90 seconds'
--> item | count
--> Cake | 1
--> coffee | 0
--> tea | 0

SELECT window_start, count(*) FROM TUMBLE(s, ts, '1 minute') a JOIN TUMBLE(s, ts, '1 minute') b USING (window_start) GROUP BY 1
--> window_start | count
--> 2026-03-01T09:00:00Z | 4
--> 2026-03-01T09:01:00Z | 1
--> 2026-03-01T09:02:00Z | 1
--> 2099-01-01T00:00:00Z | 1

SELECT a.qty, b.qty, c.qty FROM s a JOIN s b ON b.qty = a.qty + 1 RIGHT JOIN s c ON c.qty = b.qty + 1 WHERE c.qty > 1
--> qty | qty | qty
--> 1 | 2 | 3
--> NULL | NULL | 2
--> NULL | NULL | 6

EXPLAIN SELECT a.item FROM s a JOIN s b ON a.item = b.item WHERE b.price > 5
--> trees | used | rows_skipped | rows_summarised | rows_opened | why_opened | bytes | bytes_by_column | to_shrink
--> s: blocks | 3 | 0 | 0 | 6 | the query needs each matching row | 893 | NULL | NULL
--> s: spine nodes | 1 | 4 | 0 | 0 | NULL | 210 | NULL | NULL
--> s: blocks | 1 | 0 | 0 | 2 | the query needs each matching row | 0 | NULL | NULL

SELECT item, qty FROM s WHERE paid UNION ALL SELECT NULL, price FROM s WINDOW SIZE 2 ORDER BY qty DESC LIMIT 4
--> item | qty
--> NULL | 10.00
--> tea | 6.00
--> NULL | 3.50
--> Cake | 3.00

SELECT item FROM s a JOIN s b ON a.qty = b.qty
--> error: more than one stream has "item"; say which, as in b.item
-->   SELECT item FROM s a JOIN s b ON a.qty = b.qty
-->          ^^^^

SELECT 1 FROM s JOIN s ON true
--> error: s is named twice; give one an alias
-->   SELECT 1 FROM s JOIN s ON true
-->                        ^

SELECT item FROM s UNION ALL SELECT qty FROM s
--> error: in column "item", text and integer do not go together; add a CAST
-->   SELECT item FROM s UNION ALL SELECT qty FROM s
-->                      ^^^^^

SELECT item FROM s UNION ALL SELECT item, qty FROM s
--> error: each side must have as many columns
-->   SELECT item FROM s UNION ALL SELECT item, qty FROM s
-->                      ^^^^^

SELECT item FROM s UNION ALL SELECT item FROM s ORDER BY lower(item)
--> item
--> Cake
--> Cake
--> coffee
--> coffee
--> tea
--> tea
--> tea
--> tea
--> tea
--> tea
--> NULL
--> NULL
