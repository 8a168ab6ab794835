//! The ways of splitting rows into a tree. Any of them verifies; each suits other queries.

use sworn_types::summary::ends;
use sworn_types::time::{HOUR, MINUTE};
use sworn_types::{Column, Type};
use sworn_verify::{Layout, LayoutKind};

use crate::tree::Shape;

/// Most of what a leaf costs to hash, summarise and store does not depend on its rows.
const LEAF_ROWS: usize = 64;

/// A tree's shape, and the row in each place of its leaves.
pub(crate) struct Arrangement {
    pub(crate) order: Vec<u32>,
    pub(crate) shape: Shape,
}

/// A row's word in the column that is being split on, and the row. Equal words stay in
/// order of rows, so an arrangement depends on nothing but its input.
type Keyed = (i64, u32);

/// The IDs of the columns that a layout splits its blocks on.
pub(crate) fn block_columns(layout: &Layout, time: usize) -> Vec<usize> {
    match layout.kind {
        LayoutKind::Tm => vec![layout.index.first().copied().unwrap_or(time)],
        _ => [time]
            .into_iter()
            .chain(layout.index.iter().copied().filter(|&id| id != time))
            .collect(),
    }
}

/// Arranges `rows` by `columns`: sorted if there is one, and as a kd-tree if there are more.
pub(crate) fn arrange(columns: &[&Column], rows: std::ops::Range<u32>) -> Arrangement {
    let mut keyed: Vec<Keyed> = rows.map(|row| (key(columns[0], row), row)).collect();
    let shape = if let [column] = columns {
        sort(&mut keyed);
        let grains = match column.ty() {
            Type::Timestamp(unit) => vec![HOUR as i64 / unit.nanos(), MINUTE as i64 / unit.nanos()],
            _ => Vec::new(),
        };
        Shape::grow(&mut keyed, &mut |rows, _| {
            (rows.len() > LEAF_ROWS).then(|| split_sorted(rows, &grains))
        })
    } else {
        Shape::grow(&mut keyed, &mut |rows, depth| {
            if rows.len() <= LEAF_ROWS {
                rows.sort_unstable_by_key(|(_, row)| *row);
                return None;
            }
            rows.iter_mut()
                .for_each(|(word, row)| *word = key(columns[depth % columns.len()], *row));
            rows.select_nth_unstable(halfway(rows.len()));
            Some(halfway(rows.len()))
        })
    };
    Arrangement { order: keyed.into_iter().map(|(_, row)| row).collect(), shape }
}

/// The rows of `column` in order of their cells, and otherwise as they are.
pub(crate) fn sorted(column: &Column) -> Vec<u32> {
    let rows = 0..column.words().len() as u32;
    let present = column.present(0..rows.len());
    let mut order = order_of(&present);
    if let Some(nulls) = column.nulls() {
        let (nulls, others): (Vec<_>, Vec<_>) = rows.partition(|&row| nulls[row as usize]);
        order.iter_mut().for_each(|place| *place = others[*place as usize]);
        order.extend(nulls);
    }
    order
}

/// The places of `words` in order of those, and otherwise as they are.
fn order_of(words: &[i64]) -> Vec<u32> {
    /// More counters than this do not stay in a core's cache.
    const MAX_COUNTERS: u64 = 1 << 17;
    let (least, most) = ends(words).unwrap_or_default();
    if most.abs_diff(least) >= MAX_COUNTERS.min(words.len() as u64) {
        let mut keyed = Vec::from_iter(words.iter().copied().zip(0..words.len() as u32));
        sort(&mut keyed);
        return keyed.iter().map(|(_, place)| *place).collect();
    }
    let (mut next, mut order) = (vec![0u32; (most - least) as usize + 1], vec![0; words.len()]);
    words.iter().for_each(|word| next[(word - least) as usize] += 1);
    next.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    for (word, place) in words.iter().zip(0..) {
        let next = &mut next[(word - least) as usize];
        order[*next as usize] = place;
        *next += 1;
    }
    order
}

