SELECT ts AT TIME ZONE 'Asia/Tehran' AS a,
  ts AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'America/New_York' AS b,
  timezone('Europe/Paris', ts) AS c,
  ts AT TIME ZONE '+05:30' AS d,
  ts AT TIME ZONE 'UTC+3' AS e,
  ts AT TIME ZONE INTERVAL '-08:00' AS f,
  ts AT TIME ZONE 'utc' AS g,
  ts AT TIME ZONE 'EST' AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> 2026-03-01T12:30:05Z | 2026-03-01T23:00:05Z | 2026-03-01T10:00:05Z | 2026-03-01T03:30:05Z | 2026-03-01T06:00:05Z | 2026-03-01T01:00:05Z | 2026-03-01T09:00:05Z | 2026-03-01T04:00:05Z
--> 2026-03-01T12:32:00Z | 2026-03-01T23:02:00Z | 2026-03-01T10:02:00Z | 2026-03-01T03:32:00Z | 2026-03-01T06:02:00Z | 2026-03-01T01:02:00Z | 2026-03-01T09:02:00Z | 2026-03-01T04:02:00Z
--> 2026-03-01T12:31:10Z | 2026-03-01T23:01:10Z | 2026-03-01T10:01:10Z | 2026-03-01T03:31:10Z | 2026-03-01T06:01:10Z | 2026-03-01T01:01:10Z | 2026-03-01T09:01:10Z | 2026-03-01T04:01:10Z
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts AT TIME ZONE CASE WHEN paid THEN 'Asia/Tokyo' WHEN NOT paid THEN 'Europe/Lisbon' END AS a
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a
--> 2026-03-01T18:00:05Z
--> NULL
--> 2026-03-01T18:01:10Z
--> NULL

SELECT ts AT TIME ZONE 'Asia/Tokyo' > '2026-03-01 18:01' AS a,
  ts::date AT TIME ZONE 'UTC' AS b
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b
--> false | 2026-03-01T00:00:00Z
--> true | 2026-03-01T00:00:00Z
--> true | 2026-03-01T00:00:00Z
--> NULL | NULL

SELECT TIMESTAMP '2026-03-08 02:30' AT TIME ZONE 'America/New_York' AS a,
  TIMESTAMP '2026-11-01 01:30' AT TIME ZONE 'America/New_York' AS b,
  DATE '2026-07-01' AT TIME ZONE 'Asia/Tokyo' AS c,
  '2026-07-01 12:00' AT TIME ZONE 'Asia/Tokyo' AS d
FROM s LIMIT 1
--> a | b | c | d
--> 2026-03-08T07:30:00Z | 2026-11-01T06:30:00Z | 2026-07-01T09:00:00Z | 2026-07-01T21:00:00Z

SELECT date_trunc('month', ts, 'Pacific/Auckland') AS a,
  date_trunc('hour', ts, 'Asia/Kolkata') AS b,
  date_trunc('week', ts AT TIME ZONE 'Pacific/Honolulu') AS c,
  date_trunc('decade', ts) AS d,
  date_trunc('century', ts) AS e,
  date_trunc('millennium', ts) AS f,
  date_trunc('quarter', ts) AS g,
  date_trunc('day', ts) AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> 2026-02-28T11:00:00Z | 2026-03-01T08:30:00Z | 2026-02-23T00:00:00Z | 2020-01-01T00:00:00Z | 2001-01-01T00:00:00Z | 2001-01-01T00:00:00Z | 2026-01-01T00:00:00Z | 2026-03-01T00:00:00Z
--> 2026-02-28T11:00:00Z | 2026-03-01T08:30:00Z | 2026-02-23T00:00:00Z | 2020-01-01T00:00:00Z | 2001-01-01T00:00:00Z | 2001-01-01T00:00:00Z | 2026-01-01T00:00:00Z | 2026-03-01T00:00:00Z
--> 2026-02-28T11:00:00Z | 2026-03-01T08:30:00Z | 2026-02-23T00:00:00Z | 2020-01-01T00:00:00Z | 2001-01-01T00:00:00Z | 2001-01-01T00:00:00Z | 2026-01-01T00:00:00Z | 2026-03-01T00:00:00Z
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT date_trunc('month', ts::date) AS a
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a
--> 2026-03-01T00:00:00Z
--> 2026-03-01T00:00:00Z
--> 2026-03-01T00:00:00Z
--> NULL

