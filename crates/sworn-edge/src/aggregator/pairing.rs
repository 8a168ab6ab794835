//! Counting once a visit that both a switch and an edge report.
//!
//! Neither names a visit, so they are paired by their totals: of each group, a stream has as many
//! visits as whichever side has reported more. That is exact if one side sees all that the other does.

use sworn_cookie::Visits;
use sworn_query::codec::{Malformed, Reader, Writer};

/// One group in one region, since the two sides last agreed.
#[derive(Debug, Default)]
pub(super) struct Pairing {
    /// What edges and switches have reported. The bounds are of what a side has not yet passed on.
    sides: [Visits; 2],
    /// What the streams have.
    counted: Visits,
}

impl Pairing {
    /// Takes one side's visits, and returns those that are news.
    pub(super) fn add(&mut self, is_switch: bool, visits: &Visits) -> Option<Visits> {
        let side = &mut self.sides[usize::from(is_switch)];
        side.merge(visits);
        // While reports are on their way, a side can lead in visits and lag in those with a value.
        let count = side.count.checked_sub(self.counted.count).filter(|&more| more > 0)?;
        let mut news = Visits { count, ..side.clone() };
        for (news, counted) in news.measures.iter_mut().zip(self.counted.measures) {
            (news.count, news.sum) =
                (news.count.checked_sub(counted.count)?, news.sum.saturating_sub(counted.sum));
        }
        side.measures.iter_mut().for_each(|partial| partial.bounds = None);
        self.counted = side.clone();
        Some(news)
    }

    /// Whether the sides agree, so that there is nothing to remember.
    pub(super) fn is_settled(&self) -> bool {
        let totals = |visits: &Visits| {
            (visits.count, visits.measures.map(|partial| (partial.count, partial.sum)))
        };
        totals(&self.sides[0]) == totals(&self.sides[1])
    }

    pub(super) fn encode(&self, w: &mut Writer) {
        self.sides.iter().chain([&self.counted]).for_each(|visits| visits.encode(w));
    }

    pub(super) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { sides: [Visits::decode(r)?, Visits::decode(r)?], counted: Visits::decode(r)? })
    }
}

#[cfg(test)]
mod tests {
    use sworn_query::{Partial, Value};

    use super::*;

    #[test]
    fn in_any_order_the_totals_are_those_of_the_side_that_saw_every_visit() {
        for mut rng in (0..500).map(fastrand::Rng::with_seed) {
            let visit = |value: i64| {
                let value = if value % 5 == 0 { Value::Null } else { Value::Integer(value) };
                Visits { count: 1, measures: [Partial::of(&value, 1); 4] }
            };
            let (all, sees_all) = (
                Vec::from_iter((0..rng.usize(1..9)).map(|_| visit(rng.i64(0..1 << 40)))),
                rng.bool(),
            );
            let others = Vec::from_iter(
                all.iter().filter(|_| rng.u8(..4) > 0).map(|visits| (!sees_all, visits)),
            );
            let mut reports =
                Vec::from_iter(all.iter().map(|visits| (sees_all, visits)).chain(others));
            rng.shuffle(&mut reports);
            let (mut pairing, mut counted, mut expected) =
                (Pairing::default(), Visits::default(), Visits::default());
            for (is_switch, visits) in reports {
                pairing.add(is_switch, visits).iter().for_each(|news| counted.merge(news));
                if pairing.is_settled() {
                    pairing = Pairing::default();
                }
            }
            all.iter().for_each(|visits| expected.merge(visits));
            assert_eq!(counted, expected);
        }
    }
}