fn key(column: &Column, row: u32) -> i64 {
    column.word(row as usize).unwrap_or(i64::MAX)
}

/// Sorts rows that are in order of their numbers: by radix, if their words are close together.
fn sort(keyed: &mut Vec<Keyed>) {
    const DIGIT_BITS: u32 = 11;
    if keyed.is_sorted() {
        return;
    }
    let widen = |(min, max): (i64, i64), (word, _): &Keyed| (min.min(*word), max.max(*word));
    let (min, max) = keyed.iter().fold((i64::MAX, i64::MIN), widen);
    let bits = u64::BITS - max.abs_diff(min).leading_zeros();
    if bits > 3 * DIGIT_BITS || keyed.len() < 1 << DIGIT_BITS {
        return keyed.sort_unstable();
    }
    let (width, mut sorted) = (bits.div_ceil(bits.div_ceil(DIGIT_BITS)), vec![(0, 0); keyed.len()]);
    for shift in (0..bits).step_by(width as usize) {
        let digit = |(word, _): &Keyed| (word.abs_diff(min) >> shift) as usize & ((1 << width) - 1);
        let mut next = vec![0u32; 1 << width];
        keyed.iter().for_each(|row| next[digit(row)] += 1);
        next.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        for row in keyed.iter() {
            sorted[next[digit(row)] as usize] = *row;
            next[digit(row)] += 1;
        }
        std::mem::swap(keyed, &mut sorted);
    }
}

/// Near the middle, and after a whole number of leaves.
fn halfway(rows: usize) -> usize {
    rows.div_ceil(LEAF_ROWS).div_ceil(2) * LEAF_ROWS
}

/// Splits where queries draw their lines, so that whole subtrees fall on one side of them: at
/// a multiple of the coarsest grain that the rows span, or else between two runs of one value.
fn split_sorted(rows: &[Keyed], grains: &[i64]) -> usize {
    let (first, last) = (rows[0].0, rows[rows.len() - 1].0);
    let grain = grains.iter().copied().find(|it| first.div_euclid(*it) != last.div_euclid(*it));
    let (edge, run) = nearest_edge(rows, |(word, _)| grain.map_or(*word, |it| word.div_euclid(it)));
    edge.filter(|_| grain.is_some() || run >= 2 * LEAF_ROWS).unwrap_or(halfway(rows.len()))
}

/// Of rows in order of `cell`: the change of that nearest to the middle, if there is any, and how
/// many rows have the middle one's.
fn nearest_edge(rows: &[Keyed], cell: impl Fn(&Keyed) -> i64) -> (Option<usize>, usize) {
    let middle = rows.len() / 2;
    let central = cell(&rows[middle]);
    let run = rows.partition_point(|row| cell(row) < central)
        ..rows.partition_point(|row| cell(row) <= central);
    let edges = [run.start, run.end].into_iter().filter(|edge| (1..rows.len()).contains(edge));
    (edges.min_by_key(|edge| edge.abs_diff(middle)), run.len())
}

#[cfg(test)]
mod tests {
    use sworn_types::{Cell, ColumnBuilder};

    use super::*;

    #[test]
    fn rows_are_sorted_by_cell_and_then_by_place_with_nulls_last() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (rows, spread, nulls) in (0..200).map(|n| ([0, 9, 3000][n % 3], n % 64, n % 4 * 4)) {
            let mut column = ColumnBuilder::new(Type::Integer, rows);
            for _ in 0..rows {
                let word = Cell::Word(rng.i64(..) >> spread);
                column.push(if rng.usize(..12) < nulls { Cell::Null } else { word });
            }
            let (column, mut expected) = (column.finish(), Vec::from_iter(0..rows as u32));
            let word = |&row: &u32| column.word(row as usize);
            expected.sort_by_key(|row| (word(row).is_none(), word(row)));
            assert_eq!(sorted(&column), expected);
        }
    }
}
