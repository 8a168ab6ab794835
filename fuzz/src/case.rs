//! One input of a target: a few dials that choose among fixed things, then parts of any bytes.

/// Stands between parts. With lengths instead, most insertions would spoil every later part.
const GAP: &[u8] = b"\xfe|\xfd|";

/// An input, taken apart.
pub(crate) struct Case<'a, const DIALS: usize> {
    pub(crate) dials: [u8; DIALS],
    /// There is at least one.
    pub(crate) parts: Vec<&'a [u8]>,
}

impl<'a, const DIALS: usize> Case<'a, DIALS> {
    pub(crate) fn parse(input: &'a [u8]) -> Option<Self> {
        let (&dials, rest) = input.split_first_chunk()?;
        let (mut parts, mut start) = (Vec::new(), 0);
        for gap in memchr::memmem::find_iter(rest, GAP) {
            parts.push(&rest[start..gap]);
            start = gap + GAP.len();
        }
        parts.push(&rest[start..]);
        Some(Self { dials, parts })
    }

    /// A part that the input lacks is empty.
    pub(crate) fn part(&self, place: usize) -> &'a [u8] {
        self.parts.get(place).copied().unwrap_or_default()
    }
}

/// The input that has these dials and parts.
pub(crate) fn seed<const DIALS: usize>(
    dials: [usize; DIALS],
    parts: &[impl AsRef<[u8]>],
) -> Vec<u8> {
    let parts = Vec::from_iter(parts.iter().map(AsRef::as_ref)).join(GAP);
    dials.map(|dial| u8::try_from(dial).unwrap()).into_iter().chain(parts).collect()
}

/// The choice that a dial points at.
pub(crate) fn pick<T>(choices: &[T], dial: u8) -> &T {
    &choices[usize::from(dial) % choices.len()]
}
