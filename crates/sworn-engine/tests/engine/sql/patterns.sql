SELECT item ~ '^t' AS a,
  item ~* '^c' AS b,
  item !~ 'e$' AS c,
  item !~* 'CAKE' AS d,
  item OPERATOR(pg_catalog.~) '^(tea)$' AS e,
  item OPERATOR(pg_catalog.~) '^(tea)$' COLLATE pg_catalog.default AS f,
  item ~~ 't%' AS g,
  item !~~* 'c%' AS h
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f | g | h
--> true | false | true | true | true | true | true | true
--> true | false | true | true | true | true | true | true
--> false | true | false | false | false | false | false | false
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT item SIMILAR TO '(t|c)%e_?' AS a,
  item NOT SIMILAR TO '%[[:upper:]]%' AS b
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b
--> true | true
--> true | true
--> false | false
--> NULL | NULL

SELECT 'a.c' SIMILAR TO 'a.c' AS a,
  'a%' SIMILAR TO 'a#%' ESCAPE '#' AS b,
  'é' ~ '^\w$' AS c,
  'É' ~* 'é' AS d,
  'a b' ~ '\ya\y' AS e,
  E'a\nb' ~ 'a.b' AS f,
  E'a\nb' ~ '(?n)^b' AS g,
  'a]' ~ '[]a]{2}' AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> true | true | true | true | true | true | true | true

SELECT 'a-' ~ '^[a-]+$' AS a,
  'a{' ~ 'a{' AS b,
  '&' ~ '[a&&b]' AS c,
  '5' ~ '[^\D]' AS d,
  '' ~ '' AS e,
  'a' ~ '()' AS f,
  'a' ~ 'a|' AS g
FROM s LIMIT 1
--> a | b | c | d | e | f | g
--> true | true | true | true | true | true | true

SELECT substring(item FROM '[aeiou]+') AS a,
  regexp_replace(item, '[aeiou]', '<\&>', 'g') AS b,
  regexp_like(item, 'A', 'i') AS c,
  item LIKE '%e%e%' AS d,
  item LIKE 't%a' AS e,
  item LIKE 'te%ea' AS f
FROM s WHERE _seq IN (0, 2, 3, 4)
--> a | b | c | d | e | f
--> ea | t<e><a> | true | false | true | false
--> ea | t<e><a> | true | false | true | false
--> a | C<a>k<e> | true | false | false | false
--> NULL | NULL | NULL | NULL | NULL | NULL

SELECT substring('foobar' FROM 'o(.)b') AS a,
  substring('foobar' FROM 'x') AS b,
  substring('foo' FROM 'f(x)?') AS c,
  substr('foobar', '2') AS d,
  regexp_replace('abc', 'b*', 'X', 'g') AS e,
  regexp_replace('Mrs X', 'Mr|Mrs', '') AS f,
  regexp_replace('http://www.a.b/c', '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS g,
  regexp_replace('ab', '(a)(b)', '\2\\\1\3\x') AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> o | NULL | NULL | oobar | XaXXcX |  X | a.b | b\a\x

SELECT regexp_match('foobarbeque', '(bar)(beque)') AS a,
  regexp_match('foo', 'x') AS b,
  (regexp_match('id=7&x', 'id=(.*?)(&|$)'))[1] AS c,
  regexp_match('ab', '(x)?b') AS d,
  regexp_count('banana', 'an') AS e,
  regexp_count('banana', 'A', 3, 'i') AS f,
  regexp_substr('a1b22c333', '\d+', 1, 2) AS g,
  regexp_substr('a1b22', '([a-z])(\d+)', 1, 2, '', 2) AS h
FROM s LIMIT 1
--> a | b | c | d | e | f | g | h
--> {bar,beque} | NULL | 7 | {NULL} | 2 | 2 | 22 | 22

SELECT regexp_split_to_array('a, b ,c', '\s*,\s*') AS a,
  regexp_split_to_array('abc', '') AS b,
  regexp_split_to_array(',a,', ',') AS c,
  regexp_split_to_array('', ',') AS d
FROM s LIMIT 1
--> a | b | c | d
--> {a,b,c} | {a,b,c} | {"",a,""} | {""}

SELECT regexp_extract(item, '(.)e', 1) AS a FROM s
--> a
--> t
--> f
--> t
--> k
--> NULL
--> t

SELECT item ~ '(a)\1' FROM s
--> error: a regular expression cannot look around, refer back or have this escape; \y is the edge of a word
-->   SELECT item ~ '(a)\1' FROM s
-->          ^^^^^^^^^^^^^^

SELECT item ~ 'a(?=b)' FROM s
--> error: a regular expression cannot look around, refer back or have this escape; \y is the edge of a word
-->   SELECT item ~ 'a(?=b)' FROM s
-->          ^^^^^^^^^^^^^^^

SELECT regexp_match(item, '(t|te)') FROM s
--> error: this regular expression matches some text in several ways; put longer alternatives first, and do not mix * with *? (in the row with _seq = 0)

SELECT regexp_match(item, '(.a*)+') FROM s
--> error: a repeated group cannot be captured; write it as (?:…) (in the row with _seq = 0)

SELECT 'é' || item ~ '\yt' FROM s
--> error: \y, \m and \M work only in text whose letters are ASCII (in the row with _seq = 0)

SELECT item ~ '((a{200}){200}){200}' FROM s
--> error: this regular expression is too large
-->   SELECT item ~ '((a{200}){200}){200}' FROM s
-->          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
