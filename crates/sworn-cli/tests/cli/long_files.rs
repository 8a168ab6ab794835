//! `ingest` of files that are long enough to be sealed while they are checked.

use std::ops::Range;

use crate::scene::Scene;

const ROWS: u32 = 30_000;

/// About 6 MB for each [`ROWS`], with a price and a tip for each row.
fn csv(rows: Range<u32>, values: impl Fn(u32) -> &'static str) -> String {
    let note = "a long note ".repeat(14);
    let row = |n: u32| {
        let time = format!("{:02}:{:02}:{:02}", n / 3600, n / 60 % 60, n % 60);
        format!("2026-03-01 {time},{n},{note},{}\n", values(n))
    };
    format!("ts,n,note,price,tip\n{}", String::from_iter(rows.map(row)))
}

fn totals(scene: &Scene) -> String {
    scene.query("SELECT count(*), sum(price), count(tip), max(tip) FROM s", "--data pub").rows()
}

#[test]
fn a_late_value_gives_its_whole_column_a_type() {
    for (last, columns, expected) in [
        ("0.125,7", "price decimal(18,3), tip integer", "30000,59998.125,1,7"),
        ("2,thanks", "price integer, tip text", "30000,60000,1,thanks"),
        ("1e300,", "price double, tip text", "30000,1e300,0,"),
    ] {
        let scene = Scene::new();
        scene.write("a.csv", csv(0..ROWS, |n| if n + 1 < ROWS { "2," } else { last }));
        let ingest = || scene.run("ingest a.csv --stream s --index price --data pub").ok().err;
        let said = ingest();
        assert!(said.contains("added 30,000 rows") && said.contains(columns), "{said}");
        assert_eq!(totals(&scene), expected);
        assert!(ingest().contains("a.csv: skipped, as its 30,000 rows came before"));
        assert_eq!(totals(&scene), expected);
    }
}

#[test]
fn a_late_refusal_leaves_no_row_and_no_byte() {
    let scene = Scene::new();
    scene.write("a.csv", csv(0..ROWS, |n| if n + 1 < ROWS { "2.5," } else { "much," }));
    scene.write(
        "b.csv",
        csv(0..ROWS, |n| if n < ROWS / 2 { "2.5,thanks" } else { "2.5,192.0.2.7" }),
    );
    for (file, why) in [("a.csv", "a.csv:30001"), ("b.csv", "--keep tip")] {
        scene.run(&format!("ingest {file} --stream s --data pub")).fails(2, why);
        assert_eq!(scene.disk("pub/segments"), 0);
        assert_ne!(scene.query("SELECT count(*) FROM s", "--data pub").code, 0);
    }
}

#[test]
fn files_that_are_read_once_are_known_again() {
    for is_served in [false, true] {
        let scene = Scene::published();
        let _server = is_served.then(|| scene.start("serve --data pub"));
        for (name, rows) in [("a", 0..ROWS), ("b", ROWS..2 * ROWS), ("grown", 0..ROWS + 5)] {
            scene.write(name, csv(rows, |_| "2,1"));
        }
        scene.write("wider", csv(2 * ROWS..80_000, |n| if n < 79_999 { "2,1" } else { "0.5,1" }));
        scene.write("overlap", csv(100..ROWS, |_| "2,1"));
        let ingest = |files| scene.run(&format!("ingest {files} --stream s --data pub"));
        assert!(ingest("a").ok().err.contains("added 30,000 rows"));
        assert!(ingest("grown").ok().err.contains("added 5 rows"));
        ingest("overlap").fails(2, "it overlaps an earlier file");
        scene.sql("DELETE FROM s WHERE n >= 30000").ok();
        assert!(ingest("b b").ok().err.contains("b: skipped, as its 30,000 rows came before"));
        assert!(ingest("wider").ok().err.contains("price decimal(18,1)"));
        assert!(ingest("a b wider").ok().err.contains("added 0 rows"));
        assert_eq!(totals(&scene), "80000,159998.5,80000,1");

        let both = |files| scene.run(&format!("ingest {files} --stream t --data pub")).ok().err;
        assert!(both("a b").contains("added 60,000 rows"));
        assert!(both("b").contains("added 0 rows"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_clean_file_is_read_once_into_a_new_stream_or_an_old_one() {
    let scene = Scene::new();
    let first = csv(0..10_000, |n| if n < 9000 { "2," } else { "2.5,thanks" });
    for text in [first, csv(10_000..20_000, |_| "2,")] {
        scene.write("a.csv", text.replace("note ", &"note ".repeat(18)));
        // A shell's counts include those of its children.
        let script = "\"$0\" ingest a.csv --stream s --data pub && head -n 1 /proc/$$/io";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_sworn")]).current_dir(scene.path("."));
        let out = crate::scene::Run::of(shell.env("XDG_STATE_HOME", scene.path("state"))).ok().out;
        let read: u64 = out.trim().strip_prefix("rchar: ").unwrap().parse().unwrap();
        assert!(2 * read < 3 * scene.disk("a.csv"), "{read}");
    }
    assert_eq!(totals(&scene), "20000,40500.0,1000,thanks");
}