SELECT date_trunc('milliseconds', TIMESTAMP '2026-01-01 01:02:03.456789') AS a,
  date_trunc('hour', TIMESTAMPTZ '2026-11-01 05:30Z', 'America/New_York') AS b
FROM s LIMIT 1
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
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> 21 | 202 | 3 | 5000 | 5000000 | 2461101 | 0 | 0
--> 21 | 202 | 3 | 0 | 0 | 2461101 | 0 | 0
--> 21 | 202 | 3 | 10000 | 10000000 | 2461101 | 0 | 0
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT extract(timezone_minute FROM ts) AS a,
  extract(hour FROM ts) AS b,
  extract(epoch FROM ts) AS c,
  extract(epoch FROM ts::date) AS d,
  extract(epoch FROM ts::timestamp) AS e,
  extract(dow FROM ts) AS f
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f
--> 0 | 9 | 1772355605 | 1772323200 | 1772355605 | 0
--> 0 | 9 | 1772355720 | 1772323200 | 1772355720 | 0
--> 0 | 9 | 1772355670 | 1772323200 | 1772355670 | 0
--> NULL | NULL | NULL | NULL | NULL | NULL

SELECT extract(day FROM ts - TIMESTAMPTZ '2020-01-01') AS a
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a
--> 2251
--> 2251
--> 2251
--> NULL

SELECT extract(year FROM INTERVAL '26 months') AS a,
  extract(month FROM INTERVAL '-26 months') AS b,
  extract(hour FROM INTERVAL '3 days 4:05:06') AS c,
  extract(epoch FROM INTERVAL '14 months 1 day') AS d,
  extract(second FROM INTERVAL '65.5 s') AS e,
  extract(quarter FROM INTERVAL '7 months') AS f
FROM s LIMIT 1
--> a | b | c | d | e | f
--> 2 | -2 | 4 | 36828000 | 5.5 | 3

SELECT ts::date AS a,
  ts::timestamp AS b,
  ts::date::timestamptz AS c,
  ts::date + qty AS d,
  ts::date - DATE '2026-01-01' AS e,
  ts::date - '2026-01-01' AS f,
  ts::date + INTERVAL '1 month 2 hours' AS g,
  ts + qty * INTERVAL '1 month' AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> 2026-03-01T00:00:00Z | 2026-03-01T09:00:05Z | 2026-03-01T00:00:00Z | 2026-03-03T00:00:00Z | 59 | 59 | 2026-04-01T02:00:00Z | 2026-05-01T09:00:05Z
--> 2026-03-01T00:00:00Z | 2026-03-01T09:02:00Z | 2026-03-01T00:00:00Z | NULL | 59 | 59 | 2026-04-01T02:00:00Z | NULL
--> 2026-03-01T00:00:00Z | 2026-03-01T09:01:10Z | 2026-03-01T00:00:00Z | 2026-03-04T00:00:00Z | 59 | 59 | 2026-04-01T02:00:00Z | 2026-06-01T09:01:10Z
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts - qty * INTERVAL '10 days' AS a,
  ts + INTERVAL '240 hours' AS b,
  ts + qty * INTERVAL '100 hours' AS c,
  ts + '10 days' AS d,
  ts + '240 hours' AS e,
  INTERVAL '1 month' + ts AS f,
  ts - INTERVAL '1 year 1 day 1 hour' AS g,
  ts - ts::date AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> 2026-02-09T09:00:05Z | 2026-03-11T09:00:05Z | 2026-03-09T17:00:05Z | 2026-03-11T09:00:05Z | 2026-03-11T09:00:05Z | 2026-04-01T09:00:05Z | 2025-02-28T08:00:05Z | 09:00:05
