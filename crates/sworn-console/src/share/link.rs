//! A link and an embed, which tell a browser what to ask, whom, and what to demand.

use sworn_verify::Verifier;
use url::Url;

/// `web/src/page/link.js` reads this. All of it goes in the fragment, which no server is sent.
pub(super) struct Link<'a> {
    pub(super) page: &'a Url,
    pub(super) verifier: &'a Verifier,
    pub(super) servers: &'a [String],
    pub(super) token: Option<&'a str>,
    pub(super) title: Option<&'a str>,
    pub(super) queries: &'a [&'a str],
}

impl Link<'_> {
    pub(super) fn url(&self) -> String {
        let mut fragment = url::form_urlencoded::Serializer::new(String::new());
        fragment.extend_pairs(self.title.map(|title| ("title", title)));
        fragment.extend_pairs(self.queries.iter().map(|sql| ("sql", sql)));
        fragment.extend_pairs(self.token.map(|token| ("token", token)));
        // With the key last, a link that was cut short opens nothing.
        format!("{}#{}", self.page, fragment.extend_pairs(self.settings()).finish())
    }

    /// A script's tag, and an element for each query. A page's source is no place for a token.
    pub(super) fn embed(&self) -> Option<String> {
        let script = self.page.join("embed.js").ok().filter(|_| self.token.is_none())?;
        let settings =
            self.settings().map(|(name, value)| format!(r#" {name}="{}""#, escaped(&value)));
        let settings = String::from_iter(settings);
        let element = |sql: &&str| {
            format!("\n<sworn-answer{settings} sql=\"{}\"></sworn-answer>", escaped(sql))
        };
        let tag = format!(r#"<script defer src="{}"></script>"#, escaped(script.as_str()));
        Some(tag + &String::from_iter(self.queries.iter().map(element)))
    }

    fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        let Verifier { key, max_age, quorum, .. } = self.verifier;
        let (witnesses, needed) = quorum.demands();
        let witnesses = Vec::from_iter(witnesses.iter().map(ToString::to_string));
        let settings = [
            ("server", Some(self.servers.join(" "))),
            ("witness", (needed > 0).then(|| witnesses.join(" "))),
            ("quorum", (needed > 0).then(|| needed.to_string())),
            ("max-age", max_age.map(|age| age.as_secs_f64().to_string())),
            ("key", Some(key.to_string())),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// Text for an attribute in double quotes, on one line and safe to print at a terminal.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        ' '..='~' if !"&\"<>".contains(c) => c.into(),
        _ => format!("&#{};", u32::from(c)),
    };
    text.chars().map(escape).collect()
}
