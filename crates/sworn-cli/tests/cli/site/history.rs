//! `sworn app import`.

use std::io::Write;

use super::{Blog, tell};
use crate::collecting::web::Visitor;
use crate::scene::{Run, Scene};

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
const DAYS: &str = "SELECT ts, views, visits FROM blog_imported WHERE trait = 'total' ORDER BY 1";

fn blog() -> Scene {
    let scene = Scene::new();
    scene.run("app apply --preset blog --zone Europe/Oslo --data pub").ok();
    scene
}

fn values(scene: &Scene, name: &str, figures: &str) -> String {
    let sql =
        format!("SELECT value, {figures} FROM blog_imported WHERE trait = '{name}' GROUP BY 1");
    scene.query(&sql, "--data pub").rows()
}

/// Plausible's export of two days from this one, with the columns that its files have.
pub(super) fn write_export(scene: &Scene, [first, second]: [&str; 2]) {
    let shared = "visitors,visits,visit_duration,bounces,pageviews";
    let tables = [
        (
            "visitors",
            "visitors,pageviews,bounces,visits,visit_duration".into(),
            vec!["8,30,4,10,900", "1,2,0,1,9"],
        ),
        (
            "pages",
            "hostname,page,visits,visitors,pageviews,total_time_on_page,total_time_on_page_visits"
                .into(),
            vec!["a,/guide/,9,8,30,600,10", "a,/guide,1,1,2,0,0"],
        ),
        (
            "entry_pages",
            "entry_page,visitors,entrances,visit_duration,bounces,pageviews".into(),
            vec!["/guide,8,10,900,4,30"],
        ),
        (
            "exit_pages",
            "exit_page,visitors,visit_duration,exits,bounces,pageviews".into(),
            vec!["/guide,8,900,10,4,30"],
        ),
        (
            "sources",
            format!(
                "source,referrer,utm_source,utm_medium,utm_campaign,utm_content,utm_term,{shared}"
            ),
            vec!["Twitter,t.co/a,,,007,,,8,10,900,4,30", ",,,,,,,1,1,9,0,2"],
        ),
        ("locations", format!("country,region,city,{shared}"), vec!["NA,NA-KH,0,8,10,900,4,30"]),
        (
            "operating_systems",
            format!("operating_system,operating_system_version,{shared}"),
            vec!["Mac,10.15,8,10,900,4,30"],
        ),
        ("browsers", format!("browser,browser_version,{shared}"), vec![]),
        ("custom_events", "name,link_url,path,visitors,events".into(), vec!["Signup,,,2,3"]),
    ];
    let mut zip = zip::ZipWriter::new(std::fs::File::create(scene.path("export.zip")).unwrap());
    for (table, columns, rows) in tables as [(&str, String, Vec<&str>); 9] {
        let rows =
            [first, second].into_iter().zip(rows).map(|(date, row)| format!("{date},{row}\n"));
        let options = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        zip.start_file(format!("imported_{table}_20240101_20240102.csv"), options).unwrap();
        write!(zip, "date,{columns}\n{}", String::from_iter(rows)).unwrap();
    }
    zip.finish().unwrap();
}

#[test]
fn plausible_s_export_comes_in_sworn_s_spellings_and_only_once() {
    let scene = blog();
    write_export(&scene, ["2024-03-31", "2024-04-01"]);
    let import = || scene.run("app import blog export.zip --data pub").ok().err;
    assert!(import().contains("2 days, with 32 views"));
    assert!(import().contains("0 days"));
    assert_eq!(
        scene.query(DAYS, "--data pub").rows(),
        "2024-03-30T23:00:00Z,30,10 2024-03-31T22:00:00Z,2,1"
    );
    assert_eq!(
        values(&scene, "page", "sum(views), sum(visits), sum(engaged_visits), sum(seconds)"),
        "/guide,32,10,6,600"
    );
    for (name, wanted) in [
        ("source", "direct,1 x,10"),
        ("channel", "direct,1 social,10"),
        ("campaign", "007,10"),
        ("country", "NA,10"),
        ("system", "macOS,10"),
    ] {
        assert_eq!(values(&scene, name, "sum(visits)"), wanted);
    }
    assert_eq!(values(&scene, "event", "sum(events)"), "signup,3");
    scene.write("visitors.csv", "date,visitors,pageviews\n2024-01-01,1,2\n");
    scene.run("app import blog visitors.csv --data pub").fails(2, "full export");
    scene.run("app import blog export.zip visitors.csv --data pub").fails(2, "no logs");
}

#[test]
fn a_log_counts_as_an_edge_would_and_no_time_counts_twice() {
    let scene = blog();
    let line = |time: &str, request: &str, status, referrer: &str, agent: &str| {
        format!(
            "192.0.2.7 - - [01/Mar/2024:{time} +0000] \"{request} HTTP/1.1\" {status} 9 \"{referrer}\" \"{agent}\"\n"
        )
    };
    let morning = [
        line("09:00:00", "GET /guide/?utm_campaign=spring", 200, "https://www.google.de/", FIREFOX),
        line("09:00:01", "GET /style.css", 200, "https://shop.example/guide/", FIREFOX),
        line(
            "09:00:02",
            "GET /u/ada@mail.example",
            304,
            "https://www.shop.example/guide/",
            FIREFOX,
        ),
        line("09:00:03", "GET /gone", 404, "-", FIREFOX),
        "nginx: reopening logs\n".into(),
        line("09:00:04", "GET /guide", 200, "-", "Googlebot/2.1"),
    ];
    scene.write("a.log", morning.concat());
    scene.write("copy.log", morning.concat());
    scene.write("empty.log", "");
    scene.write("b.log", morning.concat() + &line("23:30:00", "GET /guide", 200, "-", FIREFOX));
    scene.write(
        "common.log",
        "192.0.2.7 - - [05/Mar/2024:09:00:00 +0000] \"GET /guide HTTP/1.1\" 200 9\n",
    );
    scene.run("app import blog a.log --data pub").fails(2, "--host");
    let import = |file: &str| {
        scene.run(&format!("app import blog {file} --host shop.example --data pub")).ok().err
    };
    assert!(
        import("a.log empty.log copy.log")
            .contains("2 lines that are no requests, from a.log:5 on")
    );
    assert!(import("b.log common.log").contains("left out 5 rows"));
    let days = "2024-02-29T23:00:00Z,2,1 2024-03-01T23:00:00Z,1,1 2024-03-04T23:00:00Z,1,";
    assert_eq!(scene.query(DAYS, "--data pub").rows(), days);
    assert_eq!(values(&scene, "page", "sum(views), sum(engaged_visits)"), "/guide,3, /u/*,1,");
    assert_eq!(values(&scene, "source", "sum(visits)"), "direct,1 google,1");
    assert_eq!(values(&scene, "device", "sum(views)"), "bot,1 desktop,3");
}

#[test]
fn what_an_edge_has_counted_is_not_imported() {
    let blog = Blog::new("UTC", "", "--host shop.example");
    tell(&blog.edge, &mut Visitor::default(), "/", "k=view");
    blog.has("SELECT sum(views) FROM blog_pages", "1");
    let days = blog.ask("SELECT (ts - INTERVAL '1 day')::date, ts::date FROM blog_pages");
    let (yesterday, today) = days.split_once(',').unwrap();
    write_export(&blog.scene, [&yesterday[..10], &today[..10]]);
    Run::of(&mut blog.scene.skewed("app import blog export.zip --data pub")).ok();
    assert_eq!(blog.ask("SELECT sum(views) FROM blog_imported WHERE trait = 'total'"), "30");
}
