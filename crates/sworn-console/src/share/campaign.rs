//! A report for an advertiser: a view with one campaign's rows and no others, and queries of it.

use serde::Deserialize;
use sha2::{Digest, Sha256};
use sworn_client::Error;
use sworn_types::schema::is_word;

use crate::access::Access;

/// The purpose of a report's view, which that of the preset includes.
const PURPOSE: &str = "analytics.reporting";
const KEYS: [(&str, &str); 4] =
    [("source", "Sources"), ("medium", "Media"), ("term", "Terms"), ("content", "Contents")];
const COUNTS: [&str; 4] = ["views", "visits", "scripted_visits", "engaged_visits"];

/// One campaign of one application.
#[derive(Deserialize)]
pub struct Campaign {
    /// The application's name.
    pub app: String,
    /// As `utm_campaign` has it.
    pub name: String,
}

impl Campaign {
    /// Makes its view, unless an earlier report has, and returns the report's queries.
    pub(super) fn report(
        &self,
        access: &Access,
        notices: &mut Vec<String>,
    ) -> Result<Vec<String>, Error> {
        let Self { app, name } = self;
        if !is_word(app) {
            return Err(Error::invalid(format!("{app:?} cannot name an application")));
        }
        let (source, literal) =
            (format!("{app}_campaigns"), format!("'{}'", name.replace('\'', "''")));
        let columns = |stream: &str| {
            let described = access.query(&format!("DESCRIBE {stream}"), true)?;
            let names =
                described.verified().heads.first().map(|it| it.claim.state.schema.names().to_vec());
            Ok::<_, Error>(names.unwrap_or_default())
        };
        let all = columns(&source)?;
        let has = |column: &str| all.iter().any(|it| it == column);
        let own = KEYS.map(|it| it.0).into_iter().chain(COUNTS).filter(|own| has(own));
        // A view that has every zone's days, and does not time single visits.
        let select = format!(
            "SELECT bucket(ts, INTERVAL '15 minutes') AS ts, campaign, {} FROM {source} WHERE campaign = {literal}",
            Vec::from_iter(own).join(", ")
        );
        let view = format!("{app}_report_{}", hex::encode(&Sha256::digest(&select)[..6]));
        if columns(&view).is_err() {
            access
                .execute(&format!("CREATE VIEW {view} WITH (purpose = '{PURPOSE}') AS {select}"))?;
        }
        let first =
            |sql: String| access.query(&sql, true).ok()?.verified().table.rows.concat().pop();
        let is_empty = first(format!("SELECT campaign FROM {view} LIMIT 1")).is_none();
        if is_empty {
            notices.push(format!(
                "warning: no view has had the campaign {name:?} yet; check its spelling and case, as the dashboard has them"
            ));
        }
        let zone = first(format!("SELECT zone FROM {app}_pages ORDER BY _seq DESC LIMIT 1"));
        let zone = zone
            .filter(|it| !it.is_null())
            .map_or("UTC".into(), |it| it.to_string().replace('\'', "''"));

        let is_measured = |column: &str| {
            has(column)
                && first(format!("SELECT sum({column}) FROM {view}")).is_none_or(|it| !it.is_null())
        };
        // A report that is made before its campaign begins has room for all.
        let [has_visits, has_bounces] =
            ["visits", "scripted_visits"].map(|it| is_measured(it) || is_empty && has(it));
        let count = if has_visits { "visits" } else { "views" };
        let rate = "round(100 - 100.0 * least(sum(engaged_visits), sum(scripted_visits)) / nullif(sum(scripted_visits), 0))";
        let figures = [
            ("Views", "coalesce(sum(views), 0) AS views".to_owned(), true),
            ("Visits", "sum(visits) AS visits".into(), has_visits),
            ("Bounce rate", format!("{rate} AS percent"), has_bounces),
        ];
        let figures = figures.into_iter().filter(|(.., is_shown)| *is_shown);
        let mut queries = Vec::from_iter(
            figures
                .map(|(heading, figure, _)| format!("-- {heading}\nSELECT {figure} FROM {view}")),
        );
        queries.push(format!(
            "-- By day, in {zone}\nSELECT (ts AT TIME ZONE '{zone}')::date AS day, sum({count}) AS {count} FROM {view} GROUP BY 1 ORDER BY 1"
        ));
        queries.extend(KEYS.into_iter().filter(|(key, _)| has(key)).map(|(key, heading)| {
            format!(
                "-- {heading}\nSELECT coalesce({key}, '(none)') AS {key}, sum({count}) AS {count} FROM {view} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"
            )
        }));
        Ok(queries)
    }
}
