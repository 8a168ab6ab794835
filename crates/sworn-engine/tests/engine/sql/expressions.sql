SELECT * FROM s
--> ts | item | qty | price | weight | paid
--> 2026-03-01T09:00:05Z | tea | 2 | 3.50 | 1e16 | true
--> 2026-03-01T09:00:40Z | coffee | 1 | 4.25 | 1 | false
--> 2026-03-01T09:02:00Z | tea | NULL | 3.75 | -1e16 | NULL
--> 2026-03-01T09:01:10Z | Cake | 3 | NULL | 0.5 | true
--> NULL | NULL | -4 | 10.00 | NULL | false
--> 2099-01-01T00:00:00Z | tea | 6 | 3.50 | 0.25 | true

SELECT _seq, S.Item, qty * price AS total, qty / 2, qty / 2.0, qty % 4, -price FROM s
--> _seq | item | total | ?column? | ?column? | ?column? | ?column?
--> 0 | tea | 7.00 | 1 | 1 | 2 | -3.50
--> 1 | coffee | 4.25 | 0 | 0.5 | 1 | -4.25
--> 2 | tea | NULL | NULL | NULL | NULL | -3.75
--> 3 | Cake | NULL | 1 | 1.5 | 3 | NULL
--> 4 | NULL | -40.00 | -2 | -2 | 0 | -10.00
--> 5 | tea | 21.00 | 3 | 3 | 2 | -3.50

SELECT _seq FROM s WHERE NOT (qty > 1 OR price > 5)
--> _seq
--> 1

SELECT _seq, qty > 1 AND paid, qty > 1 OR paid, qty NOT IN (1, NULL), paid IS NOT TRUE FROM s
--> _seq | ?column? | ?column? | ?column? | ?column?
--> 0 | true | true | NULL | false
--> 1 | false | false | false | true
--> 2 | NULL | NULL | NULL | true
--> 3 | true | true | NULL | false
--> 4 | false | false | NULL | true
--> 5 | true | true | NULL | false

SELECT _seq FROM s WHERE item LIKE '_e%' OR item ILIKE 'c%E' AND item NOT LIKE '%\%'
--> _seq
--> 0
--> 1
--> 2
--> 3
--> 5

SELECT _seq FROM s WHERE price BETWEEN 3.501 AND '4.25' AND ts < '2026-03-01 10:01+01'
--> _seq
--> 1

SELECT CASE item WHEN 'tea' THEN 1 WHEN 'coffee' THEN 2.5 END, coalesce(price, qty, 0), nullif(qty, 2), greatest(qty, price) FROM s
--> case | coalesce | nullif | greatest
--> 1.0 | 3.50 | NULL | 3.50
--> 2.5 | 4.25 | 1 | 4.25
--> 1.0 | 3.75 | NULL | 3.75
--> NULL | 3.00 | 3 | 3.00
--> NULL | 10.00 | -4 | 10.00
--> 1.0 | 3.50 | 6 | 6.00

SELECT CAST(price AS integer), price::text || '!', CAST(qty AS decimal(4,1)), qty::boolean, '0.1'::double precision + 0.2 FROM s LIMIT 2
--> price | ?column? | qty | qty | ?column?
--> 4 | 3.50! | 2.0 | true | 0.30000000000000004
--> 4 | 4.25! | 1.0 | true | 0.30000000000000004

SELECT round(price, 1), trunc(-price), floor(-price), ceil(price), round(2.5::float), round(1250, -2), abs(-qty), sign(-qty) FROM s LIMIT 1
--> round | trunc | floor | ceil | round | round | abs | sign
--> 3.5 | -3 | -4 | 4 | 2 | 1300 | 2 | -1

SELECT sqrt(qty), power(qty, 10), ln(exp(1)), log(1000), mod(-7, qty), degrees(pi()), 1 / 3.0, 2e-3 FROM s LIMIT 1
--> sqrt | power | ln | log | mod | degrees | ?column? | ?column?
--> 1.4142135623730951 | 1024 | 1 | 3 | -1 | 180 | 0.3333333333333333 | 0.002

