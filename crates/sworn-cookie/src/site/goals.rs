//! Events, and the funnels and campaigns that a consenting visitor's features follow them by.

use sworn_types::Value;

use super::{Action, Dropped, Hit, Site, View};
use crate::dimension::matches;
use crate::feature::{Feature, Features};
use crate::identifier::OTHER;

/// An entry of `[events]`.
#[derive(Debug)]
pub(crate) struct Event {
    pub(crate) name: String,
    /// The pattern of the pages whose every view is this event.
    pub(crate) path: Option<String>,
    pub(crate) has_revenue: bool,
    /// Each with the values that it keeps.
    pub(crate) properties: Vec<(String, Vec<String>)>,
}

/// An entry of `[funnels]`.
#[derive(Debug)]
pub(crate) struct Funnel {
    pub(crate) name: String,
    /// The names of events.
    pub(crate) steps: Vec<String>,
    /// The place of the feature that holds how many of them a visitor has taken.
    pub(crate) feature: usize,
}

impl Site {
    pub(super) fn count_goals(
        &self,
        view: &View,
        action: &Action,
        mut visitor: Option<(&[Feature], &mut Features)>,
        count: &mut dyn FnMut(&Hit<'_>),
    ) -> Result<(), Dropped> {
        let is_here = |it: &&Event| it.path.as_ref().is_some_and(|it| matches(it, &view.page));
        let (events, cents, properties) = match action {
            // The page that a visitor consents on was counted without their cookie.
            Action::View | Action::Consent(true) => {
                (Vec::from_iter(self.events.iter().filter(is_here)), None, &[][..])
            }
            Action::Event { name, cents, properties } => {
                let event = self.events.iter().find(|it| it.name.eq_ignore_ascii_case(name));
                (vec![event.ok_or(Dropped::Event)?], *cents, &properties[..])
            }
            _ => return Ok(()),
        };
        let credit = visitor.as_mut().zip(self.last_campaign).and_then(|(visitor, place)| {
            let (feature, code) = (&visitor.0[place], &mut visitor.1.0[place]);
            let named = view.utm[0].clone().and_then(|name| feature.code(&Value::Text(name)));
            *code = named.unwrap_or(*code);
            feature.category(*code)
        });
        let credit = credit.or(view.utm[0].as_deref());
        let hit = |kind, name| Hit { name: Some(name), credit, ..Hit::new(kind, self, Some(view)) };
        for event in events {
            if !matches!(action, Action::Consent(_)) {
                count(&Hit {
                    amount: cents.filter(|_| event.has_revenue),
                    ..hit("event", &event.name)
                });
            }
            if event.has_revenue && cents.is_none() && properties.iter().any(|it| it.0 == "revenue")
            {
                count(&Hit::dropped(self, Dropped::Revenue));
            }
            for (property, values) in &event.properties {
                let given = properties.iter().find(|it| it.0.eq_ignore_ascii_case(property));
                let Some((_, given)) = given else { continue };
                let value = Some(if values.contains(given) { given } else { OTHER });
                count(&Hit { detail: Some(property), value, ..hit("property", &event.name) });
            }
            let Some((_, Features(codes))) = &mut visitor else { continue };
            for Funnel { name, steps, feature } in &self.funnels {
                let taken = &mut codes[*feature];
                if steps.get(*taken as usize) == Some(&event.name) {
                    *taken += 1;
                    let (detail, amount) = (Some(event.name.as_str()), Some((*taken).into()));
                    count(&Hit { detail, amount, ..hit("step", name) });
                }
            }
        }
        Ok(())
    }
}
