//! Random analytic queries that have one answer in PostgreSQL, up to the order of its rows.
//!
//! Every relation has the same five columns, so any can stand wherever another can.

use fastrand::Rng;

use crate::model::pick;

pub(crate) const COLUMNS: &str = "t timestamp; k integer; a integer; d decimal(9,2); x text";

/// In a form, `{int}` and its like are expressions, and `{.a}` is a column of a relation in scope.
const INT: &[&str] = &[
    "{.a}",
    "{.k}",
    "{.a}",
    "{0}",
    "({int} + {int})",
    "({int} - {0})",
    "({int} % 3)",
    "({int} / nullif({.a}, 0))",
    "coalesce({int}, {int})",
    "CASE WHEN {bool} THEN {int} ELSE {int} END",
    "CASE {.a} WHEN 1 THEN {int} END",
    "abs({int})",
    "greatest({int}, {int})",
    "length({text})::bigint",
    "extract(minute FROM {time})::bigint",
    "(SELECT count(*) FROM {rows})",
    "(SELECT max({own}.a + {int}) FROM {rows})",
    "(SELECT {own}.k FROM {rows} ORDER BY {order} LIMIT 1)",
    "(SELECT count(*) FROM {rows} GROUP BY {own}.x ORDER BY 1 DESC LIMIT 1)",
];
const DECIMAL: &[&str] = &[
    "{.d}",
    "{.d}",
    "1.25",
    "({decimal} + {int})",
    "({.d} * {.a})",
    "round({decimal} / 3, 2)",
    "nullif({decimal}, 0.5)",
    "(SELECT round(avg({own}.d), 3) FROM {rows})",
    "(SELECT sum({own}.a) FROM {rows})",
];
const TEXT: &[&str] = &[
    "{.x}",
    "{.x}",
    "'b'::text",
    "({text} || {int})",
    "upper({text})",
    "left({text}, 1)",
    "coalesce({text}, 'none')",
    "regexp_replace({text}, '[ab]+', '#')",
    "to_char({time}, 'HH24:MI')",
    "(SELECT string_agg({own}.x, '-' ORDER BY {own}.x DESC NULLS LAST) FROM {rows})",
];
const TIME: &[&str] = &[
    "{.t}",
    "{.t}",
    "({time} + {.a} * INTERVAL '7 minutes')",
    "date_trunc('hour', {time})",
    "({time} - INTERVAL '1 month')",
    "date_trunc('day', {time}, 'America/New_York')",
    "(SELECT min({own}.t) FROM {rows})",
];
const BOOL: &[&str] = &[
    "({int} = {int})",
    "({int} {<} {int})",
    "({int} {<} {0})",
    "({decimal} {<} {int})",
    "({text} {<} {text})",
    "({time} {<} {time})",
    "({int} IS NULL)",
    "({int} IS DISTINCT FROM {int})",
    "({bool} AND {bool})",
    "({bool} OR {bool})",
    "(NOT {bool})",
    "({bool} IS NOT TRUE)",
    "({int} IN (1, 2, {int}))",
    "({int} BETWEEN {int} AND {int})",
    "({text} LIKE 'a%')",
    "({text} ~ '^.?b')",
    "({int} = ANY (ARRAY[0, 3, {.a}]))",
    "EXISTS (SELECT * FROM {rows})",
    "(NOT EXISTS (SELECT 1 FROM {rows}))",
    "({int} IN (SELECT {own}.a FROM {rows}))",
    "({decimal} NOT IN (SELECT {own}.d FROM {rows}))",
    "(({int}, {text}) IN (SELECT {own}.a, {own}.x FROM {rows}))",
    "({int} {<} ANY (SELECT {own}.a FROM {rows}))",
    "({text} {<} ALL (SELECT {own}.x FROM {rows}))",
];
/// The terms of a join, of `{left}` and `{right}`.
const LINK: &[&str] = &[
    "{left}.a = {right}.a",
    "{left}.k = {right}.a",
    "{left}.x = {right}.x AND {left}.d = {right}.a",
    "{left}.a = {right}.a AND {bool}",
    "{left}.a = {right}.a AND {left}.t {<} {right}.t",
    "{right}.k BETWEEN {left}.a AND {left}.a + 1",
    "{left}.d IS NOT DISTINCT FROM {right}.d AND {left}.k > 3",
    "({left}.k = {right}.k AND {bool} OR {left}.k = {right}.k AND {bool})",
];
const RELATION: &[&str] = &[
    "SELECT {all} FROM {from} WHERE {bool}",
    "SELECT {all} FROM {from}",
    "SELECT {own}.t, (SELECT count(*) FROM {relation} q) k, {own}.a, {own}.d, {own}.x FROM {rows}",
    "SELECT DISTINCT {time} t, {0} k, {.a} a, 0.5 d, {text} x FROM {from}",
    "SELECT max({.t}) t, count({.d}) k, {key}.a, sum({.d}) d, min({.x}) x FROM {from} WHERE {bool} GROUP BY {key}.a",
    "SELECT min({.t}) t, count(*) FILTER (WHERE {.a} > 1) k, count(DISTINCT {.x}) a, round(avg({.a}), 2) d, max({.x}) x FROM {from} WHERE {bool}",
    "SELECT max({.t}) t, grouping({key}.a, {key}.x)::bigint k, {key}.a, sum({.d}) d, {key}.x FROM {from} GROUP BY {sets} HAVING count(*) > {0}",
    "SELECT percentile_disc(0.4) WITHIN GROUP (ORDER BY {.t}) t, mode() WITHIN GROUP (ORDER BY {.a}) k, {key}.a % 2 a, \
     round(covar_pop({.a}, {.k})::numeric + 0.0000001, 4) d, string_agg(DISTINCT {key}.x, ',' ORDER BY {key}.x) x FROM {from} GROUP BY 3",
    "SELECT {own}.t, {ranking} OVER ({partition} ORDER BY {own}.d {way}) k, {own}.a, {own}.d, {own}.x FROM {rows}",
    "SELECT {own}.t, {counting} OVER w k, lag({own}.a, {0}::int, -1::bigint) OVER w a, {own}.d, {own}.x \
     FROM {rows} WINDOW w AS ({partition} ORDER BY {order})",
    "SELECT {valuing}({own}.t) OVER w t, count({own}.a) OVER w k, nth_value({own}.a, 2) OVER w a, sum({own}.d) OVER w d, min({own}.x) OVER w x \
     FROM {rows} WINDOW w AS ({partition} ORDER BY {order} ROWS {frame})",
    "SELECT max({own}.t) OVER w t, count(*) OVER w k, {own}.a, round(avg({own}.d) OVER w, 2) d, {own}.x \
     FROM {rows} WINDOW w AS ({partition} ORDER BY {own}.a {way} {peers} {frame})",
    "SELECT DISTINCT ON ({own}.a) {own}.* FROM {rows} ORDER BY {own}.a, {order}",
    "SELECT {own}.* FROM {rows} ORDER BY {order} LIMIT 4 OFFSET {0}",
    "SELECT {own}.* FROM {rows} ORDER BY {own}.a {way} FETCH FIRST 3 ROWS WITH TIES",
    "SELECT * FROM {relation} l {set} SELECT * FROM {relation} r",
    "WITH c AS (SELECT * FROM {relation} q) SELECT l.t, r.k, l.a, r.d, l.x FROM c l JOIN c r ON l.a = r.k WHERE l.d > 0 AND r.a < 3",
    "SELECT {own}.t, g k, {own}.a, {own}.d, {own}.x FROM {relation} {own}, generate_series(1, {own}.a % 4) g",
];
/// Each word, and what can stand for it.
const WORDS: &[(&str, &[&str])] = &[
    ("0", &["0::bigint", "1::bigint", "2::bigint", "3::bigint"]),
    ("<", &["<", "<=", ">", ">=", "<>"]),
    ("way", &["NULLS FIRST", "NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST"]),
    ("order", &["{own}.d {way}, {own}.k {way}, {own}.a {way}, {own}.x {way}, {own}.t {way}"]),
    (
        "all",
        &[
            "{time} t, {int} k, {int} a, {decimal} d, {text} x",
            "{.t} t, {.k} k, {.a} a, {.d} d, {.x} x",
        ],
    ),
    (
        "sets",
        &[
            "ROLLUP ({key}.a, {key}.x)",
            "CUBE ({key}.x, {key}.a)",
            "{key}.a, GROUPING SETS ({key}.x, ())",
        ],
    ),
    ("set", &["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]),
    ("partition", &["", "PARTITION BY {own}.a", "PARTITION BY {own}.x, {own}.k % 2"]),
    ("ranking", &["rank()", "dense_rank()", "count(*)"]),
    ("counting", &["row_number()", "ntile(3)", "lead({own}.k)"]),
    ("valuing", &["first_value", "last_value"]),
    ("peers", &["RANGE", "GROUPS"]),
    (
        "frame",
        &[
            "BETWEEN {start} AND {end} {exclusion}",
            "BETWEEN 3 PRECEDING AND 1 PRECEDING",
            "BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
            "2 PRECEDING",
        ],
    ),
    ("start", &["UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW"]),
    ("end", &["UNBOUNDED FOLLOWING", "1 FOLLOWING", "CURRENT ROW"]),
    ("exclusion", &["", "", "EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES"]),
];

pub(crate) struct Grammar<'a> {
    rng: &'a mut Rng,
    /// The aliases that an expression can read.
    visible: Vec<String>,
    aliases: usize,
    /// How many more relations and subqueries it may write.
    room: usize,
}

impl Grammar<'_> {
    pub(crate) fn query(rng: &mut Rng) -> String {
        let (room, form) = (rng.usize(1..6), pick(rng, RELATION));
        Grammar { rng, visible: Vec::new(), aliases: 0, room }.fill(form, 3)
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("r{}", self.aliases)
    }

    fn relation(&mut self) -> String {
        if self.room == 0 || self.rng.bool() {
            return "s".into();
        }
        self.room -= 1;
        let form = pick(self.rng, RELATION);
        format!("({})", self.fill(form, 2))
    }

    /// Some joined relations. Their aliases become visible.
    fn from(&mut self) -> String {
        let (mut sql, mut own) = (self.relation(), vec![self.alias()]);
        sql += &format!(" {}", own[0]);
        for _ in 0..pick(self.rng, &[0, 0, 1, 1, 2]) {
            let (kind, left, right) = (
                pick(self.rng, &["", "", "LEFT", "RIGHT", "FULL"]),
                pick(self.rng, &own),
                self.alias(),
            );
            let (before, is_lateral) =
                (self.visible.len(), ["", "LEFT"].contains(&kind) && self.rng.u8(..3) == 0);
            self.visible.extend(own.iter().filter(|_| is_lateral).cloned());
            let relation = self.relation();
            let lateral = if is_lateral && relation != "s" { "LATERAL" } else { "" };
            own.push(right.clone());
            self.visible.splice(before.., own.clone());
            let link = pick(self.rng, LINK).replace("{left}", &left).replace("{right}", &right);
            sql += &format!(" {kind} JOIN {lateral} {relation} {right} ON {}", self.fill(&link, 1));
            self.visible.truncate(before);
        }
        self.visible.extend(own);
        sql
    }

    fn fill(&mut self, form: &str, depth: usize) -> String {
        let (outer, own, mut form) = (self.visible.clone(), self.alias(), form.to_owned());
        let is_grouped = ["max({.t})", "min({.t})", "WITHIN"].iter().any(|it| form.contains(it));
        if form.contains("{from}") {
            let from = self.from();
            // An aggregate of only an outer query's columns would be that query's.
            self.visible.drain(..if is_grouped { outer.len() } else { 0 });
            form = form.replace("{from}", &from).replace("{key}", self.visible.last().unwrap());
        }
        let (mut sql, mut rest) = (String::new(), &form[..]);
        while let Some((before, after)) = rest.split_once('{') {
            let (word, after) = after.split_once('}').unwrap();
            sql += &(before.to_owned() + &self.word(word, &own, depth));
            rest = after;
        }
        self.visible = outer;
        sql + rest
    }

    fn word(&mut self, word: &str, own: &str, depth: usize) -> String {
        let forms = match word {
            "own" => return own.into(),
            "relation" => return self.relation(),
            "rows" => {
                let relation = self.relation();
                let links = self.visible.last().map(|left| {
                    pick(self.rng, LINK).replace("{left}", left).replace("{right}", own)
                });
                let filter = links.filter(|_| self.rng.u8(..3) > 0).unwrap_or("{bool}".into());
                self.visible.push(own.into());
                let filter = self.fill(&filter, 1);
                self.visible.pop();
                return format!("{relation} {own} WHERE {filter}");
            }
            "int" => INT,
            "decimal" => DECIMAL,
            "text" => TEXT,
            "time" => TIME,
            "bool" => BOOL,
            column if column.starts_with('.') => return pick(self.rng, &self.visible) + column,
            _ => {
                let form = pick(self.rng, WORDS.iter().find(|(own, _)| *own == word).unwrap().1);
                return self.fill(
                    &form
                        .replace("{own}", own)
                        .replace("{key}", self.visible.last().map_or("", |it| it)),
                    depth,
                );
            }
        };
        let form =
            std::iter::repeat_with(|| pick(self.rng, if depth == 0 { &forms[..2] } else { forms }));
        let form = form.into_iter().find(|form| self.room > 0 || !form.contains("{rows}")).unwrap();
        self.room -= usize::from(form.contains("{rows}"));
        self.fill(form, depth.saturating_sub(1))
    }
}
