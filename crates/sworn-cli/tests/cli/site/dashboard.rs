//! A site's dashboard, and the report that an advertiser gets.

use super::history::write_export;
use super::{Blog, tell};
use crate::collecting::web::Visitor;
use crate::console::card;
use crate::console::tab::Tab;
use crate::scene::{Run, eventually};

/// Six visits from a campaign, of which two go on, and five from a search. All were yesterday.
fn visited() -> Blog {
    let blog = Blog::new("Asia/Kolkata", "[events]\nsignup = {}", "--host shop.example");
    let tell = |page, fields: &str, count| {
        (0..count).for_each(|_| _ = tell(&blog.edge, &mut Visitor::default(), page, fields));
    };
    let landing = "/offer?utm_campaign=spring's&utm_source=Newsletter";
    tell(landing, "k=view&z=Europe/Oslo", 6);
    tell(landing, "k=engage&z=Europe/Oslo", 2);
    tell(landing, "k=time&n=330&z=Europe/Oslo", 2);
    tell("/guide?utm_campaign=secret", "k=view&r=https://google.com/&z=America/Lima", 5);
    tell("/guide", "k=event&n=signup", 1);
    blog.has("SELECT sum(events) FROM blog_events", "1");
    blog.end_day();
    blog.has("SELECT sum(views) FROM blog_countries", "11");
    blog
}

#[test]
fn it_has_totals_a_comparison_filters_a_search_an_export_and_marked_history() {
    let blog = visited();
    let days = blog.ask("SELECT DISTINCT (ts - INTERVAL '1 day')::date, ts::date FROM blog_pages");
    write_export(&blog.scene, [&days[..10], "2020-01-01"]);
    Run::of(&mut blog.scene.skewed("app import blog export.zip --data pub")).ok();
    let console = Blog::start(&blog.scene, "console", "");
    let Some(mut tab) = Tab::open(&blog.scene, &console.link()) else { return };
    tab.click("nav a", "Audience");
    tab.shows(&card("Totals"), "Visits 21 Views 41");
    tab.shows(&card("Totals"), "30 of these views are imported");
    tab.shows(&card("Views per day"), "41 views, by the clocks of Asia/Kolkata");
    tab.shows(&card("Countries"), "Namibia 30 Norway 6 Peru 5");
    tab.shows(&card("Goals"), "signup 4");

    tab.choose("Period", "Yesterday");
    tab.shows(&card("Totals"), "Visits 11 +10%, from 10 before Views 11 −63%, from 30 before");
    tab.shows(&card("Totals"), "Bounce rate 82% +105%, from 40% before Time on page 1m 0s");
    tab.shows(&card("Views per hour"), "11 views");
    tab.click(&format!("{} li button", card("Sources")), "newsletter");
    tab.shows(&card("Top pages"), "6 views in blog_mixes");
    tab.shows(&card("Top pages"), "/offer 6");
    tab.shows(&card("Goals"), "not measured together with that filter");
    tab.click(".filter", "source is newsletter");
    tab.click(&format!("{} li button", card("Countries")), "Peru");
    tab.reload();
    tab.shows(&card("Sources"), "google 100% 5 Download");
    tab.shows(&card("Totals"), "Visits 5");
    tab.click(".filter", "country is Peru");

    tab.click(&format!("{} button", card("Top pages")), "Entry pages");
    tab.fill("input[name=search]", "OFF");
    tab.press("Enter");
    tab.shows(&card("Entry pages"), "6 visits in blog_pages, with bounce rate /offer 67% 6");
    tab.shows(&card("Sources"), "Nothing matches");
    tab.click(&format!("{} button", card("Entry pages")), "Download CSV");
    let csv = tab.downloaded("blog-entry-pages.csv");
    assert_eq!(Vec::from_iter(csv.lines().skip(1)), ["/offer,6,67,0"]);

    tab.choose("Period", "Choose dates");
    tab.eval("for (const own of document.querySelectorAll('[type=date]')) own.value = '2020-01-01', own.dispatchEvent(new Event('change'))");
    tab.shows(&card("Totals"), "Time on page not measured");
    tab.shows(&card("Totals"), "2 of these views are imported");
    tab.shows(&card("Uniques today"), "not measured");
    tab.choose("Period", "Last hour");
    tab.shows(&card("Countries"), "Choose whole days");

    // Whole days keep their dates in another zone.
    let file = std::fs::read_to_string(blog.scene.path("blog.toml")).unwrap();
    blog.scene.write("blog.toml", file.replace("Asia/Kolkata", "Europe/London"));
    Run::of(&mut blog.scene.skewed("app apply blog.toml --data pub")).ok();
    let newest = "SELECT zone FROM blog_pages ORDER BY _seq DESC LIMIT 1";
    assert!(eventually(|| {
        tell(&blog.edge, &mut Visitor::default(), "/", "k=view");
        blog.ask(newest) == "Europe/London"
    }));
    tab.choose("Period", "Choose dates");
    tab.eval("sessionStorage.removeItem('sworn.zone')");
    tab.reload();
    tab.shows(&card("Views per hour"), "2 views, by the clocks of Europe/London");
    tab.narrow();
    tab.fits();
    assert_eq!(tab.count(".notice"), 0);
    tab.assert_sound();
}

#[test]
fn an_advertiser_s_link_reads_one_campaign_and_nothing_else() {
    let blog = visited();
    let run = |words: &str, last: &str| Run::of(blog.scene.skewed(words).arg(last));
    let admin = run("sql --data pub", "CREATE USER admin SUPERUSER").ok().out;
    let publisher = Blog::start(&blog.scene, "serve", "");
    let server = format!("--server {} --key {}", publisher.url, blog.scene.key());
    let share =
        |name| run(&format!("share {server} --token {admin} --app blog --campaign"), name).ok();
    assert!(share("sprung").err.contains("check its spelling"));
    let link = [(); 2].map(|()| share("spring's").out)[1].clone();
    let fields = Vec::from_iter(url::form_urlencoded::parse(
        link.trim().split_once('#').unwrap().1.as_bytes(),
    ));
    let all = |name| fields.iter().filter(move |it| it.0 == name).map(|it| it.1.to_string());
    let ask = |sql: &str| {
        run(
            &format!("query --format csv {server} --token {} --", String::from_iter(all("token"))),
            sql,
        )
    };
    let answers = Vec::from_iter(all("sql").map(|sql| ask(&sql).rows()));
    assert_eq!([&answers[..3], &answers[4..5]].concat(), ["6", "6", "67", "newsletter,6"]);
    let streams = ask("SHOW STREAMS").rows();
    let view = streams.split(',').next().unwrap();
    assert!(view.starts_with("blog_report_") && streams.matches("blog_").count() == 1, "{streams}");
    assert_eq!(ask(&format!("SELECT DISTINCT campaign FROM {view}")).rows(), "spring's");
    ask("SELECT * FROM blog_campaigns").fails(5, "grant");

    let Some(mut tab) = Tab::of_user(&blog.scene, &publisher, admin.trim()) else { return };
    tab.click("nav a", "Audience");
    tab.click(&format!("{} li button", card("Campaigns")), "spring's");
    tab.click("button", "Report for an advertiser");
    tab.click("dialog button", "Make the link");
    tab.shows("dialog", view);
}
