//! Columns' names, numbered in order of appearance and matched without regard to case.

use foldhash::HashMap;
use sworn_types::Field;
use sworn_types::schema::{MAX_NAME_BYTES, same_name};

use crate::error::Problem;

/// Distinct names. It matches them as [`sworn_types::schema::same_name`] does, by hashing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    /// As each was first written.
    list: Vec<String>,
    /// By the name in lower case.
    numbers: HashMap<String, usize>,
    scratch: String,
}

impl Names {
    pub(crate) fn list(&self) -> &[String] {
        &self.list
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.numbers.get(&lower_case(name).collect::<String>()).copied()
    }

    /// The number of `name`, which is the next one if the name is new.
    pub(crate) fn add(&mut self, name: &str) -> usize {
        self.scratch.clear();
        if name.is_ascii() {
            self.scratch.push_str(name);
            self.scratch.make_ascii_lowercase();
        } else {
            self.scratch.extend(lower_case(name));
        }
        self.numbers.get(&self.scratch).copied().unwrap_or_else(|| {
            self.numbers.insert(self.scratch.clone(), self.list.len());
            self.list.push(name.to_owned());
            self.list.len() - 1
        })
    }
}

impl<'a> Extend<&'a String> for Names {
    fn extend<I: IntoIterator<Item = &'a String>>(&mut self, list: I) {
        for name in list {
            self.add(name);
        }
    }
}

impl<'a> FromIterator<&'a String> for Names {
    fn from_iter<I: IntoIterator<Item = &'a String>>(list: I) -> Self {
        let mut names = Self::default();
        names.extend(list);
        names
    }
}

fn lower_case(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}

/// Whether `column` is inside the JSON object called `object`, as `user.id` is inside `user`.
pub(crate) fn is_member(column: &str, object: &str) -> bool {
    let mut column = lower_case(column);
    lower_case(object).chain(['.']).all(|expected| column.next() == Some(expected))
}

/// The words of `clientIP` or `client_ip`, in lower case.
pub(crate) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in name.chars() {
        spaced.extend((last.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        last = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn check_length(name: &str) -> Result<(), Problem> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(Problem::NameLength(name.to_owned())),
    }
}

/// The name of a column that has none, at `place` counted from 0.
pub(crate) fn by_place(place: usize) -> String {
    format!("column{}", place + 1)
}

pub(crate) fn is_by_place(name: &str) -> bool {
    name.strip_prefix("column").is_some_and(|place| place.parse::<u16>().is_ok())
}

/// Distinct names for the cells of a header. The second `a` is `a_2`, unless that is taken.
pub(crate) fn of_columns(cells: Vec<String>) -> Result<Vec<String>, Problem> {
    let one_line = |cell: &String| match cell.contains(['\r', '\n']) {
        true => Vec::from_iter(cell.split_whitespace()).join(" "),
        false => cell.clone(),
    };
    let cells = Vec::from_iter(cells.iter().map(one_line));
    let (written, mut names): (Names, _) = (cells.iter().collect(), Names::default());
    for (place, cell) in cells.iter().enumerate() {
        let stem = if cell.is_empty() { by_place(place) } else { cell.clone() };
        let (mut name, mut number) = (stem.clone(), 1);
        while names.find(&name).is_some() || name != *cell && written.find(&name).is_some() {
            number += 1;
            name = format!("{stem}_{number}");
        }
        check_length(&name)?;
        names.add(&name);
    }
    Ok(names.list)
}

/// The columns of keys that differ from another only by case: of those that a stream has had, and
/// of the `found` ones. Beside `t`, `T` is `T_2`, as it would be in a header.
pub(crate) fn of_twins(existing: &[Field], found: &[String]) -> Vec<(String, String)> {
    let twin = |Field { name, .. }: &Field| {
        let (key, _) = name.rsplit_once('_').filter(|it| matches!(it.1.parse(), Ok(2..=9u8)))?;
        let has_other = existing.iter().any(|it| same_name(&it.name, key) && it.name != key);
        has_other.then(|| (key.to_owned(), name.clone()))
    };
    let mut twins = Vec::from_iter(existing.iter().filter_map(twin));
    for key in found {
        let taken = twins.iter().map(|it| &it.1).chain(existing.iter().map(|it| &it.name));
        let taken: Names = taken.collect();
        let free =
            (2..).map(|number| format!("{key}_{number}")).find(|it| taken.find(it).is_none());
        twins.extend(free.map(|column| (key.clone(), column)));
    }
    twins
}

/// Whether a column's name suggests places, among which `NA` is Namibia or North America.
pub(crate) fn is_of_places(name: &str) -> bool {
    const WORDS: [&str; 10] = [
        "countr",
        "nation",
        "region",
        "continent",
        "market",
        "territor",
        "geo",
        "iso",
        "land",
        "pays",
    ];
    let name = name.to_lowercase();
    name == "cc" || WORDS.iter().any(|word| name.contains(word))
}

/// What a spreadsheet calls a column.
pub(crate) fn letters(column: u32) -> String {
    let before = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
