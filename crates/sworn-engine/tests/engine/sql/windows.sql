SELECT _seq FROM s WHERE item = 'tea' WINDOW SIZE 4
--> _seq
--> 2
--> 5

SELECT _seq, ts FROM s WINDOW SIZE INTERVAL '80 seconds'
--> _seq | ts
--> 2 | 2026-03-01T09:02:00Z
--> 3 | 2026-03-01T09:01:10Z

SELECT window_start, window_end, count(*) FROM TUMBLE(s, ts, INTERVAL '1 minute') GROUP BY window_start
--> window_start | window_end | count
--> 2026-03-01T09:00:00Z | 2026-03-01T09:01:00Z | 2
--> 2026-03-01T09:01:00Z | 2026-03-01T09:02:00Z | 1
--> 2026-03-01T09:02:00Z | 2026-03-01T09:03:00Z | 1
--> 2099-01-01T00:00:00Z | 2099-01-01T00:01:00Z | 1

SELECT window_end, count(*), last(item) FROM HOP(s, ts, INTERVAL '1 minute', INTERVAL '90 seconds') WHERE _seq < 5 GROUP BY window_end
--> window_end | count | last
--> 2026-03-01T09:00:30Z | 1 | tea
--> 2026-03-01T09:01:30Z | 3 | Cake
--> 2026-03-01T09:02:30Z | 2 | tea
--> 2026-03-01T09:03:30Z | 1 | tea

SELECT item, window_start FROM HOP(s, ts, INTERVAL '1' MINUTE, INTERVAL '2' MINUTE) LIMIT 3
--> item | window_start
--> tea | 2026-03-01T08:59:00Z
--> tea | 2026-03-01T09:00:00Z
--> coffee | 2026-03-01T08:59:00Z

DESCRIBE s
--> column | type | role
--> _seq | integer | system
--> ts | timestamp | time
--> item | text |
--> qty | integer |
--> price | decimal(6,2) | index
--> weight | double |
--> paid | boolean |

EXPLAIN SELECT sum(qty) FROM s WHERE _seq < 4
--> trees | used | rows_skipped | rows_summarised | rows_opened | why_opened | bytes | bytes_by_column | to_shrink
--> spine nodes | 2 | 2 | 4 | 0 | NULL | 187 | NULL | NULL

EXPLAIN SELECT sum(qty) FROM s WHERE item = 'tea'
--> trees | used | rows_skipped | rows_summarised | rows_opened | why_opened | bytes | bytes_by_column | to_shrink
--> blocks | 3 | 0 | 0 | 6 | no index on item | 406 | NULL | NULL

EXPLAIN SELECT item, count(*) FROM s WHERE qty > 1 GROUP BY item
--> trees | used | rows_skipped | rows_summarised | rows_opened | why_opened | bytes | bytes_by_column | to_shrink
--> blocks | 3 | 0 | 0 | 6 | no index on qty | 406 | NULL | NULL

SELECT window_start, window_end, sum(qty) FROM HOP(s, _seq, 2, 3) GROUP BY 1, 2
--> window_start | window_end | sum
--> -1 | 2 | 3
--> 1 | 4 | 4
--> 3 | 6 | 5
--> 5 | 8 | 6

SELECT window_start, window_end, count(*) FROM TUMBLE(s, ts, INTERVAL '1 day', 'Pacific/Honolulu') GROUP BY 1, 2
--> window_start | window_end | count
--> 2026-02-28T10:00:00Z | 2026-03-01T10:00:00Z | 4
--> 2098-12-31T10:00:00Z | 2099-01-01T10:00:00Z | 1

SELECT count(*) FROM TUMBLE(s, _seq, 2, 'Europe/London')
--> error: windows of rows take no time zone
-->   SELECT count(*) FROM TUMBLE(s, _seq, 2, 'Europe/London')
-->                                           ^^^^^^^^^^^^^^^

SELECT count(*) FROM TUMBLE(s, ts, INTERVAL '1 day', 'Mars/Olympus')
--> error: there is no time zone named "Mars/Olympus"; write one as 'Europe/London'
-->   ECT count(*) FROM TUMBLE(s, ts, INTERVAL '1 day', 'Mars/Olympus')
-->                                                     ^^^^^^^^^^^^^^

SELECT window_start, window_end, count(*) FROM TUMBLE(s, ts, INTERVAL '1 week') WHERE ts < '2027-01-01' GROUP BY 1, 2
--> window_start | window_end | count
--> 2026-02-23T00:00:00Z | 2026-03-02T00:00:00Z | 4

SELECT window_start, count(*) FROM HOP(s, ts, INTERVAL '7 days', INTERVAL '2 weeks', 'America/New_York') WHERE ts < '2027-01-01' GROUP BY 1
--> window_start | count
--> 2026-02-16T05:00:00Z | 4
--> 2026-02-23T05:00:00Z | 4

SELECT bucket(ts, INTERVAL '1 week'), date_bin('2 weeks', ts), date_bin('1 week', ts, '2026-01-01') FROM s LIMIT 1
--> bucket | date_bin | date_bin
--> 2026-02-23T00:00:00Z | 2026-02-23T00:00:00Z | 2026-02-26T00:00:00Z
