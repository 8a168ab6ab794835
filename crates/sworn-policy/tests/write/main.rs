//! Whole writes, decided by policy and sealed by the engine, with no disk and on a fixed clock.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod memory;

use sworn_policy::clock::{self, Mark, Verdict};
use sworn_policy::storage::{GrantTable, LogTable, UserTable};
use sworn_policy::{
    AUDIT, Action, Entry, Erasure, Error, Forgotten, Outcome, Restriction, Result, Tally, Ticket,
    User, rules,
};
use sworn_query::{Directive, Privilege};
use sworn_types::time::{DAY, MINUTE, SECOND};
use sworn_types::{Batch, Field, Timestamp, Type, Value};

use self::memory::Publisher;

const NONE: [&str; 0] = [];

impl Publisher {
    /// One with a stream of visits, and a view of those whose subjects consent to `ads`.
    fn with_visits() -> Self {
        let mut this = Self::default();
        this.sql("CREATE STREAM visits (ts TIMESTAMP, who TEXT, page TEXT) WITH (time = 'ts', subject = 'who', purposes = 'ads, stats (contract)')");
        this.sql("CREATE VIEW pages WITH (purpose = 'ads') AS SELECT ts, page FROM visits");
        this
    }

    fn run(&mut self, user: &str, sql: &str) -> Result<Outcome> {
        let user = self.user_named(user)?.unwrap_or_else(User::owner);
        self.write(|draft| rules::run_script(draft, Directive::parse_all(sql)?, sql, &user))
    }

    fn sql(&mut self, sql: &str) -> Outcome {
        self.run("owner", sql).unwrap()
    }

    /// The rule that refuses a statement.
    fn refusal(&mut self, user: &str, sql: &str) -> &'static str {
        match self.run(user, sql).err() {
            Some(Error::Refused(refusal)) => refusal.rule,
            other => panic!("{sql}: {other:?}"),
        }
    }

    /// Appends visits, each by its time on the clock's day, its subject and its page.
    fn visit(&mut self, visits: &[[&str; 3]]) -> Tally {
        let types = [Type::TIMESTAMP, Type::Text, Type::Text];
        let fields = [0, 1, 2].map(|id| Field::new(["ts", "who", "page"][id], types[id]));
        let row = |[time, who, page]: &[&str; 3]| {
            let time = Timestamp::parse(&format!("2025-06-01T{time}:00Z")).unwrap();
            vec![
                Value::Timestamp(time),
                Value::Text(who.to_string()),
                Value::Text(page.to_string()),
            ]
        };
        let rows = Batch::from_rows(&types, &Vec::from_iter(visits.iter().map(row))).unwrap();
        let mut tally = Tally::default();
        self.write(|draft| rules::append(draft, "visits", &fields, rows, 1.0).map(|it| tally = it))
            .unwrap();
        tally
    }
}

#[test]
fn a_view_follows_consent_as_it_is_given_and_withdrawn() {
    let mut publisher = Publisher::with_visits();
    publisher.sql("GRANT CONSENT ON visits FOR 'ads' FROM 'ann'");
    publisher.visit(&[["10:00", "ann", "/a"], ["10:01", "bob", "/b"]]);
    assert_eq!(publisher.column("pages", "page"), ["/a"]);

    publisher.sql("GRANT CONSENT ON visits FOR 'ads' FROM 'bob' INCLUDING PAST");
    assert_eq!(publisher.column("pages", "page"), ["/a", "/b"]);

    let outcome = publisher.sql("REVOKE CONSENT ON visits FOR 'ads' FROM 'ann'");
    assert!(matches!(outcome.forgotten[..], [(_, Forgotten::Consents(_, Some(_)))]));
    assert_eq!(publisher.column("pages", "page"), ["/b"]);
    assert_eq!(publisher.column("visits", "page"), ["/a", "/b"]);
}

#[test]
fn erased_rows_leave_every_log_and_come_back_neither_by_a_load_nor_by_a_restore() {
    let mut publisher = Publisher::with_visits();
    publisher.sql("GRANT CONSENT ON visits FOR 'ads' FROM 'ann'");
    let visits = [["10:00", "ann", "/a"], ["12:30", "ann", "/ahead"], ["10:01", "bob", "/b"]];
    publisher.visit(&visits);
    let mut backup = publisher.clone();

    let Outcome { report, forgotten, .. } = publisher.sql("ERASE SUBJECT 'ann'");
    assert_eq!(report.notices, ["visits: erased 2 rows, 2 from pages"]);
    assert_eq!(publisher.visit(&visits[..2]).erased, 2);

    let at = Timestamp::parse("2025-06-01T12:00:00Z").unwrap();
    let entry = |(stream, forgotten)| Entry::Erasure(Erasure { at, stream, forgotten });
    let missed = Vec::from_iter(forgotten.into_iter().map(entry));
    backup.write(|draft| rules::catch_up(draft, &[], &missed)).unwrap();
    for copy in [publisher, backup] {
        assert_eq!(copy.column("visits", "page"), ["/b"]);
        assert_eq!(copy.column("pages", "page"), NONE);
    }
}

