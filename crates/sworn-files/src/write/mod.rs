//! Rows written as a table, CSV or JSON Lines, and by `columnar` as Arrow IPC or Parquet.

mod columnar;

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use sworn_types::{Field, Value};
use unicode_width::UnicodeWidthStr;

pub use self::columnar::ArrowStream;
use self::columnar::Columnar;
use crate::printable::printable;

/// A way to write rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for a terminal.
    Table,
    /// A header and comma-separated rows, safe to open in a spreadsheet.
    Csv,
    /// The same, with text that a spreadsheet would run left as it is.
    RawCsv,
    /// One JSON object a row.
    Jsonl,
    /// The Arrow IPC file format.
    Arrow,
    /// Parquet, compressed with Snappy.
    Parquet,
}

/// A name that is not a [`Format`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a format; use table, csv, jsonl, arrow or parquet")]
pub struct UnknownFormat(String);

impl Format {
    /// Whether it is a whole file, which a terminal cannot show and no rows can be added to.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Arrow | Self::Parquet)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv | Self::RawCsv => "csv",
            Self::Jsonl => "jsonl",
            Self::Arrow => "arrow",
            Self::Parquet => "parquet",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(text: &str) -> Result<Self, UnknownFormat> {
        [Self::Table, Self::Csv, Self::Jsonl, Self::Arrow, Self::Parquet]
            .into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| UnknownFormat(text.to_owned()))
    }
}

/// Writes `rows`, each of which has a value for each of `fields`. The writes are small, so
/// `out` should be buffered.
pub fn write_rows(
    out: &mut impl Write,
    format: Format,
    fields: &[Field],
    rows: &[Vec<Value>],
) -> io::Result<()> {
    let mut writer = RowWriter::new(format);
    writer.write(out, fields, rows).and_then(|()| writer.finish(out))
}

/// Writes the parts of a long answer, or the answers of a continuous query, under one header.
pub struct RowWriter {
    format: Format,
    /// The names in the last header.
    names: Option<Vec<String>>,
    /// The same, made distinct.
    keys: Vec<String>,
    /// Of a table's columns.
    widths: Vec<usize>,
    columnar: Option<Columnar>,
}

impl RowWriter {
    /// A writer that has written nothing yet.
    pub fn new(format: Format) -> Self {
        Self { format, names: None, keys: Vec::new(), widths: Vec::new(), columnar: None }
    }

    /// As [`write_rows`], but with a header only the first time and when the names change.
    /// Under one header, a table's columns never narrow.
    pub fn write(
        &mut self,
        out: &mut impl Write,
        fields: &[Field],
        rows: &[Vec<Value>],
    ) -> io::Result<()> {
        let names = || fields.iter().map(|field| &field.name);
        let needs_header = self.names.as_ref().is_none_or(|last| !names().eq(last));
        if needs_header {
            self.names = Some(names().cloned().collect());
            self.keys = distinct(fields);
            self.widths = names().map(|name| printable(name).width()).collect();
        }
        let header = needs_header.then_some(self.keys.as_slice());
        match self.format {
            Format::Table => write_table(out, fields, needs_header, &mut self.widths, rows),
            Format::Csv => write_csv(out, header, rows, "'"),
            Format::RawCsv => write_csv(out, header, rows, ""),
            Format::Arrow | Format::Parquet => match &mut self.columnar {
                Some(file) => file.write(out, rows),
                none => none
                    .insert(Columnar::new(self.format == Format::Parquet, fields, rows)?)
                    .write(out, rows),
            },
            Format::Jsonl => rows.iter().try_for_each(|row| write_object(out, &self.keys, row)),
        }
    }

    /// Ends the file, if its format has an end.
    pub fn finish(self, out: &mut impl Write) -> io::Result<()> {
        self.columnar.map_or(Ok(()), |file| file.finish(out))
    }
}

