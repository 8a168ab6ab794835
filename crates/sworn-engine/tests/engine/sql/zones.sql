SELECT date_trunc('month', ts, 'Pacific/Auckland') AS a,
  date_trunc('hour', ts, 'Asia/Kolkata') AS b,
  date_trunc('week', ts AT TIME ZONE 'Pacific/Honolulu') AS c,
  date_trunc('decade', ts) AS d,
  date_trunc('century', ts) AS e,
  date_trunc('millennium', ts) AS f,
  date_trunc('quarter', ts) AS g,
  date_trunc('day', ts) AS h
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 2026-02-28T11:00:00Z | 2026-03-01T08:30:00Z | 2026-02-23T00:00:00Z | 2020-01-01T03:30:00Z | 2001-01-01T03:30:00Z | 2001-01-01T03:30:00Z | 2026-01-01T03:30:00Z | 2026-03-01T03:30:00Z
--> 2026-02-28T11:00:00Z | 2026-03-01T08:30:00Z | 2026-02-23T00:00:00Z | 2020-01-01T03:30:00Z | 2001-01-01T03:30:00Z | 2001-01-01T03:30:00Z | 2026-01-01T03:30:00Z | 2026-03-01T03:30:00Z
--> 2026-02-28T11:00:00Z | 2026-03-01T08:30:00Z | 2026-02-23T00:00:00Z | 2020-01-01T03:30:00Z | 2001-01-01T03:30:00Z | 2001-01-01T03:30:00Z | 2026-01-01T03:30:00Z | 2026-03-01T03:30:00Z
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT date_trunc('month', ts::date) AS a
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a
--> 2026-03-01T03:30:00Z
--> 2026-03-01T03:30:00Z
--> 2026-03-01T03:30:00Z
--> NULL

SELECT date_trunc('milliseconds', TIMESTAMP '2026-01-01 01:02:03.456789') AS a,
  date_trunc('hour', TIMESTAMPTZ '2026-11-01 05:30Z', 'America/New_York') AS b
FROM s LIMIT 1 WITH (timezone = 'America/St_Johns')
--> a | b
--> 2026-01-01T01:02:03.456Z | 2026-11-01T05:00:00Z

