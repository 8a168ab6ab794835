//! A user who sends any SQL, which is parsed, planned, proved and run.

use sworn_query::{Question, Statement, redact};

use crate::case::{Case, pick, seed};
use crate::samples::{SAMPLES, Sample};
use crate::stream::{assert_same, is_rejected};
use crate::{questions, statements};

/// An honest proof is never rejected, and its summaries give what the rows themselves give.
pub fn run(input: &[u8]) {
    let Some(case @ Case { dials: [sample], .. }) = Case::parse(input) else { return };
    let Ok(sql) = str::from_utf8(case.part(0)) else { return };
    let sample = pick(&SAMPLES, sample);
    redact(sql, &|name| name == "s");
    match Question::parse(sql) {
        Ok(question) if are_known(&question.streams()) => ask(sample, &question),
        Ok(_) => {}
        Err(error) => drop(error.to_string()),
    }
    if sworn_query::Query::continuous(sql).is_ok_and(|query| are_known(&query.streams())) {
        let Sample { stream, openings, .. } = sample;
        let honest = stream.watch(sql, <[u8]>::to_vec).unwrap();
        assert!(!is_rejected(&honest), "{sql}: {honest:?}");
        let opened = stream.watch(sql, |proof| openings.reopen(proof, &mut &[][..])).unwrap();
        assert_same(sql, &opened, &honest);
    }
    statements::run(sample, sql);
}

fn are_known(streams: &[&str]) -> bool {
    streams.iter().all(|name| name.eq_ignore_ascii_case("s"))
}

fn ask(Sample { stream, openings, .. }: &Sample, question: &Question) {
    let proof = stream.prove(question).unwrap();
    let honest = stream.verify(&proof, question);
    assert!(!is_rejected(&honest), "{}: {honest:?}", question.sql());
    match &honest {
        Ok(table) => table.rows.iter().flatten().for_each(|value| drop(value.to_string())),
        Err(error) => drop(error.to_string()),
    }
    if let Statement::Select(_) = question.statement() {
        let opened = stream.verify(&openings.reopen(&proof, &mut &[][..]), question);
        assert_same(question.sql(), &opened, &honest);
    }
}

/// The project's SQL cases and each kind of statement, on each sample.
pub fn seeds() -> Vec<Vec<u8>> {
    let texts = questions::texts().chain(statements::SEEDS.map(str::to_owned));
    texts.flat_map(|sql| (0..SAMPLES.len()).map(move |sample| seed([sample], &[&sql]))).collect()
}