/// A name for each column, since a parser keeps one column of each name. The second `a` is `a_2`,
/// unless that is taken.
fn distinct(fields: &[Field]) -> Vec<String> {
    let mut taken = HashSet::<String>::from_iter(fields.iter().map(|field| field.name.clone()));
    let mut seen = HashSet::new();
    let name = |Field { name, .. }: &Field| match seen.insert(name.clone()) {
        true => name.clone(),
        false => (2..)
            .map(|number| format!("{name}_{number}"))
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default(),
    };
    fields.iter().map(name).collect()
}

fn write_object(out: &mut impl Write, keys: &[String], row: &[Value]) -> io::Result<()> {
    out.write_all(b"{")?;
    write_separated(out, keys.iter().zip(row), |out, (key, value)| {
        serde_json::to_writer(&mut *out, key)?;
        out.write_all(b":")?;
        match value {
            Value::Null => out.write_all(b"null"),
            Value::Boolean(_) | Value::Integer(_) | Value::Decimal(_) => write!(out, "{value}"),
            Value::Double(double) if double.is_finite() => write!(out, "{value}"),
            _ => Ok(serde_json::to_writer(out, &format_args!("{value}"))?),
        }
    })?;
    out.write_all(b"}\n")
}

/// Text that starts as a formula does gets `guard` before it.
fn write_csv(
    out: &mut impl Write,
    header: Option<&[String]>,
    rows: &[Vec<Value>],
    guard: &str,
) -> io::Result<()> {
    if let Some(names) = header {
        write_separated(out, names, |out, name| write_csv_text(out, name, guard))?;
        out.write_all(b"\n")?;
    }
    rows.iter().try_for_each(|row| {
        write_separated(out, row, |out, value| match value {
            Value::Null => Ok(()),
            Value::Text(text) => write_csv_text(out, text, guard),
            _ => write!(out, "{value}"),
        })?;
        out.write_all(b"\n")
    })
}

fn write_csv_text(out: &mut impl Write, text: &str, guard: &str) -> io::Result<()> {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { guard } else { "" };
    let could_be_null = matches!(text.trim_ascii(), "" | "NULL" | r"\N");
    // Other delimiters are quoted too, for readers that guess which one a file uses.
    if could_be_null || text.contains(['"', '\r', '\n', ',', ';', '\t', '|']) {
        write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        write!(out, "{guard}{text}")
    }
}

fn write_separated<W: Write, T>(
    out: &mut W,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        if index > 0 {
            out.write_all(b",")?;
        }
        write(out, item)
    })
}

fn write_table(
    out: &mut impl Write,
    fields: &[Field],
    needs_header: bool,
    widths: &mut [usize],
    rows: &[Vec<Value>],
) -> io::Result<()> {
    let show = |value: &Value| printable(&value.to_string()).into_owned();
    // Showing each value twice spares a second copy of a large answer.
    for row in rows {
        for (width, value) in widths.iter_mut().zip(row) {
            *width = show(value).width().max(*width);
        }
    }

    let mut write_line = |cells: Vec<String>| {
        let mut line = String::new();
        for ((cell, width), field) in cells.iter().zip(&*widths).zip(fields) {
            let padding = " ".repeat(width - cell.width());
            match field.ty.is_number() {
                true => line.extend([&padding, cell, "  "]),
                false => line.extend([cell, &padding, "  "]),
            }
        }
        writeln!(out, "{}", line.trim_end_matches(' '))
    };
    if needs_header {
        write_line(fields.iter().map(|field| printable(&field.name).into_owned()).collect())?;
        write_line(widths.iter().map(|&width| "-".repeat(width)).collect())?;
    }
    rows.iter().try_for_each(|row| write_line(row.iter().map(show).collect()))
}

#[cfg(test)]
mod tests {
    use sworn_types::{Decimal, Interval, Timestamp, Type};

    use super::*;

    fn written(format: &str, fields: &[Field], rows: &[Vec<Value>]) -> String {
        let mut out = Vec::new();
        write_rows(&mut out, format.parse().unwrap(), fields, rows).unwrap();
        String::from_utf8(out).unwrap()
    }

    fn text(text: &str) -> Value {
        Value::Text(text.to_owned())
    }