SELECT extract(century FROM ts) AS a,
  extract(decade FROM ts) AS b,
  extract(millennium FROM ts) AS c,
  extract(milliseconds FROM ts) AS d,
  extract(microseconds FROM ts) AS e,
  extract(julian FROM ts::date) AS f,
  extract(timezone FROM ts) AS g,
  extract(timezone_hour FROM ts) AS h
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 21 | 202 | 3 | 5000 | 5000000 | 2461101 | -12600 | -3
--> 21 | 202 | 3 | 0 | 0 | 2461101 | -12600 | -3
--> 21 | 202 | 3 | 10000 | 10000000 | 2461101 | -12600 | -3
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT extract(timezone_minute FROM ts) AS a,
  extract(hour FROM ts) AS b,
  extract(epoch FROM ts) AS c,
  extract(epoch FROM ts::date) AS d,
  extract(epoch FROM ts::timestamp) AS e,
  extract(dow FROM ts) AS f
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f
--> -30 | 5 | 1772355605 | 1772323200 | 1772343005 | 0
--> -30 | 5 | 1772355720 | 1772323200 | 1772343120 | 0
--> -30 | 5 | 1772355670 | 1772323200 | 1772343070 | 0
--> NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts::date AS a,
  ts::timestamp AS b,
  ts::date::timestamptz AS c,
  ts::date + qty AS d,
  ts::date - DATE '2026-01-01' AS e,
  ts::date - '2026-01-01' AS f,
  ts::date + INTERVAL '1 month 2 hours' AS g,
  ts + qty * INTERVAL '1 month' AS h
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 2026-03-01T00:00:00Z | 2026-03-01T05:30:05Z | 2026-03-01T03:30:00Z | 2026-03-03T00:00:00Z | 59 | 59 | 2026-04-01T02:00:00Z | 2026-05-01T08:00:05Z
--> 2026-03-01T00:00:00Z | 2026-03-01T05:32:00Z | 2026-03-01T03:30:00Z | NULL | 59 | 59 | 2026-04-01T02:00:00Z | NULL
--> 2026-03-01T00:00:00Z | 2026-03-01T05:31:10Z | 2026-03-01T03:30:00Z | 2026-03-04T00:00:00Z | 59 | 59 | 2026-04-01T02:00:00Z | 2026-06-01T08:01:10Z
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts - qty * INTERVAL '10 days' AS a,
  ts + INTERVAL '240 hours' AS b,
  ts + qty * INTERVAL '100 hours' AS c,
  ts + '10 days' AS d,
  ts + '240 hours' AS e,
  INTERVAL '1 month' + ts AS f,
  ts - INTERVAL '1 year 1 day 1 hour' AS g,
  ts - ts::date AS h
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 2026-02-09T09:00:05Z | 2026-03-11T09:00:05Z | 2026-03-09T17:00:05Z | 2026-03-11T08:00:05Z | 2026-03-11T09:00:05Z | 2026-04-01T08:00:05Z | 2025-02-28T08:00:05Z | 05:30:05
--> NULL | 2026-03-11T09:02:00Z | NULL | 2026-03-11T08:02:00Z | 2026-03-11T09:02:00Z | 2026-04-01T08:02:00Z | 2025-02-28T08:02:00Z | 05:32:00
--> 2026-01-30T09:01:10Z | 2026-03-11T09:01:10Z | 2026-03-13T21:01:10Z | 2026-03-11T08:01:10Z | 2026-03-11T09:01:10Z | 2026-04-01T08:01:10Z | 2025-02-28T08:01:10Z | 05:31:10
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts > DATE '2026-03-01' AS a,
  ts::date = '2026-03-01' AS b,
  ts < '2026-03-01 04:01' AS c,
  ts::date = '2026-03-01 +01' AS d,
  coalesce(ts, DATE '2000-01-01') AS e,
  CASE WHEN paid THEN ts::date ELSE ts::timestamp END AS f,
  greatest(ts, '2026-03-01 05:00') AS g,
  ts::timestamp - ts AS h
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> true | true | false | true | 2026-03-01T09:00:05Z | 2026-03-01T00:00:00Z | 2026-03-01T09:00:05Z | 00:00:00
--> true | true | false | true | 2026-03-01T09:02:00Z | 2026-03-01T05:32:00Z | 2026-03-01T09:02:00Z | 00:00:00
--> true | true | false | true | 2026-03-01T09:01:10Z | 2026-03-01T00:00:00Z | 2026-03-01T09:01:10Z | 00:00:00
--> NULL | NULL | NULL | NULL | 2000-01-01T03:30:00Z | NULL | 2026-03-01T08:30:00Z | NULL

SELECT age(ts, TIMESTAMPTZ '1990-05-31 12:00Z') AS a,
  ts + make_interval(hours => 300) AS b,
  isfinite(ts) AS c
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c
--> 35 years 9 mons 20:00:05 | 2026-03-13T21:00:05Z | true
--> 35 years 9 mons 20:02:00 | 2026-03-13T21:02:00Z | true
--> 35 years 9 mons 20:01:10 | 2026-03-13T21:01:10Z | true
--> NULL | NULL | NULL

SELECT age(DATE '2001-04-10', DATE '1957-06-13') AS a,
  age(TIMESTAMP '2024-01-31', TIMESTAMP '2024-03-01 01:00') AS b,
  make_date(2024, 2, 29) AS c,
  make_timestamp(2024, 1, 2, 3, 4, 5.5) AS d,
  make_timestamptz(2024, 7, 2, 3, 4, 5) AS e,
  make_timestamptz(2024, 7, 2, 3, 4, 5, 'Asia/Tokyo') AS f,
  make_interval(1, 2, 0, 3) AS g
