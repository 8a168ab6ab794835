//! Which sheets of an xlsx workbook are read.
//!
//! Sheets with the same columns may be months, a budget and its outcome, or rows and their
//! summary. Nothing in the file says which, so the user does.

use std::io::BufReader;

use calamine::{DataType, Reader as _, Sheet, SheetType, SheetVisible, Xlsx};
use sworn_types::schema::MAX_NAME_BYTES;

use super::archive::Zip;
use super::parts::Parts;
use super::sheet::{self, FORMAT, Workbook};
use super::{Unpacker, damaged};
use crate::error::{Error, Problem};
use crate::input::{Budget, Input, read_blocks};
use crate::limits::MAX_FIELDS;
use crate::printable::Quoted;

/// Chooses each sheet that has data. No sheet can be called so.
const ALL: &str = "*";

pub(super) fn unpack(input: &Input, zip: Zip, unpacker: Unpacker<'_>) -> Result<Vec<Input>, Error> {
    let (bad, members) = (|problem| input.bad_file(problem), zip.len());
    check_size(input, zip, unpacker.budget)?;
    let workbook = Xlsx::new(BufReader::new(input.reader(0)));
    let mut workbook: Workbook = workbook.map_err(|cause| damaged(input, FORMAT, cause))?;
    let sheets = workbook.sheets_metadata().to_vec();
    if sheets.len() > members {
        return Err(damaged(input, FORMAT, "it has more sheets than parts"));
    }
    let mut filled = Vec::new();
    for (place, sheet) in sheets.iter().enumerate().filter(|it| it.1.typ == SheetType::WorkSheet) {
        sheet::visit(input, &mut workbook, &sheet.name, |_, _| {
            filled.push(place);
            Ok(false)
        })?;
    }
    if filled.is_empty() {
        return Err(input.bad_file(Problem::Empty));
    }

    let mut wanted = &unpacker.reading.sheets[..];
    if unpacker.reading.is_recalled("sheet") {
        // The choice was for another workbook, which may not have had this one's next month.
        let chosen = choose(&sheets, &filled, wanted).unwrap_or_default();
        let mut starts = [Vec::new(), Vec::new()];
        for place in &filled {
            let start = first_row(input, &mut workbook, &sheets[*place].name)?;
            starts[usize::from(chosen.contains(place))].push(start);
        }
        if filled.len() == 1 || starts[0].iter().any(|other| starts[1].contains(other)) {
            wanted = &[];
        }
    }
    let mut parts = Parts::new(input)?;
    for place in choose(&sheets, &filled, wanted).map_err(bad)? {
        let name = &sheets[place].name;
        let (mut like, mut budget) = (input.clone(), unpacker.budget.clone());
        if filled.len() > 1 {
            like = like.called(format!("{}[{name}]", input.name()));
            like.archive = wanted.iter().any(|it| it == ALL).then(|| input.name());
            budget = budget.next_member().map_err(bad)?;
        }
        parts.push(sheet::unpack(
            &like,
            &mut workbook,
            name,
            Unpacker { budget: &budget, ..unpacker },
        )?)?;
    }
    parts.finish()
}

/// The texts in the first row of a sheet that has any cells.
fn first_row(input: &Input, workbook: &mut Workbook, name: &str) -> Result<Vec<String>, Error> {
    let (mut first, mut texts) = (None, Vec::new());
    sheet::visit(input, workbook, name, |(row, _), value| {
        let is_first = *first.get_or_insert(row) == row && texts.len() < MAX_FIELDS;
        let name = value.get_string().filter(|text| is_first && text.len() <= MAX_NAME_BYTES);
        texts.extend(name.map(str::to_owned));
        Ok(is_first)
    })?;
    Ok(texts)
}

/// The places of the sheets to read, which are among those that are `filled`.
fn choose(sheets: &[Sheet], filled: &[usize], wanted: &[String]) -> Result<Vec<usize>, Problem> {
    const SHOWN: usize = 24;
    let listed = || {
        let describe = |&place: &usize| {
            let Sheet { name, visible, .. } = &sheets[place];
            let hidden = if *visible == SheetVisible::Visible { "" } else { " (hidden)" };
            format!("{} {}{hidden}", place + 1, Quoted(name))
        };
        let more = (filled.len() > SHOWN).then(|| format!("and {} more", filled.len() - SHOWN));
        Vec::from_iter(filled.iter().take(SHOWN).map(describe).chain(more)).join(", ")
    };
    if wanted.is_empty() && filled.len() > 1 {
        return Err(Problem::SeveralSheets(listed()));
    } else if wanted.is_empty() || wanted.iter().any(|it| it == ALL) {
        return Ok(filled.to_vec());
    }
    let find = |wanted: &String| {
        let fold = |name: &str| name.trim().to_lowercase();
        let named = sheets.iter().position(|sheet| fold(&sheet.name) == fold(wanted));
        let place = named.or_else(|| wanted.parse::<usize>().ok()?.checked_sub(1));
        let missing = || Problem::NoSuchSheet { wanted: wanted.clone(), sheets: listed() };
        place.filter(|place| filled.contains(place)).ok_or_else(missing)
    };
    let mut chosen = wanted.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    chosen.sort_unstable();
    chosen.dedup();
    Ok(chosen)
}

/// Inflates every member once. The sizes that an archive states may be lies, and the workbook's
/// reader holds some members in memory.
fn check_size(input: &Input, mut zip: Zip, budget: &Budget) -> Result<(), Error> {
    let mut bytes = 0;
    (0..zip.len()).try_for_each(|index| {
        let member = zip.by_index(index).map_err(|cause| damaged(input, FORMAT, cause))?;
        read_blocks(
            member,
            |cause| damaged(input, FORMAT, cause),
            |block| {
                bytes += block.len() as u64;
                budget.check(bytes).map_err(|problem| input.bad_file(problem))
            },
        )
    })
}
