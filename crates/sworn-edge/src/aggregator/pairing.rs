//! Counting once a visit that both a switch and an edge report.
//!
//! Neither names a visit, so they are paired by their totals: of each group, a stream has as many
//! visits as whichever side has reported more. That is exact if one side sees all that the other does.

use sworn_cookie::Visits;
use sworn_query::Partial;
use sworn_record::fields;
use sworn_types::Timestamp;

/// One group in one region, since the two sides last agreed.
#[derive(Debug, Default)]
pub(super) struct Pairing {
    /// What edges and switches have reported,
    sides: [Visits; 2],
    /// and each since it last led.
    recent: [Visits; 2],
    /// The totals of the side that led last, which the streams have.
    counted: Visits,
    /// Until when a lead that no visits could add up to waits for the other side's reports.
    pub(super) deadline: Option<Timestamp>,
}

impl Pairing {
    /// Takes one side's visits, and returns those that are news. If it has to wait to tell, that
    /// is until `deadline`.
    pub(super) fn add(
        &mut self,
        is_switch: bool,
        visits: &Visits,
        deadline: Timestamp,
    ) -> Option<Visits> {
        let side = usize::from(is_switch);
        self.sides[side].merge(visits);
        self.recent[side].merge(visits);
        match self.lead()? {
            (_, true) => self.give_up(),
            (_, false) => {
                self.deadline.get_or_insert(deadline);
                None
            }
        }
    }

    /// Returns the lead, and waits no longer. If each side has visits that the other never saw,
    /// its sums are the nearest that are possible.
    pub(super) fn give_up(&mut self) -> Option<Visits> {
        self.deadline = None;
        let ((news, _), side) = (self.lead()?, self.leader());
        (self.counted, self.recent[side]) = (self.sides[side].clone(), Visits::default());
        Some(news)
    }

    fn leader(&self) -> usize {
        usize::from(self.sides[1].count > self.sides[0].count)
    }

    /// What one side has beyond the streams, and whether that is exactly what some of its visits could be.
    fn lead(&self) -> Option<(Visits, bool)> {
        let (side, recent) = (&self.sides[self.leader()], &self.recent[self.leader()]);
        let count = side.count.checked_sub(self.counted.count).filter(|&lead| lead > 0)?;
        let mut is_exact = true;
        let measures = std::array::from_fn(|place| {
            let (own, counted) = (side.measures[place], self.counted.measures[place]);
            let valued = own.count.saturating_sub(counted.count).min(count);
            let sum = own.sum.saturating_sub(counted.sum);
            let within = |bounds: Option<(i64, i64)>| {
                let (least, most) = bounds.unwrap_or_default();
                let [least, most] = [least, most].map(|it| i128::from(it) * i128::from(valued));
                Partial { count: valued, sum: sum.max(least).min(most), bounds }
            };
            let news = Some(within(recent.measures[place].bounds))
                .filter(|news| news.sum == sum)
                .unwrap_or_else(|| within(own.bounds));
            is_exact &= news.sum == sum && counted.count.checked_add(valued) == Some(own.count);
            news
        });
        Some((Visits { count, measures }, is_exact))
    }

    /// Whether the sides and the streams agree, so that there is nothing to remember.
    pub(super) fn is_settled(&self) -> bool {
        let totals = |visits: &Visits| {
            (visits.count, visits.measures.map(|partial| (partial.count, partial.sum)))
        };
        self.sides.iter().all(|side| totals(side) == totals(&self.counted))
    }
}

fields!(Pairing { sides, recent, counted, deadline });

#[cfg(test)]
mod tests {
    use sworn_types::Value;

    use super::*;

    fn visit(value: i64) -> Visits {
        let value = if value % 5 == 0 { Value::Null } else { Value::Integer(value) };
        Visits { count: 1, measures: [Partial::of(&value, 1); 4] }
    }

    #[test]
    fn a_visit_that_only_the_switch_saw_offsets_one_and_makes_no_impossible_row() {
        for (value, first) in [(0, (0, 0)), (1, (2, 2))] {
            let mut pairing = Pairing::default();
            let mut add =
                |is_switch, value| pairing.add(is_switch, &visit(value), Timestamp::clamped(0));
            assert_eq!(
                [add(true, 19), add(false, value), add(false, value), add(false, value)],
                [Some(visit(19)), None, None, None]
            );
            let news = pairing.give_up().unwrap();
            assert_eq!((news.count, (news.measures[0].count, news.measures[0].sum)), (2, first));
            assert_eq!(pairing.add(false, &visit(7), Timestamp::clamped(0)), Some(visit(7)));
        }
    }

    #[test]
    fn in_any_order_the_totals_are_those_of_the_side_that_saw_every_visit() {
        for mut rng in (0..5000).map(fastrand::Rng::with_seed) {
            let all = Vec::from_iter((0..rng.usize(1..9)).map(|_| visit(rng.i64(0..1 << 40))));
            let sees_all = rng.bool();
            let others = Vec::from_iter(
                all.iter().filter(|_| rng.u8(..4) > 0).map(|visits| (!sees_all, visits)),
            );
            let mut reports =
                Vec::from_iter(all.iter().map(|visits| (sees_all, visits)).chain(others));
            rng.shuffle(&mut reports);
            let (mut pairing, mut counted, mut expected) =
                (Pairing::default(), Visits::default(), Visits::default());
            for (is_switch, visits) in reports {
                pairing
                    .add(is_switch, visits, Timestamp::clamped(0))
                    .iter()
                    .for_each(|news| counted.merge(news));
                if pairing.is_settled() {
                    pairing = Pairing::default();
                }
            }
            all.iter().for_each(|visits| expected.merge(visits));
            assert_eq!(counted, expected);
        }
    }
}
