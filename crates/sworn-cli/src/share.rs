//! `sworn share`.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use sworn_console::{Access, Campaign, Shared, Sharing};
use url::Url;

use crate::failure::Failure;
use crate::target::{ReadFlags, age};
use crate::{console, report};

#[derive(Args)]
pub(crate) struct Share {
    /// A query, or several between semicolons; a `--` comment on the line before one is its heading
    #[arg(allow_hyphen_values = true, required_unless_present = "campaign")]
    sql: Option<String>,
    /// Share a report of this utm_campaign, whose link can read nothing else
    #[arg(long, value_name = "NAME", requires = "app", conflicts_with = "sql")]
    campaign: Option<String>,
    /// The campaign's application
    #[arg(long, value_name = "NAME", requires = "campaign")]
    app: Option<String>,
    /// The page's heading
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Link to this copy of the page, which has embed.js beside it [default: the publisher's]
    #[arg(long, value_name = "URL", value_parser = page)]
    page: Option<Url>,
    /// How long a link to private streams works [default: 7 days]
    #[arg(long, value_name = "TIME", value_parser = age)]
    expires: Option<Duration>,
    #[command(flatten)]
    target: ReadFlags,
}

impl Share {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let Self { sql, campaign, app, title, page, expires, target } = self;
        let campaign = app.zip(campaign).map(|(app, name)| Campaign { app, name });
        let access = Access::Reader(Arc::new(console::reader(target)?));
        let Shared { link, embed, notices, .. } = Sharing {
            queries: sql.into_iter().collect(),
            campaign,
            title,
            may_grant: true,
            page,
            lifetime: expires,
        }
        .share(&access)?;
        link.iter().try_for_each(report::line)?;
        embed.iter().try_for_each(|embed| report::line(format_args!("\n{embed}")))?;
        notices.iter().for_each(report::note);
        Ok(())
    }
}

fn page(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.fragment().is_none();
    text.parse().ok().filter(is_plain).ok_or("write an address such as https://example.org/sworn/")
}