FROM s LIMIT 1 WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g
--> 43 years 9 mons 27 days | -1 mons -1 days -01:00:00 | 2024-02-29T00:00:00Z | 2024-01-02T03:04:05.500Z | 2024-07-02T05:34:05Z | 2024-07-01T18:04:05Z | 1 year 2 mons 3 days

SELECT '2020-01-01 +01'::timestamptz AS a,
  '2020-01-01 +01'::date AS b,
  '2020-1-5 3:04'::timestamp AS c,
  'January 8, 1999'::date AS d,
  '8 Jan 1999 4:05 PM'::timestamp AS e,
  '1/8/1999'::date AS f,
  '1999/01/08'::date AS g,
  '08-Jan-1999'::date AS h
FROM s LIMIT 1 WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 2019-12-31T23:00:00Z | 2020-01-01T00:00:00Z | 2020-01-05T03:04:00Z | 1999-01-08T00:00:00Z | 1999-01-08T16:05:00Z | 1999-01-08T00:00:00Z | 1999-01-08T00:00:00Z | 1999-01-08T00:00:00Z

SELECT '19990108'::date AS a,
  '2020-06-01 12:00 Europe/Paris'::timestamptz AS b,
  '2020-06-01 12:00:00 UTC'::timestamptz AS c,
  '2020-06-01 12:00:00 +0530'::timestamptz AS d,
  'epoch'::timestamptz AS e,
  '2020-06-01 24:00'::timestamp AS f,
  '2020-06-01 12:00+02'::timestamp AS g,
  'Fri Jan 08 04:05:06 1999'::timestamp AS h
FROM s LIMIT 1 WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 1999-01-08T00:00:00Z | 2020-06-01T10:00:00Z | 2020-06-01T12:00:00Z | 2020-06-01T06:30:00Z | 1970-01-01T00:00:00Z | 2020-06-02T00:00:00Z | 2020-06-01T12:00:00Z | 1999-01-08T04:05:06Z

SELECT TIMESTAMP WITH TIME ZONE '2020-06-01 12:00' AS a,
  '2020-06-01 12:00:00.5678'::timestamp(2) AS b,
  '2020-06-01 12:00:00.5'::timestamp(0) with time zone AS c
FROM s LIMIT 1 WITH (timezone = 'America/St_Johns')
--> a | b | c
--> 2020-06-01T14:30:00Z | 2020-06-01T12:00:00.570Z | 2020-06-01T14:30:01Z

SELECT to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.US TZ OF TZH:TZM') AS a,
  to_char(ts, 'Month|MONTH|month|Mon|MON|Day|DAY|Dy|dy|FMMonth|FMDD|FMMM|DDth|FMDDTH|Q|W|WW|IW|ID|D|DDD|J|CC|SSSS|HH12 am|A.M.|yyyy|yy|Y|IYYY|FF2|FMHH24|FMMS') AS b,
  to_char(ts::date, 'YYYY "Q"Q "a\"b" hh24') AS c,
  to_char(ts AT TIME ZONE 'Asia/Tokyo', 'dd.mm.yyyy hh24:mi') AS d,
  to_char(ts, 'YYYY-MM-DDTHH24') AS e,
  to_char(ts, 'week of YYYY') AS f
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f
--> 2026-03-01T05:30:05.000000 NST -03:30 -03:30 | March    |MARCH    |march    |Mar|MAR|Sunday   |SUNDAY   |Sun|sun|March|1|3|01st|1ST|1|1|09|09|7|1|060|2461101|21|19805|05 am|A.M.|2026|26|6|2026|00|5|000 | 2026 Q1 a"b 00 | 01.03.2026 18:00 | 2026-03-01STH24 | 1eek -03:30 2026
--> 2026-03-01T05:32:00.000000 NST -03:30 -03:30 | March    |MARCH    |march    |Mar|MAR|Sunday   |SUNDAY   |Sun|sun|March|1|3|01st|1ST|1|1|09|09|7|1|060|2461101|21|19920|05 am|A.M.|2026|26|6|2026|00|5|000 | 2026 Q1 a"b 00 | 01.03.2026 18:02 | 2026-03-01STH24 | 1eek -03:30 2026
--> 2026-03-01T05:31:10.000000 NST -03:30 -03:30 | March    |MARCH    |march    |Mar|MAR|Sunday   |SUNDAY   |Sun|sun|March|1|3|01st|1ST|1|1|09|09|7|1|060|2461101|21|19870|05 am|A.M.|2026|26|6|2026|00|5|000 | 2026 Q1 a"b 00 | 01.03.2026 18:01 | 2026-03-01STH24 | 1eek -03:30 2026
--> NULL | NULL | NULL | NULL | NULL | NULL

