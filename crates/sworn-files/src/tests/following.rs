//! Files that grow and rotate, with and without a restart.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use super::pieces::read_pieces;
use super::*;
use crate::{Feed, Piece};

/// A directory with `app.csv` in it, and a feed that follows that.
struct Log {
    directory: tempfile::TempDir,
    feed: Feed,
    pieces: Vec<Piece>,
}

impl Log {
    fn new(text: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("app.csv");
        fs::write(&path, text).unwrap();
        Self { feed: Feed::follow(&path, None).unwrap(), directory, pieces: Vec::new() }
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.directory.path().join(format!("app.csv{suffix}"))
    }

    fn append(&self, suffix: &str, text: &str) {
        let file = File::options().create(true).append(true).open(self.path(suffix));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn try_restart(&mut self) -> Result<(), Error> {
        self.feed = Feed::follow(&self.path(""), Some(&self.pieces.last().unwrap().position))?;
        Ok(())
    }

    fn restart_if(&mut self, restarts: bool) {
        if restarts {
            self.try_restart().unwrap();
        }
    }

    /// Takes pieces until they have as many rows as `expected`, and compares their first values.
    #[track_caller]
    fn expect(&mut self, expected: &str) {
        let mut found = Vec::new();
        while found.len() < expected.split(' ').count() {
            let piece = self.feed.next_piece(1 << 20).unwrap().unwrap();
            let is_safe = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
            assert!(piece.position.len() < 200 && piece.position.chars().all(is_safe));
            let rows = read_pieces(std::slice::from_ref(&piece), &Options::default()).unwrap();
            found.extend(rows.iter().map(|row| row[0].to_string()));
            self.pieces.push(piece);
        }
        assert_eq!(found.join(" "), expected);
        let positions: HashSet<_> = self.pieces.iter().map(|piece| &piece.position).collect();
        assert_eq!(positions.len(), self.pieces.len());
    }
}

#[test]
fn a_growing_file_is_read_once_and_its_lines_keep_their_numbers() {
    for restarts in [false, true] {
        let mut log = Log::new("\u{feff}n;s\r\n1;\"a\r\nb\"\r");
        log.expect("1");
        log.restart_if(restarts);
        log.append("", "\n2;c\r\n3");
        log.expect("2");
        log.restart_if(restarts);
        log.append("", "0;d\r\nx;e\r\n");
        log.expect("30 x");
        let error = read_pieces(&log.pieces, &options("n=integer", "", None)).unwrap_err();
        assert_has(error, "app.csv:6: column \"n\"");
    }
}

#[test]
fn a_file_is_waited_for_only_if_its_directory_exists() {
    let mut log = Log::new("");
    let absent = Feed::follow(&log.directory.path().join("absent/app.csv"), None);
    assert!(matches!(absent, Err(Error::BadFile { problem: Problem::NotFound, .. })));
    assert!(matches!(
        Feed::follow(log.directory.path(), None),
        Err(Error::BadFile { problem: Problem::Directory, .. })
    ));
    for position in ["", "byte-5", "0.0.0.0.0.0.0.0", "0.ffffffffffffffff.0.0.0"] {
        let feed = Feed::follow(&log.path(""), Some(position));
        assert!(
            matches!(feed, Err(Error::BadFile { problem: Problem::BadPosition, .. })),
            "{position}"
        );
    }
    log.feed = Feed::follow(&log.path(".new"), None).unwrap();
    log.append(".new", "{\"n\":1}\n");
    log.expect("1");
}

#[test]
fn a_renamed_file_is_drained_first_even_of_late_rows() {
    let mut log = Log::new("n,s\n1,a\n");
    log.expect("1");
    log.rename("", ".1");
    log.append("", "n,s\n4,d\n");
    let mut old = File::options().append(true).open(log.path(".1")).unwrap();
    let late = thread::spawn(move || {
        thread::sleep(Duration::from_millis(20));
        old.write_all(b"2,b\n3,c").unwrap();
    });
    log.expect("2 3 4");
    late.join().unwrap();
    assert!(log.feed.take_warnings().is_empty());
}

#[test]
fn every_rotation_since_the_last_piece_is_read_in_order() {
    for restarts in [false, true] {
        let mut log = Log::new("n,s\n0,older\n");
        log.rename("", ".3");
        log.append("", "n,s\n1,a\n");
        log.feed = Feed::follow(&log.path(""), None).unwrap();
        log.expect("1");
        log.append("", "2,b\n");
        log.rename("", ".2");
        log.append(".1", "3,c\n");
        log.append(".bak", "n,s\n9,unrelated\n");
        log.append("", "N,S\n4,d\n");
        for row in ["2", "3", "4"] {
            log.restart_if(restarts);
            log.expect(row);
        }
    }
}

#[test]
fn a_truncated_file_is_finished_from_its_copy_though_it_has_grown_again() {
    for restarts in [false, true] {
        let mut log = Log::new("n,s\n1,a\n");
        log.expect("1");
        log.append("", "2,b\n");
        fs::copy(log.path(""), log.path(".1")).unwrap();
        fs::write(log.path(""), "3,c\n4,d\n5,e\n6,f\n").unwrap();
        log.restart_if(restarts);
        log.expect("2 3 4 5 6");
        assert!(log.feed.take_warnings().is_empty());
        assert_eq!(log.pieces.last().unwrap().input.lines_skipped, 0);
    }
}

#[test]
fn a_file_that_is_gone_is_reported_and_the_new_one_is_read_from_its_start() {
    let mut log = Log::new("n,s\n1,a\n");
    log.expect("1");
    log.append("", "2,b\n");
    fs::remove_file(log.path("")).unwrap();
    log.append("", "n,s\n1,a\n");
    log.expect("2 1");
    assert!(log.feed.take_warnings().is_empty());

    File::create(log.path("")).unwrap().write_all_at(b"3,c\n", 8).unwrap();
    log.expect("3");
    assert!(log.feed.take_warnings()[0].contains("the file was truncated"));

    fs::remove_file(log.path("")).unwrap();
    log.append("", "4,d\n");
    log.restart_if(true);
    assert!(log.feed.take_warnings()[0].contains("the file that was being followed is gone"));
    log.expect("4");
}

#[test]
fn a_first_line_is_a_header_only_if_it_is_like_the_last() {
    for (text, expected) in [
        ("\u{feff}\"level\", error\nx,y\n", "x"),
        ("error,level\nx,y\n", "x"),
        ("level;error\nx;y\n", "x"),
        ("level,cause\nx,y\n", "x"),
        ("at,level,more\nx,y,z\n", "x"),
        ("error,boom\nx,y\n", "error x"),
        ("level,5\n", "level"),
    ] {
        let mut log = Log::new("level,error\ninfo,none\n");
        log.expect("info");
        fs::write(log.path(""), text).unwrap();
        log.expect(expected);
    }
}

#[test]
fn a_header_too_long_for_a_position_is_found_in_a_rotated_file() {
    let mut log = Log::new(&format!("n,{}\n1,a\n", "s".repeat(200)));
    log.expect("1");
    log.rename("", ".1");
    log.append("", "2,b\n");
    log.expect("2");
    log.append("", "3,c\n");
    log.restart_if(true);
    log.expect("3");
    fs::remove_file(log.path(".1")).unwrap();
    assert!(matches!(log.try_restart(), Err(Error::LostHeader { .. })));
}

#[test]
fn a_w3c_log_keeps_its_fields_through_restarts_and_rotations() {
    for restarts in [false, true] {
        let mut log =
            Log::new("#Version: 1.0\n#Fields: date time cs-uri-stem\n2026-01-01 00:00:00 /\n");
        log.expect("2026-01-01T00:00:00Z");
        let remarks = "#Remark: quiet\n".repeat(10_000);
        log.append(
            "",
            &format!("#Fields: cs-uri-stem time date\n{remarks}/ 00:00:00 2026-01-02\n"),
        );
        log.restart_if(restarts);
        log.expect("2026-01-02T00:00:00Z");
        log.restart_if(restarts);
        log.append("", "/ 00:00:00 2026-01-03\n");
        log.rename("", ".1");
        log.append("", "#Fields: time date cs-uri-stem\n00:00:00 2026-01-04 /\n");
        log.expect("2026-01-03T00:00:00Z 2026-01-04T00:00:00Z");
    }
}