--> NULL | 2026-03-11T09:02:00Z | NULL | 2026-03-11T09:02:00Z | 2026-03-11T09:02:00Z | 2026-04-01T09:02:00Z | 2025-02-28T08:02:00Z | 09:02:00
--> 2026-01-30T09:01:10Z | 2026-03-11T09:01:10Z | 2026-03-13T21:01:10Z | 2026-03-11T09:01:10Z | 2026-03-11T09:01:10Z | 2026-04-01T09:01:10Z | 2025-02-28T08:01:10Z | 09:01:10
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT ts > DATE '2026-03-01' AS a,
  ts::date = '2026-03-01' AS b,
  ts < '2026-03-01 04:01' AS c,
  ts::date = '2026-03-01 +01' AS d,
  coalesce(ts, DATE '2000-01-01') AS e,
  CASE WHEN paid THEN ts::date ELSE ts::timestamp END AS f,
  greatest(ts, '2026-03-01 05:00') AS g,
  ts::timestamp - ts AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> true | true | false | true | 2026-03-01T09:00:05Z | 2026-03-01T00:00:00Z | 2026-03-01T09:00:05Z | 00:00:00
--> true | true | false | true | 2026-03-01T09:02:00Z | 2026-03-01T09:02:00Z | 2026-03-01T09:02:00Z | 00:00:00
--> true | true | false | true | 2026-03-01T09:01:10Z | 2026-03-01T00:00:00Z | 2026-03-01T09:01:10Z | 00:00:00
--> NULL | NULL | NULL | NULL | 2000-01-01T00:00:00Z | NULL | 2026-03-01T05:00:00Z | NULL

SELECT INTERVAL '1 month' * 1.5 AS a,
  INTERVAL '1 year' / 5 AS b,
  -INTERVAL '1 month -1 day' AS c,
  INTERVAL '1' YEAR AS d,
  INTERVAL '3' MONTH AS e,
  INTERVAL '1-2' YEAR TO MONTH AS f,
  INTERVAL '1 02:03:04' DAY TO SECOND AS g,
  '2 weeks ago'::interval AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 1 mon 15 days | 2 mons 12 days | -1 mons +1 day | 1 year | 3 mons | 1 year 2 mons | 1 day 02:03:04 | -14 days

SELECT 'P1Y2M3DT4H5M6S'::interval AS a,
  INTERVAL '90' AS b,
  '0 years 0 mons 1 days 0 hours 0 mins 0.0 secs'::interval AS c,
  INTERVAL '1 month' > INTERVAL '29 days' AS d,
  INTERVAL '1 month' + '1 day' AS e,
  INTERVAL '1 decade' AS f,
  INTERVAL '1.5 years' AS g,
  justify_interval(INTERVAL '65 days') AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 1 year 2 mons 3 days 04:05:06 | 00:01:30 | 1 day | true | 1 mon 1 day | 10 years | 1 year 6 mons | 2 mons 5 days

SELECT INTERVAL '1:30' AS a
FROM s LIMIT 1
--> a
--> 01:30:00

SELECT age(ts, TIMESTAMPTZ '1990-05-31 12:00Z') AS a,
  ts + make_interval(hours => 300) AS b,
  isfinite(ts) AS c
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c
--> 35 years 9 mons 21:00:05 | 2026-03-13T21:00:05Z | true
--> 35 years 9 mons 21:02:00 | 2026-03-13T21:02:00Z | true
--> 35 years 9 mons 21:01:10 | 2026-03-13T21:01:10Z | true
--> NULL | NULL | NULL

SELECT age(DATE '2001-04-10', DATE '1957-06-13') AS a,
  age(TIMESTAMP '2024-01-31', TIMESTAMP '2024-03-01 01:00') AS b,
  make_date(2024, 2, 29) AS c,
  make_timestamp(2024, 1, 2, 3, 4, 5.5) AS d,
  make_timestamptz(2024, 7, 2, 3, 4, 5) AS e,
  make_timestamptz(2024, 7, 2, 3, 4, 5, 'Asia/Tokyo') AS f,
  make_interval(1, 2, 0, 3) AS g
