SELECT cost FROM s
--> error: there is no column named "cost"; the stream has ts, item, qty, price, weight, paid
-->   SELECT cost FROM s
-->          ^^^^

SELECT * FROM s WHERE item = "tea"
--> error: there is no column named "tea" (text goes in single quotes); the stream has ts, item, qty, price, weight, paid
-->   SELECT * FROM s WHERE item = "tea"
-->                                ^^^^^

SELECT item, qty FROM s GROUP BY item
--> error: "qty" must be in GROUP BY or inside an aggregate
-->   SELECT item, qty FROM s GROUP BY item
-->                ^^^

SELECT window_start FROM TUMBLE(s, ts, INTERVAL '1 minute') GROUP BY item
--> error: "window_start" must be in GROUP BY or inside an aggregate
-->   SELECT window_start FROM TUMBLE(s, ts, INTERVAL '1 minute') GROUP BY
-->          ^^^^^^^^^^^^

SELECT * FROM s WHERE sum(qty) > 1
--> error: an aggregate is not allowed in WHERE
-->   SELECT * FROM s WHERE sum(qty) > 1
-->                         ^^^^^^^

SELECT * FROM s WHERE item > 5
--> error: text and integer do not go together; add a CAST
-->   SELECT * FROM s WHERE item > 5
-->                         ^^^^^^^^

SELECT * FROM s WHERE ts > 'yesterday'
--> error: cannot convert "yesterday" to timestamp
-->   SELECT * FROM s WHERE ts > 'yesterday'
-->                         ^^^^^^^^^^^^^^^^

SELECT sum(item) FROM s
--> error: sum takes a number, not text
-->   SELECT sum(item) FROM s
-->          ^^^^^^^^

SELECT sha1(item) FROM s
--> error: there is no function named sha1
-->   SELECT sha1(item) FROM s
-->          ^^^^^^^^^

SELECT * FROM s ORDER BY qty WINDOW SIZE 3
--> error: clauses go in the order WHERE, GROUP BY, HAVING, WINDOW, UNION, ORDER BY, LIMIT
-->   SELECT * FROM s ORDER BY qty WINDOW SIZE 3
-->                                ^^^^^^

SELECT * FROM s WINDOW SIZE 3, SLIDE EVERY 1
--> error: SLIDE EVERY asks for a continuous query, so give it to `sworn watch`
-->   SELECT * FROM s WINDOW SIZE 3, SLIDE EVERY 1
-->                               ^

SELECT * FROM s WINDOW SIZE 0
--> error: WINDOW SIZE is a number of rows or an interval, above zero
-->   SELECT * FROM s WINDOW SIZE 0
-->                               ^

SELECT * FROM TUMBLE(s, ts, INTERVAL '1 month 1 day')
--> error: a slide is whole months or a fixed length, and not both
-->   SELECT * FROM TUMBLE(s, ts, INTERVAL '1 month 1 day')
-->                                        ^^^^^^^^^^^^^^^

SELECT * FROM s FOR UPDATE
--> error: expected the end of the query, found FOR
-->   SELECT * FROM s FOR UPDATE
-->                   ^^^

SELECT * FROM s WHERE item @@ 'a'
--> error: the operator @@ is not supported for text and text
-->   SELECT * FROM s WHERE item @@ 'a'
-->                         ^^^^^^^^^^^

SELECT * FROM s WHERE
--> error: expected an expression, found the end of the query
-->   SELECT * FROM s WHERE
-->                        ^

DELETE FROM s
--> error: this makes a change, so give it to `sworn sql`
-->   DELETE FROM s
-->   ^^^^^^

SELECT qty ISNULL FROM s
--> error: expected the end of the query, found ISNULL
-->   SELECT qty ISNULL FROM s
-->              ^^^^^^

SELECT 100k FROM s
--> error: a number cannot run into a word
-->   SELECT 100k FROM s
-->             ^

SELECT qty + FROM s
--> error: expected an expression, found FROM
-->   SELECT qty + FROM s
-->                ^^^^

SELECT -qty ^ 2 FROM s
--> error: write -(x ^ y) or (-x) ^ y, to say which is meant
-->   SELECT -qty ^ 2 FROM s
-->           ^^^^^^^

SELECT * FROM s ORDER BY -1
--> error: expected an expression, or a position from 1 to 6
-->   SELECT * FROM s ORDER BY -1
-->                             ^

SELECT substring(item FROM '2' FOR '#') FROM s
--> error: substring with a pattern takes 2 arguments
-->   SELECT substring(item FROM '2' FOR '#') FROM s
-->                    ^^^^^^^^^^^^^^^^^^^^^

SELECT 'a'::bytea || 'b'::bytea FROM s
--> error: || joins text, not bytes and bytes
-->   SELECT 'a'::bytea || 'b'::bytea FROM s
-->          ^^^^^^^^^^^^^^^^^

SELECT to_char(ts, 'YYYY RM') FROM s
--> error: the pattern at "RM" is not supported; put plain letters in double quotes
-->   SELECT to_char(ts, 'YYYY RM') FROM s
-->          ^^^^^^^^^^^^^^^^^^^^^
