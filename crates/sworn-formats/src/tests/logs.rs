//! Web servers' access logs.

use super::*;

pub(super) const COMBINED: &str = concat!(
    r#"192.0.2.7 - ada [05/Jan/2026:11:30:00 +0100] "GET /shop/tea?id=c17&utm_source=news+letter"#,
    r#"&utm_campaign=2026-01-05 HTTP/1.1" 200 512 "https://u:p@Example.org:8443/a?q=b" "#,
    r#""Mozilla/5.0 (iPhone; \"x\") Mobile""#
);
const CADDY: &str = r#"{"level":"info","ts":1767609000.0000002,"logger":"http.log.access",
    "request":{"remote_ip":"192.0.2.7","method":"GET",
    "uri":"/shop/tea?id=c17&utm_source=news%20letter&utm_campaign=2026-01-05","headers":{
    "User-Agent":["Mozilla/5.0 (iPhone) Mobile"],"Referer":["https://example.org/"],"Cookie":["s=1"]}},
    "user_id":"ada","duration":0.25,"size":512,"status":200}"#;
const NGINX: &str = r#"{"time_iso8601":"2026-01-05T10:30:00+00:00","remote_addr":"192.0.2.7",
    "remote_user":"ada","status":"200","body_bytes_sent":"512","duration":"0.25",
    "request":"GET /shop/tea?id=c17&utm_source=news+letter&utm_campaign=2026-01-05 HTTP/2.0",
    "http_referer":"http://example.org","http_user_agent":"Mozilla/5.0 (iPhone) Mobile"}"#;

const COLUMNS: &str = "time=timestamp method=text path=text status=integer bytes=integer referrer=text \
    device=text utm_source=text utm_medium=text utm_campaign=text utm_term=text utm_content=text";
const ROW: &str = "2026-01-05T10:30:00Z 'GET' '/shop/tea' 200 512 'example.org' 'mobile' \
    'news letter' NULL '2026-01-05' NULL NULL";

fn formats() -> [String; 11] {
    let [caddy, nginx] = [CADDY, NGINX].map(|object| object.replace('\n', ""));
    let console = caddy.replace(r#""ts":1767609000.0000002,"logger":"http.log.access","#, "");
    let renamed = (nginx.replace("remote_addr", "remote_ip").replace("\"status", "\"response"))
        .replace("body_bytes_sent", "bytes")
        .replace("http_user_agent", "agent");
    let apart = nginx.replace(r#""request":"GET "#, r#""method":"GET","uri":""#);
    [
        format!("web-1  | {COMBINED}"),
        format!("web-1  | {caddy}"),
        format!("2026/01/05 10:30:00.000\tINFO\thttp.log.access\thandled request\t{console}"),
        COMBINED.replace("] ", "] shop.example "),
        renamed,
        apart.replace('?', r#"","args":""#).replace(" HTTP/2.0", ""),
        COMBINED.into(),
        format!("shop.example:443 {COMBINED}"),
        format!("{COMBINED} \"198.51.100.1\" 0.25"),
        caddy,
        nginx,
    ]
}

#[test]
fn every_format_gives_the_same_columns_and_no_identifier() {
    for line in formats() {
        assert_eq!(read(format!("{line}\r\n{line}")), format!("{COLUMNS} / {ROW} / {ROW}"));
    }
}

#[test]
fn what_is_named_is_kept() {
    for line in formats() {
        let kept = read_with(&line, "keep=query & keep=address & keep=user & keep=agent");
        assert_has(kept.clone(), "address=text user=text agent=text query=text");
        assert_has(kept.clone(), "NULL '192.0.2.7' 'ada' 'Mozilla/5.0 (iPhone");
        assert_has(kept, "Mobile' 'id=c17&utm_source=");
        match line.ends_with('}') {
            true => assert!(read_with(line, "keep=duration").ends_with("NULL 0.25")),
            false => assert_starts(read_with(line, "keep=duration"), "--keep names \"duration\""),
        }
    }
}

#[test]
fn the_common_format_and_strange_requests_are_rows_too() {
    let line = |rest: &str| format!("::1 - - [05/Jan/2026:10:30:00 +0000] {rest}\n");
    let log = [r#""HEAD http://shop.example/a b#c HTTP/1.0" 304 -"#, r#""\x16\x03" 400 0 "-" "-""#];
    let nulls = " NULL".repeat(5);
    assert_eq!(
        read(log.map(line).concat()),
        format!(
            "{COLUMNS} / 2026-01-05T10:30:00Z 'HEAD' '/a b' 304 0 NULL NULL{nulls} \
             / 2026-01-05T10:30:00Z NULL NULL 400 0 NULL 'bot'{nulls}"
        )
    );
}

#[test]
fn a_line_is_kept_only_if_it_is_cut_off_in_its_last_field() {
    let log = |length: usize| format!("{COMBINED}\n{}\n{COMBINED}", &COMBINED[..length]);
    let late = log(COMBINED.len() - 4);
    assert_eq!(read(&late), format!("{COLUMNS} / {ROW} / {ROW} / {ROW}"));
    assert_has(
        said(late, &Options::default()),
        "line 2 is cut off in its last field, and was kept",
    );
    assert_starts(read(log(60)), "a:2: the line is not a request");
}

#[test]
fn a_stream_that_was_made_for_whole_objects_takes_them() {
    assert_has(read_with(NGINX, "stream=request=text"), "remote_addr=text");
    assert_eq!(read(r#"{"time":"2026-01-05","status":1,"uri":"/"}"#).matches('=').count(), 3);
}

#[test]
fn odd_fields_do_not_hide_a_log() {
    assert_eq!(read(COMBINED.replace("ada", "\"\"")), format!("{COLUMNS} / {ROW}"));
    assert_has(read(COMBINED.replace("/tea", "/\"tea")), "'/shop/\"tea' 200 512");
    let local = COMBINED.replace(" +0100", "");
    assert_eq!(read_with(local, "timezone=Europe/Oslo"), format!("{COLUMNS} / {ROW}"));
}

#[test]
fn a_servers_other_news_is_no_row_and_does_not_hide_its_log() {
    let caddy = CADDY.replace('\n', "");
    for log in [
        format!("{}{COMBINED}", "starting, please wait\n".repeat(8)),
        format!("{}{caddy}", "{\"level\":\"info\",\"msg\":\"starting\"}\n".repeat(100)),
        caddy.replace("log.access", "log.error"),
    ] {
        assert_starts(read(log), "a:1: the line is not a request");
    }
}
