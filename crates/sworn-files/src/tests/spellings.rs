//! Numbers and times in local spellings.

use super::*;

/// Reads values, which are separated by ` / `, in the column `name` of a table with this delimiter.
#[track_caller]
fn cells(name: &str, delimiter: char, values: &str, list: &str) -> String {
    let rows = values.split(" / ").map(|value| format!("\"{value}\"{delimiter}\n"));
    let outcome = read_with(format!("{name}{delimiter}\n{}", rows.collect::<String>()), list);
    outcome.strip_prefix(&format!("{name}=")).map_or(outcome.clone(), str::to_owned)
}

#[track_caller]
fn times(values: &str, list: &str) -> String {
    let outcome = cells("v", ',', values, list);
    outcome.strip_prefix("timestamp / ").map_or(outcome.clone(), str::to_owned)
}

#[test]
fn a_column_shows_its_decimal_mark() {
    for delimiter in [',', ';', '\t'] {
        for (values, expected) in [
            ("1,5 / 1.234 / 7", "decimal(18,1) / 1.5 / 1234.0 / 7.0"),
            ("1.5 / 1,234 / 12,34,567", "decimal(18,1) / 1.5 / 1234.0 / 1234567.0"),
            ("1.234.567,8 / 1,5E3 / −0,5", "decimal(18,1) / 1234567.8 / 1500.0 / -0.5"),
            ("1 234 / 1\u{a0}234\u{a0}567 / 1'000", "integer / 1234 / 1234567 / 1000"),
            ("(1,200.50) / 3.25-", "decimal(18,2) / -1200.50 / -3.25"),
            ("01,5 / 2,5", "text / '01,5' / '2,5'"),
            ("1,2,3 / 1,23 / 4,5,6", "text / '1,2,3' / '1,23' / '4,5,6'"),
            ("1.100.100.200 / 2.0.1", "text / '1.100.100.200' / '2.0.1'"),
        ] {
            assert_eq!(cells("v", delimiter, values, ""), expected);
        }
    }
}

#[test]
fn a_doubtful_mark_is_settled_by_other_columns_or_asked_about() {
    assert_eq!(read("a;b\n1.234;0,5"), "a=integer b=decimal(18,1) / 1234 0.5");
    assert_eq!(read("a;b\n1.234;0.5"), "a=decimal(18,3) b=decimal(18,1) / 1.234 0.5");
    assert_eq!(cells("v", ',', "1,234", ""), "integer / 1234");
    assert_eq!(cells("v", '\t', "1.234", ""), "decimal(18,3) / 1.234");
    for (delimiter, value, by_point) in
        [(';', "1.234", "1.234"), (';', "1,234", "1234"), ('\t', "1,234", "1234")]
    {
        let values = format!("7 / {value}");
        assert_eq!(
            cells("v", delimiter, &values, ""),
            format!(
                "a:3: column \"v\": \"{value}\" may have a decimal mark or separate thousands; \
                 pass --decimal point or --decimal comma"
            )
        );
        let by_comma = if by_point == "1234" { "1.234" } else { "1234" };
        assert!(cells("v", delimiter, &values, "decimal=point").ends_with(by_point));
        assert!(cells("v", delimiter, &values, "decimal=comma").ends_with(by_comma));
    }
}

#[test]
fn each_file_has_its_own_spellings_and_text_keeps_them() {
    let (german, english) = (b"n;d\n1.234,5;13.01.2026", b"n,d\n\"1,234.5\",1/13/2026");
    let row = "1234.5 2026-01-13T00:00:00Z";
    let expected = format!("n=decimal(18,1) d=timestamp / {row} / {row}");
    assert_eq!(read_all(&[german, english], &Options::default()), expected);
    assert_eq!(read_all(&[german, english], &flags("stream=n=integer d=timestamp")), expected);
    assert_has(read_all(&[german, b"n,d\nx,y"], &Options::default()), "'1.234,5' '13.01.2026'");
}

