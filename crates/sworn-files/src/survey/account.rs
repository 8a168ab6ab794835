//! What a user is told of how an input was read, so that no decision is a silent one.

use sworn_types::schema::same_name;
use sworn_types::{Field, Type};

use crate::access_log::KEEPABLE;
use crate::addresses::Census;
use crate::dialect::{Dialect, HEAD_BYTES};
use crate::error::Error;
use crate::input::Place;
use crate::json;
use crate::memory::Memory;
use crate::notation::{TimeFormat, names_a_time};
use crate::printable::{Quoted, printable, shell_word};
use crate::record::Example;
use crate::rules::Rules;
use crate::source::{Source, Syntax};
use crate::spelling::{Custom, Study};

/// How an input was read.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// The input's name.
    pub file: String,
    /// Its format and dialect.
    pub dialect: String,
    /// What was decided from its content.
    pub remarks: Vec<String>,
    /// What may not be as the user wants it.
    pub warnings: Vec<String>,
}

/// What the first pass came across in some consecutive rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    /// By column, the first value that was of no other type than text.
    pub(crate) strays: Vec<(String, Example)>,
    /// How many lines were cut off, and the offset after which the first is.
    pub(crate) cut_off: Option<(u64, u64)>,
    pub(crate) census: Census,
    clock_changes: Vec<Example>,
    /// The columns that hold times of day.
    clocks: Vec<String>,
    /// The columns that mostly hold amounts, times or booleans, each with a type of that kind,
    pub(crate) kinds: Vec<(String, Type)>,
    /// and the strays of all columns, exceptions or not.
    pub(crate) words: Vec<(String, Example)>,
    /// What the input settles for later ones.
    pub(crate) precedent: Memory,
}

impl Findings {
    pub(crate) fn merge(&mut self, later: Self) {
        for stray in later.strays {
            if !self.strays.iter().any(|(name, _)| *name == stray.0) {
                self.strays.push(stray);
            }
        }
        if let Some((count, first)) = later.cut_off {
            self.cut_off.get_or_insert((0, first)).0 += count;
        }
    }

    /// Keeps the strays that are exceptions in their columns.
    pub(crate) fn add_study(&mut self, study: &Study<'_>, custom: Custom) {
        (self.kinds, self.words) = (study.kinds().collect(), self.strays.clone());
        self.precedent = study.precedent(custom);
        self.strays.retain_mut(|(name, example)| {
            study.stray(name, example).cloned().map(|stray| *example = stray).is_some()
        });
        self.clock_changes.extend(study.clock_changes().cloned());
        self.clocks.extend(study.clocks().cloned());
    }
}

impl Account {
    /// The account of `source`, whose columns are among `fields`.
    pub(crate) fn new(
        source: &Source,
        findings: &Findings,
        fields: &[Field],
        left_out: &[String],
        rules: &Rules,
    ) -> Result<Self, Error> {
        let Source { input, syntax, spellings, .. } = source;
        let mut account =
            Self { file: input.name(), warnings: input.warnings.clone(), ..Self::default() };
        let mut forms = input.wrappings.clone();
        match syntax {
            Syntax::Columnar(table) => forms.push(table.description().into()),
            Syntax::Text(text) => {
                forms.push(text.dialect.description(input.known));
                account.remarks.extend_from_slice(&text.remarks);
                account.warnings.extend_from_slice(&text.warnings);
            }
        }
        account.dialect = forms.join(", ");
        for (name, spelling) in &spellings.0 {
            let remark = spelling.description().map(|it| format!("{} holds {it}", Quoted(name)));
            account.remarks.extend(remark);
        }
        if matches!(rules.reading.time_format, Some(TimeFormat::Pattern(_)))
            && !spellings.use_pattern()
            && !rules.reading.is_recalled("time-format")
        {
            account.warnings.push("--time-format matches none of its columns".into());
        }
        account.add_findings(source, findings, fields, rules)?;
        for name in left_out.iter().filter(|name| source.has(name)) {
            let (name, flag) = (Quoted(name), shell_word(name));
            let remark =
                format!("left out {name}, a column of network addresses; --keep {flag} keeps it");
            account.remarks.push(remark);
        }
        match source.dialect() {
            Some(Dialect::Log(..)) => {
                let dropped = Vec::from_iter(KEEPABLE.into_iter().filter(|name| !source.has(name)));
                let remark = format!("left out {}; --keep names what to keep", dropped.join(", "));
                account.remarks.extend((!dropped.is_empty()).then_some(remark));
            }
            Some(Dialect::Json(_))
                if source.rows() == 1
                    && json::wraps_objects(&input.read(0..HEAD_BYTES as u64)?) =>
            {
                let warning = "it is one object, and so one row; if the rows are in an array inside it, \
                     take that out, as `jq .data` does";
                account.warnings.push(warning.into());
            }
            _ => {}
        }
        Ok(account)
    }

    pub(crate) fn note_void(&mut self, name: &str) {
        let flag = shell_word(&format!("{}=text", printable(name)));
        let name = Quoted(name);
        self.remarks.push(format!(
            "{name} has only words for null, and is empty; --type {flag} keeps them"
        ));
    }

    fn add_findings(
        &mut self,
        source: &Source,
        findings: &Findings,
        fields: &[Field],
        rules: &Rules,
    ) -> Result<(), Error> {
        let unit = if source.dialect().is_some() { "line" } else { "row" };
        let place =
            |after| source.number_at(&mut Place::default(), after).map(|it| format!("{unit} {it}"));
        let is_text =
            |name: &str| fields.iter().any(|it| same_name(&it.name, name) && it.ty == Type::Text);
        for (name, Example { after, text, .. }) in
            findings.strays.iter().filter(|it| is_text(&it.0))
        {
            self.remarks.push(format!(
                "{} is text, because of {} on {}; --type sets another type",
                Quoted(name),
                Quoted(text),
                place(*after)?
            ));
        }
        for Example { after, text, .. } in &findings.clock_changes {
            self.warnings.push(format!(
                "the clocks skipped or repeated {} on {}; such times were read by the offset from \
                 before the change",
                Quoted(text),
                place(*after)?
            ));
        }
        if let Some((count, after)) = findings.cut_off {
            let more = if count > 1 { format!(", like {} more", count - 1) } else { String::new() };
            self.warnings.push(format!(
                "{} is cut off in its last field, and was kept{more}",
                place(after)?
            ));
        }
        self.remarks.extend(advice_on_time(findings, fields, rules));
        Ok(())
    }
}

/// For an event time that may be in a new column, which was not taken for it.
fn advice_on_time(findings: &Findings, fields: &[Field], rules: &Rules) -> Option<String> {
    let Some(date) = fields.iter().find(|field| matches!(field.ty, Type::Timestamp(_))) else {
        let is_new = |name: &str| rules.existing().is_empty() && rules.get(name).is_none();
        let named = fields.iter().find(|it| names_a_time(&it.name) && is_new(&it.name))?;
        return Some(format!(
            "{} was not read as times; --time and --time-format can make it the event time",
            Quoted(&named.name)
        ));
    };
    let ([clock], None) = (&findings.clocks[..], &rules.reading.clock) else { return None };
    let flag = shell_word(&format!("{},{clock}", date.name));
    Some(format!("{} holds times of day; --time {flag} merges them", Quoted(clock)))
}
