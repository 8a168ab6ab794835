//! Telling the user what an ingest inferred, chose or left out.

use sworn_store::Tally;
use sworn_types::Field;
use sworn_verify::{LayoutKind, State};

use crate::report;

fn line(label: &str, text: String) {
    if !text.is_empty() {
        report::note(format_args!("  {label:9}{text}"));
    }
}

pub(super) fn describe_tally(tally: &Tally) {
    let counts = [
        ("left out", tally.unneeded, "that no granted view needs"),
        ("left out", tally.erased, "that had been erased"),
        ("left out", tally.shed, "that an overloaded server shed"),
        ("subject", tally.without_subject, "with none, which no view that needs consent will hold"),
    ];
    for (label, count, why) in counts.into_iter().filter(|(_, count, _)| *count > 0) {
        line(label, format!("{} {why}", report::rows(count)));
    }
    if !tally.unneeded_columns.is_empty() {
        line(
            "left out",
            format!(
                "the values of {}, which no granted view needs",
                Vec::from_iter(tally.unneeded_columns.iter().cloned()).join(", ")
            ),
        );
    }
}

pub(super) fn describe_changes(before: Option<&State>, after: &State, missing: &[String]) {
    let State { schema, layout, .. } = after;
    let is_new = |field: &Field| {
        before.is_none_or(|before| !before.schema.fields().any(|old| old == *field))
    };
    let changed: Vec<String> = schema
        .fields()
        .filter(is_new)
        .map(|field| format!("{} {}", field.name, field.ty))
        .collect();
    line(if before.is_some() { "changed" } else { "columns" }, changed.join(", "));
    line(
        "missing",
        if missing.is_empty() {
            String::new()
        } else {
            format!("{} (read as null)", missing.join(", "))
        },
    );
    if before.is_none() {
        line("time", schema.list(&[schema.time()]));
        line(
            "layout",
            format!("{}, in blocks of {}", layout.kind, report::rows(layout.block_rows.into())),
        );
        line("index", schema.list(&layout.index));
    }
    let rolled_up = layout.rolled_up(schema);
    if layout.kind == LayoutKind::Auto
        && before.is_none_or(|before| before.layout.rolled_up(&before.schema) != rolled_up)
    {
        line(
            "roll-ups",
            if rolled_up.is_empty() {
                "none, as no column has few values for its rows".into()
            } else {
                schema.list(&rolled_up)
            },
        );
    }
    if before.is_none_or(|before| before.public != after.public) {
        line(
            "access",
            if after.public { "public" } else { "private; --public lets servers offer it" }.into(),
        );
    }
}