FROM s LIMIT 1
--> a | b | c | d | e | f | g
--> 43 years 9 mons 27 days | -1 mons -1 days -01:00:00 | 2024-02-29T00:00:00Z | 2024-01-02T03:04:05.500Z | 2024-07-02T03:04:05Z | 2024-07-01T18:04:05Z | 1 year 2 mons 3 days

SELECT (ts, INTERVAL '1 minute') OVERLAPS (TIMESTAMPTZ '2026-03-01 09:01Z', TIMESTAMPTZ '2026-03-01 09:01:30Z') AS a,
  (ts, ts) OVERLAPS (ts, ts) AS b
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b
--> true | true
--> false | true
--> true | true
--> NULL | NULL

SELECT (DATE '2001-02-16', DATE '2001-12-21') OVERLAPS (DATE '2001-12-21', DATE '2002-10-30') AS a
FROM s LIMIT 1
--> a
--> false

SELECT '2020-01-01 +01'::timestamptz AS a,
  '2020-01-01 +01'::date AS b,
  '2020-1-5 3:04'::timestamp AS c,
  'January 8, 1999'::date AS d,
  '8 Jan 1999 4:05 PM'::timestamp AS e,
  '1/8/1999'::date AS f,
  '1999/01/08'::date AS g,
  '08-Jan-1999'::date AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 2019-12-31T23:00:00Z | 2020-01-01T00:00:00Z | 2020-01-05T03:04:00Z | 1999-01-08T00:00:00Z | 1999-01-08T16:05:00Z | 1999-01-08T00:00:00Z | 1999-01-08T00:00:00Z | 1999-01-08T00:00:00Z

SELECT '19990108'::date AS a,
  '2020-06-01 12:00 Europe/Paris'::timestamptz AS b,
  '2020-06-01 12:00:00 UTC'::timestamptz AS c,
  '2020-06-01 12:00:00 +0530'::timestamptz AS d,
  'epoch'::timestamptz AS e,
  '2020-06-01 24:00'::timestamp AS f,
  'Fri Jan 08 04:05:06 1999'::timestamp AS g,
  TIMESTAMP WITH TIME ZONE '2020-06-01 12:00' AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 1999-01-08T00:00:00Z | 2020-06-01T10:00:00Z | 2020-06-01T12:00:00Z | 2020-06-01T06:30:00Z | 1970-01-01T00:00:00Z | 2020-06-02T00:00:00Z | 1999-01-08T04:05:06Z | 2020-06-01T12:00:00Z

SELECT '2020-06-01 12:00:00.5678'::timestamp(2) AS a,
  '2020-06-01 12:00:00.5'::timestamp(0) with time zone AS b
FROM s LIMIT 1
--> a | b
--> 2020-06-01T12:00:00.570Z | 2020-06-01T12:00:01Z

