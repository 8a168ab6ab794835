//! How much a cookie can tell of its visitor, against how much their audience can hide.

use std::fmt;

use sworn_query::Refusal;

use crate::app::App;

/// On average, this many visitors must hold each cookie that there can be.
const CROWD: f64 = 5.0;

/// The bits of an application's cookies.
#[derive(Clone, Debug)]
pub struct Budget {
    /// How many values each part of a cookie can take, the most first.
    parts: Vec<(Part, f64)>,
    audience: u64,
}

#[derive(Clone, Debug)]
enum Part {
    Feature(String),
    /// The day of the last visit, which also settles the version.
    Day,
    /// The version, which tells within a rotation when the last visit was.
    Version,
}

impl Budget {
    /// Counts every value that a part can take, null included.
    pub fn of(app: &App) -> Self {
        let spans = |seconds: f64| (app.lifetime.as_secs_f64() / seconds).ceil() + 1.0;
        let versions = spans(app.rotate.as_secs_f64());
        let time = match app.counts_visitors() {
            true => (Part::Day, spans(86_400.0) + versions),
            false => (Part::Version, versions),
        };
        let features = app.features.iter().map(|feature| {
            (Part::Feature(feature.name.clone()), f64::from(feature.values()) + 1.0)
        });
        let mut parts = Vec::from_iter(features.chain([time]));
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self { parts, audience: app.audience }
    }

    /// Refuses a cookie that could single a visitor out, and names the parts to coarsen.
    pub fn check(&self) -> Result<(), Refusal> {
        let mut excess = self.bits() - self.allowed();
        if excess <= 1e-9 {
            return Ok(());
        }
        // The widest parts, until halving each down to a yes or a no would be enough.
        let advice = self.parts.iter().map_while(|(part, values)| {
            let over = std::mem::replace(&mut excess, 0.0);
            excess = over - (values / 3.0).log2().max(0.0);
            (over > 0.0).then(|| match part {
                Part::Feature(name) => format!("{name} ({} values)", values - 1.0),
                Part::Day => format!("the last-seen day ({values} values; shorten lifetime)"),
                Part::Version => {
                    format!("the version ({values} values; shorten lifetime or lengthen rotate)")
                }
            })
        });
        let advice = Vec::from_iter(advice).join(", ");
        Err(Refusal::new(
            "anonymity",
            format!("{self}, so a cookie could single a visitor out; coarsen or drop {advice}"),
        ))
    }

    fn bits(&self) -> f64 {
        self.parts.iter().map(|(_, values)| values.log2()).sum()
    }

    fn allowed(&self) -> f64 {
        (self.audience as f64 / CROWD).log2().max(0.0)
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a cookie can carry {:.1} bits, and an audience of {} hides {:.1}",
            self.bits(),
            self.audience,
            self.allowed()
        )
    }
}
