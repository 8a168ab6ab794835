//! Which features a token carries and where, and the visits that tokens add up to.

use sworn_query::{Partial, Use};
use sworn_record::codec;
use sworn_types::Value;

use crate::feature::{Code, Feature, Features};
use crate::task::{Fact, NamedTask};

const BITS: u32 = 48;
/// A switch keeps the sum and the bounds of this many numbers. Any more tell groups apart.
pub const MAX_MEASURES: usize = 4;

/// The layout of one version's tokens: a bit for each feature that says whether it has a value,
/// and then the values.
#[derive(Debug, Default)]
pub struct Packing {
    /// The places of the tasks that tokens are counted for.
    pub tasks: Vec<usize>,
    /// The features that those tasks filter or group by,
    pub(crate) keys: Vec<Place>,
    /// and those that they only aggregate.
    pub measures: Vec<Place>,
}

/// Where one feature is.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub(crate) feature: usize,
    /// The bit that is set if it has a value.
    pub presence: u32,
    /// The first bit of the value's place among its feature's, from 0.
    pub shift: u32,
    /// As many ones as that has bits.
    pub mask: u32,
}

/// Visits whose tokens agree in the features that tell groups apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Visits {
    /// How many there are.
    pub count: u64,
    /// For each measure, the places of its values.
    pub measures: [Partial; MAX_MEASURES],
}

impl Packing {
    /// Takes each task in turn that needs nothing of a request, while its features fit.
    pub(crate) fn new(features: &[Feature], columns: usize, tasks: &[NamedTask]) -> Self {
        let consent = columns - Fact::ALL.len() + Fact::Consent as usize;
        let (mut uses, mut packing) = (vec![None; features.len()], Self::default());
        for (place, NamedTask { task, .. }) in tasks.iter().enumerate() {
            let wider = Vec::from_iter(
                uses.iter().enumerate().map(|(id, &using)| task.use_of(id).max(using)),
            );
            let used = features.iter().zip(&wider).filter(|(_, using)| using.is_some());
            let bits: u32 = used.map(|(feature, _)| 1 + width(feature)).sum();
            if bits <= BITS
                && (features.len()..columns).all(|id| id == consent || task.use_of(id).is_none())
            {
                packing.tasks.push(place);
                uses = wider;
            }
        }
        let mut shift = uses.iter().flatten().count() as u32;
        for (presence, (feature, using)) in
            (0..).zip(uses.into_iter().enumerate().filter(|(_, using)| using.is_some()))
        {
            let bits = width(&features[feature]);
            let is_measure = using < Some(Use::Values) && packing.measures.len() < MAX_MEASURES;
            let places = if is_measure { &mut packing.measures } else { &mut packing.keys };
            places.push(Place { feature, presence, shift, mask: ((1u64 << bits) - 1) as u32 });
            shift += bits;
        }
        packing
    }

    /// The places of the features that it carries, in order.
    pub fn features(&self) -> Vec<usize> {
        let mut features =
            Vec::from_iter(self.keys.iter().chain(&self.measures).map(|place| place.feature));
        features.sort_unstable();
        features
    }

    /// The bits of a visitor's features.
    pub fn pack(&self, Features(codes): &Features) -> u64 {
        let bits = |place: &Place| {
            let code = codes.get(place.feature)?.checked_sub(1)?;
            Some(1 << place.presence | u64::from(code) << place.shift)
        };
        self.keys.iter().chain(&self.measures).filter_map(bits).sum()
    }

    /// The bits that tell groups apart.
    pub fn group_mask(&self) -> u64 {
        self.keys.iter().map(|it| 1 << it.presence | u64::from(it.mask) << it.shift).sum()
    }

    /// The group of one visit, and what it adds to that.
    pub fn visit(&self, packed: u64) -> (u64, Visits) {
        let mut visits = Visits { count: 1, ..Visits::default() };
        for (partial, place) in visits.measures.iter_mut().zip(&self.measures) {
            let above = place.code(packed).checked_sub(1);
            *partial = Partial::of(&above.map_or(Value::Null, |it| Value::Integer(it.into())), 1);
        }
        (packed & self.group_mask(), visits)
    }
}

fn width(feature: &Feature) -> u32 {
    u64::from(feature.values()).next_power_of_two().ilog2()
}

impl Place {
    pub(crate) fn code(&self, packed: u64) -> Code {
        if packed >> self.presence & 1 == 1 {
            ((packed >> self.shift) as Code & self.mask).saturating_add(1)
        } else {
            0
        }
    }
}

impl Visits {
    /// Takes in others of its group.
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.measures.iter_mut().zip(other.measures).for_each(|(own, other)| own.merge(other));
    }
}

// The measures after the last that has a value are left out.
codec!(
    Visits,
    |Visits { count, measures }, w| {
        w.uint(*count);
        let last = measures.iter().rposition(|partial| *partial != Partial::default());
        w.list(&measures[..last.map_or(0, |last| last + 1)], Partial::encode);
    },
    |r| {
        let (count, used) = (r.uint()?, r.list(MAX_MEASURES, Partial::decode)?);
        let measures = std::array::from_fn(|place| used.get(place).copied().unwrap_or_default());
        Ok(Self { count, measures })
    }
);
