//! Workbooks: which sheets are read, and their cells.

use super::packed::zip;
use super::*;

/// A workbook with these sheets, each a name and its XML. One called `Old` is hidden. Style 1 is
/// for a date, and 2 for a time of day.
fn workbook(sheets: &[(&str, String)]) -> Vec<u8> {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    const STYLES: &str =
        r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="21"/></cellXfs>"#;
    let link = |id: &str, kind, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{TYPES}/{kind}" Target="{target}"/>"#)
    };
    let (mut tabs, mut links, mut members) = (String::new(), String::new(), Vec::new());
    for (name, xml) in sheets {
        let state = if *name == "Old" { "hidden" } else { "visible" };
        tabs += &format!(r#"<sheet name="{name}" state="{state}" r:id="{name}"/>"#);
        links += &link(name, "worksheet", &format!("worksheets/{name}.xml"));
        members
            .push((format!("xl/worksheets/{name}.xml"), format!("<worksheet>{xml}</worksheet>")));
    }
    let book = link("w", "officeDocument", "xl/workbook.xml");
    let fixed = [
        ("[Content_Types].xml", "<Types/>".into()),
        ("_rels/.rels", format!("<Relationships>{book}</Relationships>")),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{TYPES}"><sheets>{tabs}</sheets></workbook>"#),
        ),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml", format!("<styleSheet>{STYLES}</styleSheet>")),
        ("xl/sharedStrings.xml", r#"<sst><si><t>Sales</t></si><si><t>a,"b"</t></si></sst>"#.into()),
    ];
    zip(&Vec::from_iter(
        members.iter().map(|(name, xml)| (name.as_str(), xml.clone())).chain(fixed),
    ))
}

/// A workbook whose second sheet has `rows`, between two that are empty.
pub(super) fn xlsx(rows: &str) -> Vec<u8> {
    let filled = format!("<sheetData>{rows}</sheetData>");
    workbook(&[("Old", sheet("", "")), ("May", filled), ("June", sheet("", ""))])
}

