//! The page on which a visitor consents, in Chromium at a phone's width.

use serde_json::json;

use super::viewing::preset;
use super::web::{Origin, Visitor};
use crate::console::tab::Tab;

#[test]
fn the_page_fits_a_thumb_confirms_a_choice_and_offers_only_what_works() {
    let origin = Origin::echo();
    let (scene, edge) = preset(&origin);
    let page = |query: &str| {
        let line = format!("GET /.sworn/consent?{query}");
        Visitor::default().ask(&edge, &line, &["Accept: text/html"]).1
    };
    assert!(page("chosen=1").contains("Your browser did not keep the cookie"));
    assert!(page("next=//other.example").contains(r#"<a href="/">"#));
    assert!(page("next=/%22%3E%3Cb%3E").contains(r#"<a href="/&quot;><b>">"#));

    let url = format!("{}/.sworn/consent?next=/post%3Fa%3D1%26b%3D2", edge.url);
    let Some(mut tab) = Tab::open(&scene, &url) else { return };
    tab.narrow();
    tab.shows("[role=status]", "You have not allowed it");
    let heights = "[...document.querySelectorAll('button, a')].map(own => own.offsetHeight >= 44)";
    tab.gives(heights, json!([true, true, true]));
    tab.fits();
    tab.click("button", "Allow the cookie");
    tab.shows("[role=status]", "Saved. You have allowed the cookie");
    tab.click("button", "Withdraw my consent");
    tab.shows("[role=status]", "Done. This site keeps no such cookie");
    tab.gives("document.querySelector('a').getAttribute('href')", json!("/post?a=1&b=2"));

    tab.send("Network.enable", json!({}));
    tab.send("Network.setExtraHTTPHeaders", json!({ "headers": { "Sec-GPC": "1" } }));
    tab.reload();
    tab.shows("[role=status]", "Your browser sends Global Privacy Control");
    assert_eq!(tab.count("button"), 0);
}
