//! Keeping the receipts of a subject's erasures, so that `SHOW SUBJECT` can give them again.

use serde_json::Value;

use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::secret::Tag;
use crate::storage::Storage;
use crate::subject::Subject;

/// Keeps a receipt with a stream. One that took no rows from it adds nothing to an earlier one.
pub(super) fn keep(
    draft: &Draft<impl Storage>,
    (stream, subject): (&str, &str),
    receipt: &str,
    rows: u64,
) -> Result<()> {
    let Some(tag) = tag(draft, stream, subject)? else { return Ok(()) };
    let (catalogue, stream) = (draft.logs.catalogue(), stream.to_ascii_lowercase());
    let mut kept = catalogue.erasure_receipts(&stream, tag)?;
    if rows > 0 || kept.is_empty() {
        kept.push(receipt.to_owned());
        catalogue.put_erasure_receipts(&stream, tag, &kept)?;
    }
    Ok(())
}

/// A stream's report on a subject, with the receipts that are kept of them, oldest first.
pub(super) fn add_to_report(
    draft: &Draft<impl Storage>,
    (stream, subject): (&str, &str),
    report: &str,
) -> Result<String> {
    let mut report: Value =
        serde_json::from_str(report).map_err(|why| Error::Invalid(why.to_string()))?;
    let kept = |tag| draft.logs.catalogue().erasure_receipts(&stream.to_ascii_lowercase(), tag);
    report["receipts"] =
        tag(draft, stream, subject)?.map(kept).transpose()?.unwrap_or_default().into();
    Ok(report.to_string())
}

fn tag(draft: &Draft<impl Storage>, stream: &str, subject: &str) -> Result<Option<Tag>> {
    let secret = draft.logs.catalogue().secret()?.of_stream("receipt", stream);
    Ok(Subject::parse(subject).map(|subject| secret.tag(subject.canonical().as_bytes())))
}