#[test]
fn a_users_null_is_null_in_any_column() {
    assert_eq!(
        read_with("n,s\n-999,NA\n1,x", "null=-999 & null=NA"),
        "n=integer s=text / NULL NULL / 1 'x'"
    );
}

#[test]
fn the_value_that_made_a_column_text_is_named() {
    assert_eq!(
        said("n,s\n1,a\n2,b\n\n#DIV/0!,c", &Options::default()),
        "\"n\" is text, because of \"#DIV/0!\" on line 5; --type sets another type"
    );
}

#[test]
fn times_are_read_however_they_are_written() {
    for written in [
        "20260105T103000Z",
        "2026-01-05t10:30z",
        "2026-01-05T10.5",
        "2026-01-05T10:30:00,000+00",
        "2026-01-05 16:00+5:30",
        "2026-01-05 05:30 -5",
        "2026-01-05T1130+0100",
        "2026-W02-1T10:30",
        "2026W021T1030",
        "2026-005T10:30Z",
        "2026-01-04T24:00-10:30",
        "2026-01-05T11:30+01:00[Europe/Oslo]",
        "2026-01-05 11:30:00 +0100 CET",
        "2026/1/5 10:30",
        "05.01.2026 10:30",
        "5 Jan 2026 10:30",
        "05-JAN-26 10:30:00 AM",
        "05JAN2026:10:30:00",
        "January 5th, 2026 at 10:30 a.m.",
        "10:30 Jan 5 2026",
        "Mon, 05 Jan 2026 02:30:00 PST",
        "Mon Jan  5 10:30:00 2026",
        "Mon Jan 05 10:30:00 +0000 2026",
        "Mon Jan 05 2026 11:30:00 GMT+0100 (Central European Time)",
        "05/Jan/2026:10:30:00 +0000",
    ] {
        assert_eq!(times(written, ""), "2026-01-05T10:30:00Z", "{written}");
    }
    assert_eq!(
        times("1/13/26 12:05 AM / 1/13/26 12:05 PM", ""),
        "2026-01-13T00:05:00Z / 2026-01-13T12:05:00Z"
    );
}

#[test]
fn what_could_be_a_code_is_a_time_only_where_one_is_expected() {
    for (written, day) in
        [("2026-005", "05"), ("2026-01", "01"), ("Jan 2026", "01"), ("2026.1.5", "05")]
    {
        assert_eq!(times(written, ""), format!("text / '{written}'"));
        assert_eq!(times(written, "time=v"), format!("2026-01-{day}T00:00:00Z"));
    }
    for written in
        ["1.2.10", "750-67-8428", "1-2-3456", "31/02/2026", "5 Jan 2026 10:30 IST", "10:30"]
    {
        assert_eq!(times(written, ""), format!("text / '{written}'"));
    }
}

#[test]
fn the_order_of_a_date_is_decided_by_the_whole_file_or_asked_about() {
    let doubtful = "01/02/2026 / ".repeat(2000);
    assert_starts(times(&format!("{doubtful}13/02/2026"), ""), "2026-02-01T");
    assert_starts(times(&format!("{doubtful}02/13/2026"), ""), "2026-01-02T");
    assert_has(read("a,b\n01/02/2026,02/13/2026"), "2026-01-02T");
    assert_eq!(times("01/01/2026", ""), "2026-01-01T00:00:00Z");
    assert_eq!(said("v,w\n13/02/2026,1", &Options::default()), "\"v\" holds day-first dates");

    assert_eq!(
        times("01/01/2026 / 01/02/2026", ""),
        "a:3: column \"v\": \"01/02/2026\" may be day-first or month-first; pass --time-format \
         day-first or --time-format month-first"
    );
    assert_has(times("24-01-31", ""), "the day, the month or the year");
    assert_has(times("13/02/2026 / 02/13/2026", ""), "is among dates that are day-first and");
    for (format, expected) in [
        ("day-first", "2003-02-01T"),
        ("month-first", "2003-01-02T"),
        ("year-first", "2001-02-03T"),
        ("%d-%m-%y", "2003-02-01T"),
        ("%m-%d-%Y %H:%M", "2003-01-02T"),
    ] {
        assert_starts(times("01-02-03", &format!("time-format={format}")), expected);
    }
}

