//! The ways of splitting rows into a tree. Any of them verifies; each suits other queries.

use sworn_proof::tree::Shape;
use sworn_proof::{Layout, LayoutKind};
use sworn_query::time::{HOUR, MINUTE};
use sworn_query::{Column, Type};

/// Leaves of 8 rows cost about four times the time and disk.
const LEAF_ROWS: usize = 32;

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
        LayoutKind::Auto => vec![time],
        LayoutKind::Tm => vec![layout.index.first().copied().unwrap_or(time)],
        _ => [time]
            .into_iter()
            .chain(layout.index.iter().copied().filter(|&id| id != time))
            .collect(),
    }
}

/// Arranges `rows` by `columns`: sorted if there is one, and as a kd-tree if there are more.
pub(crate) fn arrange(columns: &[&Column], rows: std::ops::Range<u32>) -> Arrangement {
    let key = |column: &Column, row: u32| column.word(row as usize).unwrap_or(i64::MAX);
    let mut keyed: Vec<Keyed> = rows.map(|row| (key(columns[0], row), row)).collect();
    let shape = if let [column] = columns {
        keyed.sort_unstable();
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

/// Near the middle, and after a whole number of leaves.
fn halfway(rows: usize) -> usize {
    rows.div_ceil(LEAF_ROWS).div_ceil(2) * LEAF_ROWS
}

/// Splits where queries draw their lines, so that whole subtrees fall on one side of them: at
/// a multiple of the coarsest grain that the rows span, or else between two runs of one value.
fn split_sorted(rows: &[Keyed], grains: &[i64]) -> usize {
    let (middle, last) = (rows.len() / 2, rows.len() - 1);
    let spans = |grain: &i64| rows[0].0.div_euclid(*grain) != rows[last].0.div_euclid(*grain);
    let grain = grains.iter().copied().find(spans);
    let cell = |(word, _): &Keyed| grain.map_or(*word, |grain| word.div_euclid(grain));
    let central = cell(&rows[middle]);
    let run = rows.partition_point(|row| cell(row) < central)
        ..rows.partition_point(|row| cell(row) <= central);
    let edges = [run.start, run.end].into_iter().filter(|edge| (1..=last).contains(edge));
    let nearest = edges.min_by_key(|edge| edge.abs_diff(middle));
    nearest.filter(|_| grain.is_some() || run.len() >= 2 * LEAF_ROWS).unwrap_or(halfway(rows.len()))
}
