//! Columns of network addresses, which are kept only if the user asks for them.
//!
//! `1.2.3.4` can be a version too. A column is left out where its values or its name make it
//! plain that it holds addresses, and where they do not the user is asked.

mod look;
mod meaning;

pub(crate) use self::look::{Look, is_address, is_in_name};
use self::meaning::Meaning;
use crate::names::Names;

/// So many values of a column in each chunk are searched through, and all if one has an address.
const SEARCHED: u64 = 128;

/// Whether the column called `name` is meant for addresses.
pub(crate) fn names_addresses(name: &str) -> bool {
    Meaning::of(name) == Meaning::Addresses
}

/// What the values of some columns have shown.
#[derive(Clone, Debug, Default)]
pub(crate) struct Census {
    names: Names,
    /// By the name's number.
    columns: Vec<Counts>,
}

/// How many values of a column were of each [`Look`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    meaning: Meaning,
    looks: [u64; 8],
}

/// What becomes of a column. Of those that several inputs give it, the last in this order holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// It has had no values but dashes. To store those would make it one that the stream has, and
    /// its addresses would then count as asked for.
    Wait,
    Keep,
    Ask,
    LeaveOut,
}

impl Counts {
    pub(crate) fn new(name: &str) -> Self {
        Self { meaning: Meaning::of(name), looks: [0; 8] }
    }

    /// Counts a value. Gives its look if that will do for counting it [`again`](Self::again).
    #[inline]
    pub(crate) fn observe(&mut self, text: &str) -> Option<Look> {
        let [_, _, others, _, lines, ..] = self.looks;
        let (look, is_lasting) = match self.meaning {
            Meaning::Addresses => (Look::in_any_form(text), true),
            Meaning::Parties => (Look::closely(text), true),
            _ if others < SEARCHED || lines > 0 => (Look::among_words(text), false),
            _ => (Look::of(text), true),
        };
        self.add(look);
        is_lasting.then_some(look)
    }

    /// Counts a value that has had this `look` before, unless values are now looked at more closely.
    #[inline]
    pub(crate) fn again(&mut self, look: Look) -> bool {
        let is_same = self.is_settled();
        self.looks[look as usize] += u64::from(is_same);
        is_same
    }

    #[inline]
    pub(crate) fn add(&mut self, look: Look) {
        self.looks[look as usize] += 1;
    }

    /// Counts values that are nothing like an address.
    #[inline]
    pub(crate) fn add_others(&mut self, count: usize) {
        self.looks[Look::Other as usize] += count as u64;
    }

    /// Whether a value still has the look that it had before.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.looks[Look::Line as usize] == 0
    }

    /// Whether values that are not text count too.
    pub(crate) fn takes_any_type(&self) -> bool {
        self.meaning == Meaning::Addresses
    }

    pub(crate) fn verdict(self, is_live: bool) -> Verdict {
        let [dashes, unknown, others, packed, lines, dotted, quads, certain] = self.looks;
        let addresses = dotted + quads + certain;
        let (all, is_surely_some) = (addresses + lines + packed + others, quads + certain > 0);

        match self.meaning {
            Meaning::Addresses if addresses + lines > 0 => Verdict::LeaveOut,
            Meaning::Addresses if 2 * packed > all => Verdict::Ask,
            Meaning::Addresses if all == 0 => Verdict::Wait,
            Meaning::Parties if is_live && dashes > 0 && all + unknown == 0 => Verdict::Wait,
            _ if addresses + lines == 0 => Verdict::Keep,
            Meaning::Versions if certain == 0 => Verdict::Keep,
            Meaning::Parties if 2 * addresses > all => Verdict::LeaveOut,
            _ if is_surely_some && 10 * addresses >= 9 * all => Verdict::LeaveOut,
            Meaning::Unknown if !is_surely_some && lines == 0 && 2 * dotted <= all => Verdict::Keep,
            _ if 20 * (addresses + lines) >= all => Verdict::Ask,
            _ => Verdict::Keep,
        }
    }
}

impl Census {
    /// Adds the counts of the columns with these names.
    pub(crate) fn add(&mut self, names: &[String], columns: &[Counts]) {
        for (name, later) in names.iter().zip(columns) {
            match self.columns.get_mut(self.names.add(name)) {
                Some(sums) => {
                    sums.looks.iter_mut().zip(later.looks).for_each(|(sum, it)| *sum += it)
                }
                None => self.columns.push(*later),
            }
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.find(name).is_some()
    }

    pub(crate) fn of(&self, name: &str) -> Counts {
        self.names.find(name).map_or_else(|| Counts::new(name), |column| self.columns[column])
    }
}