#[test]
fn consent_ends_at_its_date() {
    let mut publisher = Publisher::with_visits();
    publisher.sql("GRANT CONSENT ON visits FOR 'ads' FROM 'ann' UNTIL '2025-06-01T12:01:00Z'");
    publisher.visit(&[["10:00", "ann", "/a"]]);
    for (seconds, pages) in [(59, &["/a"][..]), (60, &NONE)] {
        publisher.seconds = seconds;
        publisher.write(|draft| draft.age_subjects("visits")).unwrap();
        assert_eq!(publisher.column("pages", "page"), pages);
    }
}

#[test]
fn statistics_withhold_a_group_of_too_few_subjects() {
    let mut publisher = Publisher::with_visits();
    publisher.sql(
        "CREATE VIEW hourly WITH (purpose = 'stats', min_group = 2) AS \
         SELECT page, count(*) AS n FROM TUMBLE(visits, ts, INTERVAL '1 hour') GROUP BY window_start, page",
    );
    publisher.visit(&[["09:00", "ann", "/a"], ["09:01", "bob", "/a"]]);
    publisher.visit(&[["09:02", "ann", "/b"], ["09:03", "ann", "/b"]]);
    assert_eq!(publisher.column("hourly", "page"), NONE);
    publisher.visit(&[["11:30", "cy", "/c"]]);
    assert_eq!(
        [publisher.column("hourly", "page"), publisher.column("hourly", "n")],
        [["/a"], ["2"]]
    );
}

#[test]
fn a_statement_is_refused_by_the_rule_that_it_breaks() {
    let mut publisher = Publisher::with_visits();
    publisher.sql("CREATE USER eve; GRANT SELECT ON pages TO eve");
    publisher.sql("CREATE VIEW people WITH (purpose = 'ads') AS SELECT ts, who FROM visits");
    for (user, sql, rule) in [
        ("owner", "GRANT SELECT ON visits TO eve", "subject"),
        ("owner", "GRANT SELECT ON people TO eve", "linking"),
        ("owner", "CREATE VIEW v WITH (purpose = 'sale') AS SELECT page FROM visits", "purpose"),
        ("eve", "GRANT SELECT ON pages TO PUBLIC", "grant_option"),
        ("eve", "ERASE SUBJECT 'ann'", "superuser"),
    ] {
        assert_eq!(publisher.refusal(user, sql), rule, "{sql}");
    }
}

#[test]
fn a_grant_that_was_passed_on_ends_with_its_grantors_and_stays_ended_in_a_backup() {
    let mut publisher = Publisher::with_visits();
    publisher
        .sql("CREATE USER eve; CREATE USER fay; GRANT SELECT ON pages TO eve WITH GRANT OPTION");
    publisher.run("eve", "GRANT SELECT ON pages TO fay").unwrap();
    let (mut backup, slot) = (publisher.clone(), publisher.slot_of("pages").unwrap().unwrap());
    publisher.sql("REVOKE SELECT ON pages FROM eve");

    let ended = Restriction::of_grants(&backup, &publisher, (slot, "pages")).unwrap();
    assert_eq!(ended.len(), 2);
    let missed = ended.into_iter().map(|it| Entry::Restriction(Timestamp::default(), it));
    backup.write(|draft| rules::catch_up(draft, &[], &Vec::from_iter(missed))).unwrap();
    for copy in [publisher, backup] {
        assert_eq!(copy.grants(slot, Privilege::Select).unwrap(), []);
    }
}

fn noon_and(seconds: i128) -> Timestamp {
    Timestamp::clamped(Timestamp::parse("2025-06-01T12:00:00Z").unwrap().nanos() + seconds * SECOND)
}