SELECT date_bin('15 minutes', ts, TIMESTAMPTZ '2001-01-01 00:05Z') AS a,
  date_bin('1 day', ts::timestamp, '2001-01-01 06:00') AS b,
  date_bin('1 day', ts, '2001-01-01') AS c,
  to_json(ts) AS d,
  to_json(ts::date) AS e,
  to_json(ts::timestamp) AS f,
  ts::text AS g,
  ts::date || '!' AS h
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c | d | e | f | g | h
--> 2026-03-01T08:50:00Z | 2026-02-28T06:00:00Z | 2026-03-01T03:30:00Z | "2026-03-01T05:30:05-03:30" | "2026-03-01" | "2026-03-01T05:30:05" | 2026-03-01 05:30:05-03:30 | 2026-03-01!
--> 2026-03-01T08:50:00Z | 2026-02-28T06:00:00Z | 2026-03-01T03:30:00Z | "2026-03-01T05:32:00-03:30" | "2026-03-01" | "2026-03-01T05:32:00" | 2026-03-01 05:32:00-03:30 | 2026-03-01!
--> 2026-03-01T08:50:00Z | 2026-02-28T06:00:00Z | 2026-03-01T03:30:00Z | "2026-03-01T05:31:10-03:30" | "2026-03-01" | "2026-03-01T05:31:10" | 2026-03-01 05:31:10-03:30 | 2026-03-01!
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts::date = ANY('{2026-03-01,2026-02-28}') AS a,
  ts > ANY(ARRAY[DATE '2026-03-02']) AS b,
  (ARRAY[ts::date])[1] AS c
FROM s WHERE _seq IN (0, 2, 3, 4) WITH (timezone = 'America/St_Johns')
--> a | b | c
--> true | false | 2026-03-01T00:00:00Z
--> true | false | 2026-03-01T00:00:00Z
--> true | false | 2026-03-01T00:00:00Z
--> NULL | NULL | NULL

SELECT ('{2026-03-01}'::timestamptz[])[1] AS a
FROM s LIMIT 1 WITH (timezone = 'America/St_Johns')
--> a
--> 2026-03-01T03:30:00Z

SELECT to_timestamp('2024-07-01', 'YYYY-MM-DD') AS a WITH (timezone = 'Europe/Berlin')
--> a
--> 2024-06-30T22:00:00Z

SELECT extract(epoch FROM g) AS a, g FROM generate_series(DATE '2024-03-31', DATE '2024-04-01', INTERVAL '1 day') g
WITH (timezone = 'Europe/London')
--> a | g
--> 1711843200 | 2024-03-31T00:00:00Z
--> 1711926000 | 2024-03-31T23:00:00Z

SELECT t + n * INTERVAL '24 hours' AS a, t + n * INTERVAL '1 day' AS b, t - (n || ' days')::interval AS c
FROM (VALUES (TIMESTAMPTZ '2024-03-30 12:00Z', 1)) v(t, n) WITH (timezone = 'Europe/London')
--> a | b | c
--> 2024-03-31T12:00:00Z | 2024-03-31T11:00:00Z | 2024-03-29T12:00:00Z

SELECT t + (n || ' hours')::interval
FROM (VALUES (TIMESTAMPTZ '2024-03-30 12:00Z', 24)) v(t, n) WITH (timezone = 'Europe/London')
--> error: the clocks change within a computed interval, which may be of days or of hours; add n * INTERVAL '1 day' or n * INTERVAL '1 hour'
