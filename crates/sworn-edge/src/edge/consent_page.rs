//! The page on which a visitor sees and changes their consent.

const PAGE: &str = include_str!("consent.html");
/// The label of each button, and the consent that it sends.
const ALLOW: (&str, u8) = ("Allow the cookie", 1);
const REFUSE: (&str, u8) = ("Do not allow it", 0);
const WITHDRAW: (&str, u8) = ("Withdraw my consent", 0);

/// Where a visitor stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Consents,
    MayConsent,
    /// Their browser sends Global Privacy Control.
    Objects,
    /// The edge has no config, and so can seal no cookie.
    Uncounted,
}

/// The page at `path`, which links `back` to another path. It confirms what the visitor has just
/// `chosen` only if their cookie agrees, and offers only what would have an effect.
pub(super) fn render(standing: Standing, chosen: Option<bool>, path: &str, back: &str) -> String {
    let (status, buttons): (_, &[_]) = match (standing, chosen) {
        (Standing::Consents, Some(true)) => {
            ("<b>Saved.</b> You have allowed the cookie. Thank you.", &[WITHDRAW])
        }
        (Standing::Consents, _) => ("You have allowed the cookie.", &[WITHDRAW]),
        (Standing::MayConsent, Some(false)) => {
            ("<b>Done.</b> This site keeps no such cookie in your browser.", &[ALLOW])
        }
        (Standing::MayConsent, Some(true)) => {
            ("Your browser did not keep the cookie, so nothing has changed.", &[ALLOW])
        }
        (Standing::MayConsent, None) => ("You have not allowed it.", &[ALLOW, REFUSE]),
        (Standing::Objects, _) => (
            "<b>No cookie is kept.</b> Your browser sends Global Privacy Control, and this site \
             honours that. You need do nothing.",
            &[],
        ),
        (Standing::Uncounted, _) => (
            "This site is not counting visitors just now, so it sets no cookie.",
            if chosen.is_none() { &[REFUSE] } else { &[] },
        ),
    };
    let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
    let buttons = buttons.iter().map(|(label, consent)| {
        let again = encoded(&format!("{path}?chosen={consent}&next={}", encoded(back)));
        format!(
            r#"<button formaction="{path}?consent={consent}&amp;next={again}">{label}</button>"#
        )
    });
    let form = match String::from_iter(buttons) {
        none if none.is_empty() => none,
        buttons => format!(r#"<form method="post">{buttons}</form>"#),
    };
    let back = back.replace('&', "&amp;").replace('"', "&quot;");
    PAGE.replace("{status}", status).replace("{form}", &form).replace("{back}", &back)
}