#[test]
fn a_pattern_reads_what_nothing_else_can() {
    let list = "time=v & time-format=%Y年%m月%d日 %Hh%M";
    assert_eq!(times("2026年01月05日 10h30", list), "2026-01-05T10:30:00Z");
    assert_eq!(times("05012026", "time=v & time-format=%d%m%Y"), "2026-01-05T00:00:00Z");
    assert_has(said("v\nx", &flags("time-format=%F")), "--time-format matches none");
    assert!("%H:%M".parse::<crate::TimeFormat>().is_err());
}

#[test]
fn a_number_is_a_time_by_its_size() {
    for (written, expected) in [
        ("19970101", "1997-01-01T00:00:00Z"),
        ("19970101103005", "1997-01-01T10:30:05Z"),
        ("1700000000", "2023-11-14T22:13:20Z"),
        ("1700000000.25", "2023-11-14T22:13:20.250Z"),
        ("1.7e12", "2023-11-14T22:13:20Z"),
        ("1700000000000.5", "2023-11-14T22:13:20.000500Z"),
        ("1700000000000001", "2023-11-14T22:13:20.000001Z"),
        ("1700000000000000001", "timestamp(9) / 2023-11-14T22:13:20.000000001Z"),
    ] {
        assert_eq!(times(written, "time=v"), expected);
        assert!(cells("createdAt", ',', written, "").ends_with(expected), "{written}");
        assert!(!cells("wait_time", ',', written, "").contains("timestamp"), "{written}");
    }
    assert_eq!(cells("ts", ',', "1700000000 / 17", ""), "integer / 1700000000 / 17");
    assert_eq!(read(r#"{"ts": "1700000000"}"#), "ts=timestamp / 2023-11-14T22:13:20Z");

    assert_starts(said("ts,n\n27.4375,1", &Options::default()), "\"ts\" was not read as times");
    for doubtful in ["46027.4375", "2026010510"] {
        assert_has(times(doubtful, "time=v"), "does not show its unit; pass --time-format");
    }
    assert_has(times("1700000000 / 1700000000000", "time=v"), "too unlike in size");
    assert_eq!(times("46027.4375", "time=v & time-format=spreadsheet"), "2026-01-05T10:30:00Z");
    assert_eq!(times("1500", "time=v & time-format=epoch-ms"), "1970-01-01T00:00:01.500Z");
    assert_has(times("19970101 / 19970231", "time=v"), "\"19970231\" is not a time");
}

#[test]
fn a_zone_applies_to_times_that_name_none() {
    let values = "2026-01-05 10:30 / 5 July 2026 10:30 / 2026-07-05T10:30Z / 5 Jul 2026 10:30 BST";
    assert_eq!(
        times(values, "timezone=Europe/London"),
        "2026-01-05T10:30:00Z / 2026-07-05T09:30:00Z / 2026-07-05T10:30:00Z / 2026-07-05T09:30:00Z"
    );
    assert_eq!(times("20260105", "time=v & timezone=-08"), "2026-01-05T08:00:00Z");
    assert_eq!(times("1700000000", "time=v & timezone=-08"), "2023-11-14T22:13:20Z");
    let twice = said("v\n2026-10-25 01:30", &flags("timezone=Europe/London"));
    assert_starts(twice, "the clocks skipped or repeated \"2026-10-25 01:30\" on line 2");
}

#[test]
fn a_time_of_day_is_merged_into_its_date() {
    let text = "Time,n,Date\n1:08 PM,1,1/13/2019\n,2,1/5/2019\n093000,3,2019-01-05 00:00:00";
    assert_eq!(
        read_with(text, "time=date & clock=time & timezone=+01"),
        "n=integer Date=timestamp / 1 2019-01-13T12:08:00Z / 2 2019-01-04T23:00:00Z / 3 2019-01-05T08:30:00Z"
    );
    assert_has(
        read_with("d,t\n,10:30", "time=d & clock=t"),
        "a:2: column \"d\": \" 10:30\" is not a time",
    );
    assert_has(read_with("d,n\n,1", "time=d & clock=t"), "the time column \"t\" is missing");
    assert_has(said("d,t\n2026-01-05,10:30", &Options::default()), "--time d,t merges them");
}

#[test]
fn a_time_of_day_needs_no_colons_where_one_is_expected() {
    for clock in ["1830", "183000", "18.30.00", "1930+01"] {
        let merged = read_with(format!("d;t\n13/03/2004;{clock}"), "time=d & clock=t");
        assert_eq!(merged, "d=timestamp / 2004-03-13T18:30:00Z", "{clock}");
    }
    let (dotted, flags_of) = ("d;t\n13/03/2004;18.30", "time=d & clock=t");
    assert_has(read_with(dotted, flags_of), "\"13/03/2004 18.30\" is not a time");
    assert_has(read_with(dotted, &format!("{flags_of} & time-format=%d/%m/%Y %H.%M")), "T18:30");
    assert_eq!(times("2026-01-05 1030", ""), "2026-01-05T10:30:00Z");
    for list in ["", "stream=d=timestamp"] {
        assert_has(said("d;t\n13/03/2004;18.00.00", &flags(list)), "--time d,t merges them");
    }
}

#[test]
fn a_short_date_starts_with_its_year_only_if_the_user_says_so() {
    for mark in ["/", "."] {
        let dates = "26/01/05 / 26/01/06".replace("/0", &format!("{mark}0"));
        assert_has(times(&dates, ""), "may start with the day, the month or the year");
        assert_starts(times(&dates, "time-format=year-first"), "2026-01-05T");
        assert_starts(times(&dates, "time-format=day-first"), "2005-01-26T");
    }
    assert_starts(times("26/01/05 / 27/01/05", ""), "2005-01-26T");
    assert_has(times("13/02/26 / 31/02/26", "time=v"), "may start with the day, the month or");
    assert_has(times("02/13/2026", "time-format=day-first"), "\"02/13/2026\" is not a time");
}

#[test]
fn a_given_unit_leaves_other_numbers_alone() {
    let text = "ts,day,created_at\n1500,5,1700000000";
    assert_eq!(
        read_with(text, "time=ts & time-format=epoch-ms"),
        "ts=timestamp day=integer created_at=timestamp \
         / 1970-01-01T00:00:01.500Z 5 2023-11-14T22:13:20Z"
    );
    assert_eq!(cells("ts", ',', "1", "time-format=epoch-s"), "timestamp / 1970-01-01T00:00:01Z");
}

#[test]
fn a_given_mark_leaves_a_programs_numbers_alone() {
    assert_eq!(
        read_with("{\"n\": 1.234}\n{\"n\": \"1.234\"}", "decimal=comma & type=n=decimal(18,3)"),
        "n=decimal(18,3) / 1.234 / 1234.000"
    );
    assert_eq!(read_with("{\"n\": 1.234}", "decimal=comma"), "n=decimal(18,3) / 1.234");
    assert_starts(read("{\"n\": 1}\n{\"n\": NaN}"), "a:2: NaN is not JSON");
    assert_starts(read("{\"n\": [-Infinity]}"), "a:1: Infinity is not JSON");
}

#[test]
fn a_telephone_number_is_text() {
    for number in ["+4915112345678", "+49 151 123 456"] {
        assert_eq!(cells("v", ',', number, ""), format!("text / '{number}'"));
    }
    assert_eq!(cells("v", ',', "+5 / +12,345,678", ""), "integer / 5 / 12345678");
    assert_has(cells("v", ',', "+4915112345678", "stream=v=integer"), "would lose its plus sign");
}

#[test]
fn a_dropped_column_is_not_joined_to_the_time_of_day() {
    assert_eq!(
        read_with("day,at,extra,n\n2026-01-05,10:30,:45,1", "time=day & clock=at & drop=extra"),
        "day=timestamp n=integer / 2026-01-05T10:30:00Z 1"
    );
}