SELECT to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.US TZ OF TZH:TZM') AS a,
  to_char(ts, 'Month|MONTH|month|Mon|MON|Day|DAY|Dy|dy|FMMonth|FMDD|FMMM|DDth|FMDDTH|Q|W|WW|IW|ID|D|DDD|J|CC|SSSS|HH12 am|A.M.|yyyy|yy|Y|IYYY|FF2|FMHH24|FMMS') AS b,
  to_char(ts::date, 'YYYY "Q"Q "a\"b" hh24') AS c,
  to_char(ts AT TIME ZONE 'Asia/Tokyo', 'dd.mm.yyyy hh24:mi') AS d,
  to_char(ts, 'YYYY-MM-DDTHH24') AS e,
  to_char(ts, 'week of YYYY') AS f
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f
--> 2026-03-01T09:00:05.000000 UTC +00 +00:00 | March    |MARCH    |march    |Mar|MAR|Sunday   |SUNDAY   |Sun|sun|March|1|3|01st|1ST|1|1|09|09|7|1|060|2461101|21|32405|09 am|A.M.|2026|26|6|2026|00|9|000 | 2026 Q1 a"b 00 | 01.03.2026 18:00 | 2026-03-01STH24 | 1eek +00 2026
--> 2026-03-01T09:02:00.000000 UTC +00 +00:00 | March    |MARCH    |march    |Mar|MAR|Sunday   |SUNDAY   |Sun|sun|March|1|3|01st|1ST|1|1|09|09|7|1|060|2461101|21|32520|09 am|A.M.|2026|26|6|2026|00|9|000 | 2026 Q1 a"b 00 | 01.03.2026 18:02 | 2026-03-01STH24 | 1eek +00 2026
--> 2026-03-01T09:01:10.000000 UTC +00 +00:00 | March    |MARCH    |march    |Mar|MAR|Sunday   |SUNDAY   |Sun|sun|March|1|3|01st|1ST|1|1|09|09|7|1|060|2461101|21|32470|09 am|A.M.|2026|26|6|2026|00|9|000 | 2026 Q1 a"b 00 | 01.03.2026 18:01 | 2026-03-01STH24 | 1eek +00 2026
--> NULL | NULL | NULL | NULL | NULL | NULL

SELECT to_timestamp('2024-03-05 14:07', 'YYYY-MM-DD HH24:MI') AS a,
  to_timestamp('05 Dec 2000', 'DD Mon YYYY') AS b,
  to_date('20240305', 'YYYYMMDD') AS c,
  to_date('3/5/24', 'MM/DD/YY') AS d,
  to_timestamp('2024-03-05 02:07 PM', 'YYYY-MM-DD HH12:MI AM') AS e,
  to_timestamp('2024-03-05 12:07:01.5', 'YYYY-MM-DD HH:MI:SS.MS') AS f,
  to_timestamp('2024-03-05 14:07 -03:30', 'YYYY-MM-DD HH24:MI TZH:TZM') AS g,
  to_date('2024-03-05 10:00', 'YYYY-MM-DD') AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 2024-03-05T14:07:00Z | 2000-12-05T00:00:00Z | 2024-03-05T00:00:00Z | 2024-03-05T00:00:00Z | 2024-03-05T14:07:00Z | 2024-03-05T00:07:01.500Z | 2024-03-05T17:37:00Z | 2024-03-05T00:00:00Z