#[test]
fn a_ticket_opens_what_both_reader_and_mirror_hold_and_ends_with_the_first_grant() {
    let mut publisher = Publisher::with_visits();
    publisher.sql("CREATE STREAM own (ts TIMESTAMP); CREATE USER eve WITH (max_queries = 7)");
    publisher.sql("CREATE USER cdn WITH (mirror = 'https://cdn.example')");
    publisher.sql("GRANT SELECT ON pages TO eve; GRANT SELECT ON own TO eve");
    publisher.sql("GRANT SELECT ON pages TO cdn UNTIL '2025-06-01T12:00:10Z'");
    let eve = publisher.user_named("eve").unwrap().unwrap();
    let claims = ["pages", "own"].map(|name| publisher.claim(name));
    let logs = claims.each_ref().map(|(slot, claim)| (*slot, claim));
    let issue = |url, is_named| {
        let mut events = Vec::new();
        let lines =
            Ticket::issue(&publisher, (&eve, url), &logs, is_named, noon_and(0), &mut events);
        (lines, Vec::from_iter(events.into_iter().map(|it| (it.action, it.outcome.unwrap()))))
    };

    let (lines, events) = issue("https://cdn.example", true);
    let mut lines = lines.unwrap();
    lines.retain(|(name, _)| ["log", "until", "max_queries"].contains(name));
    let origin = claims[0].1.state.origin.to_string();
    assert_eq!(
        lines,
        [("log", origin), ("until", noon_and(10).to_string()), ("max_queries", "7".into())]
    );
    assert_eq!(events, [(Action::Ticket, "issued".into()), (Action::Refusal, "grant".into())]);
    assert_eq!(issue("https://cdn.example", false).1, events[..1]);

    let (lines, events) = issue("https://other.example", true);
    assert!(matches!(lines, Err(Error::Refused(refusal)) if refusal.rule == "mirror"));
    assert_eq!(events, [(Action::Refusal, "mirror".into())]);
}

#[test]
fn a_producer_adds_rows_while_its_grant_lasts_and_reads_only_with_another() {
    let mut publisher = Publisher::default();
    publisher.sql("CREATE STREAM sales (ts TIMESTAMP); CREATE USER till");
    publisher.sql("GRANT INSERT ON sales TO till UNTIL '2025-06-01T12:01:00Z'");
    let till = publisher.user_named("till").unwrap().unwrap();
    let rights = |publisher: &Publisher| {
        let draft = &mut sworn_policy::Draft::new(publisher.clone());
        let adds = rules::require_producer(draft, "sales", &till).is_ok();
        (adds, rules::may_read(draft, "sales", &till).unwrap())
    };
    assert_eq!(rights(&publisher), (true, false));
    publisher.sql("GRANT SELECT ON sales TO PUBLIC");
    publisher.seconds = 60;
    assert_eq!(rights(&publisher), (false, true));

    assert!(rules::is_aggregator(&User::owner(), Some("aggregator-1")));
    assert!(!rules::is_aggregator(&User::owner(), Some("file")));
    assert!(!rules::is_aggregator(&till, Some("aggregator-1")));
}

#[test]
fn a_backup_is_closed_unless_nothing_can_have_gone_from_it() {
    let mut publisher = Publisher::with_visits();
    publisher.sql("ALTER STREAM visits SET (retention = '1 day')");
    let state = publisher.claim("visits").1.state;
    let why = |missed, is_due, old_rows| {
        let arrived_by = |_| Ok::<_, ()>(old_rows);
        rules::why_closed(&state, missed, is_due, arrived_by, noon_and(0)).unwrap()
    };
    let dropped = |name: &str| [Entry::Restriction(noon_and(0), Restriction::Dropped(name.into()))];
    let (own, other) = (dropped("VISITS"), dropped("sales"));
    assert_eq!(why(Some(&other), false, 0), None);
    assert!(why(None, false, 0).unwrap().starts_with("no journal"));
    assert!(why(Some(&own), false, 0).unwrap().contains("taken from it"));
    assert!(why(Some(&[]), true, 0).unwrap().contains("run out"));
    assert!(why(Some(&[]), false, 1).unwrap().contains("run out"));
}

#[test]
fn a_step_of_the_clock_is_ignored_at_first_and_then_closes_what_ages() {
    let mark = |seconds, boot: &str, uptime| Mark {
        wall: noon_and(seconds),
        boot: boot.into(),
        uptime: uptime * SECOND,
        lead: 0,
    };
    let judge = |now: Mark, was_steady| now.judge(Some(&mark(0, "a", 100)), was_steady).0;
    assert_eq!(judge(mark(60, "a", 160), true), Verdict::Believed { is_marked: true, lead: 0 });
    assert_eq!(judge(mark(3660, "a", 160), true), Verdict::Ignored(60 * MINUTE));
    // A machine may have been off for a day, and no longer.
    assert_eq!(judge(mark(86_400, "b", 5), false).unconfirmed(), None);
    let doubted = judge(mark(2 * 86_400, "b", 5), false);
    assert_eq!([doubted.closes("visits"), doubted.closes(AUDIT)], [Some(2 * DAY), None]);

    let mut publisher = Publisher::with_visits();
    let ages = |publisher: &Publisher, ends| clock::ages(&publisher.claim("visits").1.state, ends);
    assert_eq!([ages(&publisher, false), ages(&publisher, true)], [false, true]);
    publisher.sql("ALTER STREAM visits SET (retention = '1 day')");
    assert!(ages(&publisher, false));
}