/// A sheet whose rows are written as `a,b / 1,2`, with these regions merged.
fn sheet(rows: &str, merged: &str) -> String {
    let cell = |text: &str| match text.parse::<f64>() {
        _ if text.is_empty() => "<c/>".into(),
        Ok(_) => format!("<c><v>{text}</v></c>"),
        Err(_) => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let row = |row: &str| format!("<row>{}</row>", row.split(',').map(cell).collect::<String>());
    let regions = merged.split_whitespace().map(|region| format!(r#"<mergeCell ref="{region}"/>"#));
    let (rows, regions) =
        (rows.split(" / ").map(row).collect::<String>(), regions.collect::<String>());
    format!("<sheetData>{rows}</sheetData><mergeCells>{regions}</mergeCells>")
}

fn merged(rows: &str, regions: &str, flags: &str) -> String {
    read_with(workbook(&[("May", sheet(rows, regions))]), flags)
}

pub(super) fn sales_sheet() -> Vec<u8> {
    let text =
        |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let names =
        [("B3", "day"), ("C3", "at"), ("D3", "n"), ("E3", "s")].map(|(at, name)| text(at, name));
    xlsx(&format!(
        r#"<row r="1"><c r="A1" t="s"><v>0</v></c></row><row r="3">{}</row>
        <row r="4"><c r="B4" s="1"><v>46027</v></c><c r="C4" s="2"><v>0.4375</v></c>
            <c r="D4"><v>1.234</v></c><c r="E4" t="s"><v>1</v></c></row>
        <row r="6"><c r="B6" s="1"><v>46028</v></c><c r="D6" t="str"><f>""</f><v></v></c>{}</row>"#,
        names.concat(),
        text("E6", "007")
    ))
}

#[test]
fn the_one_sheet_with_data_is_a_table() {
    assert_eq!(
        read_with(sales_sheet(), "time=day & clock=at"),
        "day=timestamp n=decimal(18,3) s=text \
         / 2026-01-05T10:30:00Z 1.234 'a,\"b\"' / 2026-01-06T00:00:00Z NULL '007'"
    );
    assert_has(read_with(sales_sheet(), "decimal=comma"), " 1.234 ");
    assert_starts(read_with(sales_sheet(), "type=s=integer"), "a:4: column \"s\"");
    assert_has(said(sales_sheet(), &Options::default()), "the table starts on line 3");
}

#[test]
fn a_row_that_is_wider_than_those_above_it_has_all_its_cells() {
    assert_eq!(
        merged("s,n / a,1 / b,2,late / c,3", "", ""),
        "s=text n=integer column3=text / 'a' 1 NULL / 'b' 2 'late' / 'c' 3 NULL"
    );
}

#[test]
fn a_formula_that_was_never_calculated_is_not_taken_for_null() {
    let rows = r#"<row r="1"><c r="A1"><v>1</v></c><c r="B1"><f>1+1</f><v/></c></row>"#;
    assert_starts(read(xlsx(rows)), "a: a formula has no saved result");
}

#[test]
fn the_user_chooses_among_several_sheets() {
    let sheets = [("Old", "n / 1"), ("Blank", ""), ("May", "n / 2"), ("1", "n / 3")];
    let book = workbook(&sheets.map(|(name, rows)| (name, sheet(rows, ""))));
    assert_starts(
        read(&book),
        r#"a: several sheets have data: 1 "Old" (hidden), 3 "May", 4 "1"; choose with --sheet"#,
    );
    for (flags, rows) in [
        ("sheet=may", "2"),
        ("sheet=3", "2"),
        ("sheet=1", "3"),
        ("sheet=May & sheet=Old & sheet=3", "1 / 2"),
        ("sheet=*", "1 / 2 / 3"),
    ] {
        assert_eq!(read_with(&book, flags), format!("n=integer / {rows}"));
    }
    for flags in ["sheet=June", "sheet=0", "sheet=Blank"] {
        assert_starts(read_with(&book, flags), "a: --sheet names");
    }
    let book = workbook(&[("May", sheet("s,n / a,1 / b,x", "")), ("Sums", sheet("all / 1", ""))]);
    assert_starts(read_with(&book, "sheet=*"), "a[Sums]: its columns are not those of a[May]");
    assert_starts(read_with(&book, "sheet=May & type=n=integer"), "a[May]:3: column");
}

#[test]
fn a_merged_label_holds_for_each_of_its_rows() {
    assert_eq!(
        merged("Order ID,n,region / 7,1,north / ,2, / 8,3, / 9,4,", "A2:A3 C2:C4", ""),
        "Order ID=integer n=integer region=text / 7 1 'north' / 7 2 'north' / 8 3 'north' / 9 4 NULL"
    );
}

#[test]
fn a_merged_amount_is_asked_about() {
    // Some programs keep a value under the merged cell.
    for rows in ["s,lot,fee / a,1,5 / b,,", "s,lot,fee / a,1,5 / b,1,5"] {
        let with = |flags| merged(rows, "B2:B3 C2:C3", flags);
        assert_starts(with(""), "a:3: column B has a number that is merged");
        assert_starts(with("merged=b=each"), "a:3: column C has a number that is merged");
        assert_has(with("merged=B=each & merged=once"), "'a' 1 5 / 'b' 1 NULL");
    }
    assert_has(merged("s,fee / a,$5.50 / b,", "B2:B3", ""), "is merged");
    for bad in ["twice", "=once", "1=once", "ABCD=each"] {
        assert!(bad.parse::<crate::Merged>().is_err());
    }
    assert_eq!("ab=once".parse::<crate::Merged>().unwrap().to_string(), "AB=once");
}

#[test]
fn merged_titles_headers_and_tall_rows_are_there_once() {
    assert_eq!(
        merged("Sales,, / ,, / s,,n / ,, / a,,1 / ,, / b,,2", "A1:C2 A3:B4 C3:C4 A5:B6 C5:C6", ""),
        "s=text n=integer / 'a' 1 / 'b' 2"
    );
    let tiers = |flags| merged("s,Sales, / ,Q1,Q2 / a,1,2 / b,3,4", "A1:A2 B1:C1", flags);
    assert_has(tiers(""), "--header");
    assert_eq!(tiers("header=2"), "s=text Q1=integer Q2=integer / 'a' 1 2 / 'b' 3 4");
}

#[test]
fn a_remembered_sheet_leaves_out_none_that_is_like_it() {
    let read = |sheets: &[(&str, &str)]| {
        let mut options = flags("sheet=May");
        options.reading.recalled.add("sheet", "May");
        let sheets = sheets.iter().map(|(name, rows)| (*name, sheet(rows, "")));
        read_all(&[&workbook(&Vec::from_iter(sheets))], &options)
    };
    assert_eq!(read(&[("Notes", "note / x"), ("May", "n / 1")]), "n=integer / 1");
    assert_eq!(read(&[("June", "n / 2")]), "n=integer / 2");
    assert_has(read(&[("May", "n / 1"), ("June", "n / 2")]), "choose with --sheet");
}
