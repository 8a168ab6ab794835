//! A sound xlsx file around any rows, strings and styles.

use std::io::{Cursor, Write};

use zip::CompressionMethod;
use zip::write::{SimpleFileOptions, ZipWriter};

const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

pub(super) fn pack(rows: &[u8], strings: &[u8], styles: &[u8]) -> Vec<u8> {
    let link = |kind: &str, target: &str| {
        let link = format!(r#"<Relationship Id="a" Type="{TYPES}/{kind}" Target="{target}"/>"#);
        format!("<Relationships>{link}</Relationships>").into_bytes()
    };
    let sheets = r#"<sheets><sheet name="May" r:id="a"/></sheets>"#;
    let members = [
        ("[Content_Types].xml", b"<Types/>".to_vec()),
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{TYPES}">{sheets}</workbook>"#).into()),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/a.xml")),
        ("xl/styles.xml", styles.to_vec()),
        ("xl/sharedStrings.xml", strings.to_vec()),
        ("xl/worksheets/a.xml", [b"<worksheet>", rows, b"</worksheet>"].concat()),
    ];
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(name, options).unwrap();
        archive.write_all(&content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