    #[test]
    fn formats_read_back_as_they_print() {
        for format in [Format::Table, Format::Csv, Format::Jsonl] {
            assert_eq!(format.to_string().parse(), Ok(format));
        }
        let error = "xml".parse::<Format>().unwrap_err();
        assert_eq!(
            error.to_string(),
            r#""xml" is not a format; use table, csv, jsonl, arrow or parquet"#
        );
    }

    #[test]
    fn jsonl_keeps_numbers_exact_and_names_in_order() {
        let long = "12345678901234567890.10";
        for (value, json) in [
            (Value::Null, "null"),
            (Value::Boolean(true), "true"),
            (Value::Decimal(Decimal::parse(long).unwrap()), long),
            (Value::Double(1e300), "1e300"),
            (Value::Double(f64::NEG_INFINITY), r#""-Infinity""#),
            (text("a\"\n"), r#""a\"\n""#),
            (Value::Bytes(vec![0, 255]), r#""\\x00ff""#),
            (Value::Timestamp(Timestamp::default()), r#""1970-01-01T00:00:00Z""#),
            (Value::Interval(Interval::parse("90s").unwrap()), r#""00:01:30""#),
        ] {
            let fields = [Field::new("n", Type::Integer), Field::new("n", Type::Text)];
            let rows = [vec![Value::Integer(-1), value]];
            assert_eq!(written("jsonl", &fields, &rows), format!("{{\"n\":-1,\"n_2\":{json}}}\n"));
        }
    }

    #[test]
    fn no_two_columns_share_a_name() {
        let fields = ["n", "n", "n_2", "N", "n"].map(|name| Field::new(name, Type::Integer));
        let rows = [Vec::from_iter((1..=5).map(Value::Integer))];
        let object = r#"{"n":1,"n_3":2,"n_2":3,"N":4,"n_4":5}"#;
        assert_eq!(written("jsonl", &fields, &rows).trim_end(), object);
        assert_eq!(written("csv", &fields, &rows), "n,n_3,n_2,N,n_4\n1,2,3,4,5\n");
    }

    #[test]
    fn csv_quotes_text_and_disarms_formulas() {
        let fields = [Field::new("n", Type::Integer), Field::new("=name", Type::Text)];
        for (value, csv) in [
            (Value::Null, ""),
            (text(""), r#""""#),
            (text("a-b"), "a-b"),
            (text("12\", thin\n"), "\"12\"\", thin\n\""),
            (text("-1"), "'-1"),
            (text("@sum(1,2)"), "\"'@sum(1,2)\""),
            (text("\t=1"), "\"'\t=1\""),
        ] {
            let rows = [vec![Value::Integer(-1), value]];
            assert_eq!(written("csv", &fields, &rows), format!("n,'=name\n-1,{csv}\n"));
        }
    }

    #[test]
    fn a_header_is_repeated_only_for_new_names_and_columns_only_grow() {
        for (format, expected) in [
            (Format::Table, "n\n-\n100\n  2\nm\n-\n3\n"),
            (Format::Csv, "n\n100\n2\nm\n3\n"),
            (Format::Jsonl, "{\"n\":100}\n{\"n\":2}\n{\"m\":3}\n"),
        ] {
            let (mut writer, mut out) = (RowWriter::new(format), Vec::new());
            for (name, n) in [("n", None), ("n", Some(100)), ("n", Some(2)), ("m", Some(3))] {
                let rows = Vec::from_iter(n.map(|n| vec![Value::Integer(n)]));
                writer.write(&mut out, &[Field::new(name, Type::Integer)], &rows).unwrap();
            }
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }

    #[test]
    fn a_table_aligns_by_width_on_screen() {
        let fields = [Field::new("city", Type::Text), Field::new("n", Type::Integer)];
        let rows = [
            vec![text("東京"), Value::Integer(7)],
            vec![text("a\nb c"), Value::Null],
            vec![Value::Null, Value::Integer(-12)],
        ];
        let lines =
            ["city       n", "------  ----", "東京       7", r"a\nb c  NULL", "NULL     -12\n"];
        assert_eq!(written("table", &fields, &rows), lines.join("\n"));
        assert_eq!(written("table", &fields, &[]), "city  n\n----  -\n");
    }
}