SELECT upper(item), length('né'), substring(item FROM 2 FOR 2), left(item, -1), right(item, 2), trim(BOTH 'ta' FROM item), reverse(item) FROM s LIMIT 2
--> upper | length | substring | left | right | trim | reverse
--> TEA | 2 | ea | te | ea | e | aet
--> COFFEE | 2 | of | coffe | ee | coffee | eeffoc

SELECT replace(item, 'e', 'EE'), position('e' IN item), split_part('a/b/c', '/', -1), concat(item, NULL, qty), item || NULL FROM s LIMIT 2
--> replace | position | split_part | concat | ?column?
--> tEEa | 2 | c | tea2 | NULL
--> coffEEEE | 5 | c | coffee1 | NULL

SELECT date_trunc('week', ts), date_trunc('quarter', ts), ts::date, date_bin('7 minutes', ts), ts - INTERVAL '1 month 1 day' FROM s LIMIT 1
--> date_trunc | date_trunc | ts | date_bin | ?column?
--> 2026-02-23T00:00:00Z | 2026-01-01T00:00:00Z | 2026-03-01T00:00:00Z | 2026-03-01T08:58:00Z | 2026-01-31T09:00:05Z

SELECT extract(dow FROM ts), extract(second FROM ts), extract(epoch FROM ts), to_timestamp(1.5), now(), now() - ts FROM s LIMIT 1
--> extract | extract | extract | to_timestamp | now | ?column?
--> 0 | 5 | 1772355605 | 1970-01-01T00:00:01.500Z | 2026-06-01T00:00:00Z | 91 days 14:59:55

SELECT 9223372036854775807 + qty FROM s
--> error: a result is out of range for a 64-bit integer (in the row with _seq = 0)

SELECT 6 / (qty - 3) FROM s
--> error: division by zero; NULLIF(x, 0) turns a zero divisor into null (in the row with _seq = 3)

SELECT _seq FROM s WHERE 6 / (qty - 3) > 0 AND qty <> 3
--> _seq
--> 5

SELECT 6 / (qty - 3) FROM s LIMIT 2
--> ?column?
--> -6
--> -3

SELECT item::integer FROM s
--> error: cannot convert "tea" to integer (in the row with _seq = 0)

SELECT CAST(price * 100 AS decimal(4,1)) FROM s
--> error: cannot convert "1000.00" to decimal(4,1) (in the row with _seq = 4)

SELECT sqrt(qty) FROM s
--> error: sqrt is not defined for its argument (in the row with _seq = 4)

SELECT 7 / nullif(qty, 0.0), sign(price) / 2, power(0.7, 2) * 100, log(2, 8), INTERVAL '1 year' + ts FROM s LIMIT 1
--> ?column? | ?column? | ?column? | log | ?column?
--> 3.5 | 0.5 | 49.00 | 3 | 2027-03-01T09:00:05Z

SELECT 'ΟΔΟΣΑ' ILIKE 'ΟΔΟΣ%', 'a%' ILIKE 'AX%' ESCAPE 'X', lpad(item, 6, 'ab'), rpad(item, 2) FROM s LIMIT 1
--> ?column? | ?column? | lpad | rpad
--> true | true | abatea | te

SELECT date(ts), to_char(ts, 'Dy DD Mon YYYY "at" HH24:MI:SS.MS, FMMonth') FROM s LIMIT 1
--> date | to_char
--> 2026-03-01T00:00:00Z | Sun 01 Mar 2026 at 09:00:05.000, March

SELECT -qty AS qty FROM s ORDER BY (qty) OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY
--> qty
--> -3
--> -2

SELECT ts::date - DATE '2026-02-01' AS a, '2026-03-04' - date(ts) AS b, ts::date + qty AS c, (1 + ts::date) - (ts::date - 7) AS d, ts - ts::date AS e FROM s LIMIT 1
--> a | b | c | d | e
--> 28 | 3 | 2026-03-03T00:00:00Z | 8 | 09:00:05

SELECT max(ts::date) - min(coalesce(ts::date, '2026-02-27')) AS a, sum(CASE WHEN paid THEN ts::date END - DATE '2026-02-28') AS b FROM s WHERE qty < 6
--> a | b
--> 2 | 2

SELECT 1>-1 AS a, 1>=+2 AS b, 1<>-+1 AS c, '[4, 5]'->>-1 AS d, 2*-3 AS e
--> a | b | c | d | e
--> true | false | true | 5 | -6