SELECT to_date('2024-03', 'YYYY-MM-DD') AS a,
  to_date('March 5th, 2024', 'Month DDth, YYYY') AS b,
  to_date('2024 065', 'YYYY DDD') AS c,
  to_timestamp('2024-03-05T14:07:01Z', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS d,
  to_date('2000    JUN', 'YYYY MON') AS e,
  to_date('2000JUN', 'YYYY///MON') AS f,
  to_date('2000/JUN', 'YYYY MON') AS g,
  to_timestamp('10/Oct/2000:13:55:36 -0700', 'DD/Mon/YYYY:HH24:MI:SS TZHTZM') AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> 2024-03-01T00:00:00Z | 2024-03-05T00:00:00Z | 2024-03-05T00:00:00Z | 2024-03-05T14:07:01Z | 2000-06-01T00:00:00Z | 2000-06-01T00:00:00Z | 2000-06-01T00:00:00Z | 2000-10-10T20:55:36Z

SELECT to_timestamp('Tuesday 2024-03-05', 'Day YYYY-MM-DD') AS a,
  to_timestamp(1700000000) AS b
FROM s LIMIT 1
--> a | b
--> 2024-03-05T00:00:00Z | 2023-11-14T22:13:20Z

SELECT date_bin('15 minutes', ts, TIMESTAMPTZ '2001-01-01 00:05Z') AS a,
  date_bin('1 day', ts::timestamp, '2001-01-01 06:00') AS b,
  date_bin('1 day', ts, '2001-01-01') AS c,
  to_json(ts) AS d,
  to_json(ts::date) AS e,
  to_json(ts::timestamp) AS f,
  ts::date = ANY('{2026-03-01,2026-02-28}') AS g,
  ts > ANY(ARRAY[DATE '2026-03-02']) AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> 2026-03-01T08:50:00Z | 2026-03-01T06:00:00Z | 2026-03-01T00:00:00Z | "2026-03-01T09:00:05+00:00" | "2026-03-01" | "2026-03-01T09:00:05" | true | false
--> 2026-03-01T08:50:00Z | 2026-03-01T06:00:00Z | 2026-03-01T00:00:00Z | "2026-03-01T09:02:00+00:00" | "2026-03-01" | "2026-03-01T09:02:00" | true | false
--> 2026-03-01T08:50:00Z | 2026-03-01T06:00:00Z | 2026-03-01T00:00:00Z | "2026-03-01T09:01:10+00:00" | "2026-03-01" | "2026-03-01T09:01:10" | true | false
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT (ARRAY[ts::date])[1] AS a
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a
--> 2026-03-01T00:00:00Z
--> 2026-03-01T00:00:00Z
--> 2026-03-01T00:00:00Z
--> NULL

SELECT ('{2026-03-01}'::timestamptz[])[1] AS a
FROM s LIMIT 1
--> a
--> 2026-03-01T00:00:00Z

SELECT time_bucket('1 week', ts) AS a, time_bucket('2 months', ts) AS b, time_bucket('1 day', ts, 'Asia/Tokyo') AS c,
  time_bucket('1 hour', ts, INTERVAL '10 minutes') AS d, time_bucket('1 year', ts, TIMESTAMPTZ '2000-04-01') AS e, time_bucket(5, qty) AS f
FROM s LIMIT 1
--> a | b | c | d | e | f
--> 2026-02-23T00:00:00Z | 2026-03-01T00:00:00Z | 2026-02-28T15:00:00Z | 2026-03-01T08:10:00Z | 2025-04-01T00:00:00Z | 0

SELECT current_date AS a, localtimestamp AS b, age(DATE '2000-02-29') AS c FROM s LIMIT 1
--> a | b | c
--> 2026-06-01T00:00:00Z | 2026-06-01T00:00:00Z | 26 years 3 mons 1 day

SELECT window_start, window_end, count(*) FROM HOP(s, ts, '1 month', '2 months', 'Asia/Tokyo') GROUP BY 1, 2
--> window_start | window_end | count
--> 2026-01-31T15:00:00Z | 2026-03-31T15:00:00Z | 4
--> 2026-02-28T15:00:00Z | 2026-04-30T15:00:00Z | 4
--> 2098-11-30T15:00:00Z | 2099-01-31T15:00:00Z | 1
--> 2098-12-31T15:00:00Z | 2099-02-28T15:00:00Z | 1

SELECT window_start, window_end, count(*) FROM TUMBLE(s, ts, '1 hour', 'Asia/Kolkata') GROUP BY 1, 2
--> window_start | window_end | count
--> 2026-03-01T08:30:00Z | 2026-03-01T09:30:00Z | 4
--> 2098-12-31T23:30:00Z | 2099-01-01T00:30:00Z | 1

SELECT * FROM HOP(s, ts, '1 day', '1 month')
--> error: the size and the slide must both be months, or neither
-->   SELECT * FROM HOP(s, ts, '1 day', '1 month')
-->                            ^^^^^^^

SELECT ts AT TIME ZONE 'Mars/Olympus' FROM s
--> error: there is no time zone named "Mars/Olympus"; write one as 'Europe/London'
-->   SELECT ts AT TIME ZONE 'Mars/Olympus' FROM s
-->          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

SELECT to_date('2024-02-30', 'YYYY-MM-DD') FROM s
--> error: "2024-02-30" is no time in the format "YYYY-MM-DD" (in the row with _seq = 0)

SELECT date_bin('1 month', ts) FROM s
--> error: months and years vary in length; give a number of days
-->   SELECT date_bin('1 month', ts) FROM s
-->          ^^^^^^^^^^^^^^^^^^^^^^
