//! Proofs in columns: what they leave out, how they are read, and how blocks come to be in them.

use sworn_engine::{Command, Definition, Prepared, Sealed};
use sworn_query::Alteration;
use sworn_types::{Field, Schema, Type, Value};
use sworn_verify::wire::Preamble;
use sworn_verify::{Context, Frames, Helpers, LayoutKind, Prefix, Verified, Verifier, VerifyError};

use crate::expiring::audit;
use crate::model::{Model, seeded};
use crate::rolling::{sale, sales};
use crate::scan;
use crate::stream::{Stream, check, end_of_time, key, touches};

/// The names of the columns that a query's proof has any pages of.
fn sent(stream: &Stream, sql: &str) -> String {
    let mut ids = Vec::from_iter(
        touches(&stream.prove(sql)).into_iter().flat_map(|it| it.pages).map(|(id, _)| id),
    );
    ids.sort_unstable();
    ids.dedup();
    stream.state().schema.list(&ids)
}

#[test]
fn only_the_pages_that_matter_travel() {
    let stream = sales(1000, 8000);
    assert_eq!(sent(&stream, "SELECT sum(price * size) FROM s"), "size, price");
    assert_eq!(
        sent(&stream, "SELECT median(price) FROM s WHERE t > '2020-01-01' AND size < 9"),
        "price"
    );
    assert_eq!(
        sent(&stream, "SELECT date_trunc('year', t), median(price) FROM s GROUP BY 1"),
        "price"
    );
    assert_eq!(
        sent(&stream, "SELECT t, place FROM s WHERE price = 17.005 OR basket = 77"),
        "basket"
    );
}

#[test]
fn two_columns_cost_little_more_among_a_thousand_than_among_ten() {
    let proof = |columns: usize| {
        let fields =
            Vec::from_iter((0..columns).map(|id| Field::new(format!("c{id}"), Type::Integer)));
        let (mut stream, schema, rng) =
            (Stream::default(), Schema::new(&fields, None).unwrap(), &mut seeded(81));
        stream.write([Command::Create(
            Definition::new(schema, LayoutKind::Auto, &[], 4096).unwrap(),
        )]);
        let column = |_| {
            sworn_types::Column::from_words(
                Type::Integer,
                (0..12_288).map(|_| rng.i64(0..5000)).collect(),
            )
        };
        stream.write([Command::Append(
            fields,
            sworn_types::Batch::new((0..columns).map(column).collect()),
        )]);
        stream.prove("SELECT sum(c7) FROM s WHERE c3 > 99").len()
    };
    let (wide, narrow) = (proof(1000), proof(10));
    assert!(wide < 2 * narrow, "{wide} and {narrow}");
}

/// Reads a proof on three threads or, with an outlet, on one.
fn read(
    proof: &[u8],
    outlet: Option<&mut Vec<Vec<Value>>>,
) -> Result<Vec<Vec<Value>>, VerifyError> {
    let input = &mut { proof };
    let preamble = Preamble::read(input)?;
    let on_all_cores = |work: &(dyn Fn() + Sync)| {
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))))
    };
    let mut keep = outlet.map(|rows| {
        |prefix: Verified<Prefix>| {
            rows.extend(prefix.0.rows.iter().cloned());
            Ok(())
        }
    });
    let helpers = Helpers { on_all_cores: &on_all_cores, ..Helpers::default() };
    let mut frames = Frames { input, helpers, outlet: keep.as_mut().map(|keep| keep as _) };
    let answer = Verifier::new(key()).verify_frames(
        (&preamble, &mut frames),
        None,
        Context::at(end_of_time()),
    )?;
    Ok(answer.table.rows.clone())
}

#[test]
fn several_cores_come_to_what_one_does() {
    let stream = sales(100, 30_000);
    for sql in [
        "SELECT size, sum(price * price), median(basket), count(DISTINCT price), first(t), last(place) FROM s GROUP BY 1",
        "SELECT basket FROM s WHERE size + 1 = 2 ORDER BY price * 2 DESC, place LIMIT 70 OFFSET 5",
        "SELECT sum(1 / (basket % 1000)) FROM s",
        "SELECT count(*) FROM s a JOIN s b ON a.basket = b.basket",
    ] {
        let proof = stream.prove(sql);
        assert_eq!(read(&proof, None), check(&proof, sql).map(|table| table.rows), "{sql}");
    }
}

#[test]
fn what_is_handed_out_early_is_always_the_start_of_the_answer() {
    for layout in ["auto", "tmkd"] {
        let mut stream = sales(500, 0);
        stream.set(&[&format!("layout = {layout}")]);
        let rows = Vec::from_iter((0..40_000).map(sale));
        stream.add(&rows);
        let (proof, mut early) = (stream.prove("SELECT * FROM s"), Vec::new());
        let rest = read(&proof, Some(&mut early)).unwrap();
        assert!(early.len() > rest.len() && [early, rest].concat() == rows);

        let mut flipped = proof.clone();
        flipped[proof.len() / 4 * 3] ^= 1;
        for broken in [&proof[..proof.len() / 4 * 3], &flipped] {
            let mut early = Vec::new();
            assert!(matches!(read(broken, Some(&mut early)), Err(VerifyError::Rejected(_))));
            assert!(!early.is_empty() && early.len() < 31_000 && rows.starts_with(&early));
        }

        let mut early = Vec::new();
        let failure = read(&stream.prove("SELECT *, 1 / (_seq - 30000) FROM s"), Some(&mut early));
        assert!(
            matches!(failure, Err(VerifyError::Failed { row: Some(30_000), .. }))
                && early.len() <= 30_000
        );
    }
}

#[test]
fn blocks_change_form_a_few_at_a_time_with_every_answer_and_mirror_intact() {
    let rng = &mut seeded(82);
    for (from, to) in
        [(LayoutKind::Tmkd, "auto"), (LayoutKind::Auto, "emkd")].into_iter().cycle().take(12)
    {
        let Model { rows, mut publisher, mut mirror } = Model::new(rng, from, false);
        publisher.write([Command::Alter(Alteration::Set("layout".into(), Some(to.into())))]);
        publisher.elapsed += 5_000_000_000;
        loop {
            mirror.follow(&publisher).unwrap();
            for (sql, wanted) in Vec::from_iter((0..8).map(|_| scan::query(rng, &rows))) {
                assert!(scan::agrees(&mirror.query(&sql).unwrap().rows, &wanted), "{sql}");
            }
            let (moment, state) = (publisher.moment(), publisher.state());
            let sealed = Sealed { state: &state, source: &publisher.storage };
            let Some(prepared) = Prepared::build(sealed, moment).unwrap() else {
                let root = sealed.node(state.root.as_ref().unwrap().address).unwrap();
                assert_eq!((root.body.is_in_columns(), state.amendments), (to == "auto", 0));
                break;
            };
            publisher.write([Command::Attach(prepared)]);
        }
        audit(&publisher);
    }
}
