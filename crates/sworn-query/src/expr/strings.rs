//! The less common functions of text.

use std::collections::BTreeMap;

use sworn_types::Type::{Bytes, Integer, Text};
use sworn_types::Value;

use super::builtin::{Args, Builtin, Outcome, append, join, text};
use super::text::{check_length, pad};
use super::{EvalError, Side};

pub(super) const ALL: &[Builtin] = &[
    Builtin::new("ascii", &[Text], Integer, |a| {
        Ok(Value::Integer(a.text(0)?.chars().next().map_or(0, |c| c as i64)))
    }),
    Builtin::new("chr", &[Integer], Text, |a| {
        let code = u32::try_from(a.integer(0)?).ok().filter(|code| *code > 0);
        text(code.and_then(char::from_u32).ok_or(EvalError::Undefined("chr"))?)
    }),
    Builtin::new("concat_ws", &[Text, Text], Text, |a| {
        let Some(between) = a.optional_text(0) else { return Ok(Value::Null) };
        text(join((1..a.0.len()).filter_map(|at| a.optional_text(at)), between)?)
    })
    .variadic()
    .taking_null(),
    Builtin::new("convert_from", &[Bytes, Text], Text, |a| {
        check_utf8(a.text(1)?)?;
        text(str::from_utf8(a.bytes(0)?).or(Err(EvalError::Other("these bytes are not UTF-8")))?)
    }),
    Builtin::new("convert_to", &[Text, Text], Bytes, |a| {
        check_utf8(a.text(1)?)?;
        Ok(Value::Bytes(a.bytes(0)?.into()))
    }),
    Builtin::new("decode", &[Text, Text], Bytes, |a| {
        check_hex(a.text(1)?)?;
        hex::decode(a.text(0)?).map(Value::Bytes).or(Err(EvalError::Undefined("decode")))
    }),
    Builtin::new("encode", &[Bytes, Text], Text, |a| {
        check_hex(a.text(1)?)?;
        text(hex::encode(a.bytes(0)?))
    }),
    Builtin::new("format", &[Text, Text], Text, format).variadic().taking_null(),
    Builtin::new("initcap", &[Text], Text, |a| text(initcap(a.text(0)?))).by_rules(),
    Builtin::new("md5", &[Text], Text, md5),
    Builtin::new("md5 of bytes", &[Bytes], Text, md5),
    Builtin::new("overlay", &[Text, Text, Integer, Integer], Text, overlay).optional(1),
    Builtin::new("quote_ident", &[Text], Text, |a| text(identifier(a.text(0)?))),
    Builtin::new("quote_literal", &[Text], Text, |a| text(literal(a.optional_text(0)))),
    Builtin::new("quote_nullable", &[Text], Text, |a| text(literal(a.optional_text(0))))
        .taking_null(),
    Builtin::new("repeat", &[Text, Integer], Text, |a| {
        let times = usize::try_from(a.integer(1)?.max(0)).unwrap_or(usize::MAX);
        let bytes = a.text(0)?.len().saturating_mul(times);
        check_length(bytes)?;
        crate::budget::spend(bytes / 128)?;
        text(a.text(0)?.repeat(times.min(bytes)))
    }),
    Builtin::new("to_hex", &[Integer], Text, |a| text(format!("{:x}", a.integer(0)?))),
    Builtin::new("translate", &[Text, Text, Text], Text, |a| {
        let (mut table, mut to) = (BTreeMap::new(), a.text(2)?.chars());
        a.text(1)?.chars().for_each(|from| _ = table.entry(from).or_insert(to.next()));
        let translate = |c| table.get(&c).copied().unwrap_or(Some(c));
        text(String::from_iter(a.text(0)?.chars().filter_map(translate)))
    }),
];

/// The words that PostgreSQL puts in quotes when they are names.
const KEYWORDS: &str = "all analyse analyze and any array as asc asymmetric authorization between \
    bigint binary bit boolean both case cast char character check coalesce collate collation column \
    concurrently constraint create cross current_catalog current_date current_role current_schema \
    current_time current_timestamp current_user dec decimal default deferrable desc distinct do else \
    end except exists extract false fetch float for foreign freeze from full grant greatest group \
    grouping having ilike in initially inner inout int integer intersect interval into is isnull join \
    lateral leading least left like limit localtime localtimestamp national natural nchar none \
    normalize not notnull null nullif numeric offset on only or order out outer overlaps overlay \
    placing position precision primary real references returning right row select session_user setof \
    similar smallint some substring symmetric table tablesample then time timestamp to trailing treat \
    trim true union unique user using values varchar variadic verbose when where window with \
    xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot \
    xmlserialize xmltable";

fn check_hex(form: &str) -> Outcome<()> {
    form.eq_ignore_ascii_case("hex").then_some(()).ok_or(EvalError::Other("the only form is 'hex'"))
}

fn check_utf8(name: &str) -> Outcome<()> {
    let is_utf8 = name.replace('-', "").eq_ignore_ascii_case("utf8");
    is_utf8.then_some(()).ok_or(EvalError::Other("the only encoding is 'UTF8'"))
}

fn md5(a: Args<'_>) -> Outcome {
    text(hex::encode(md5::compute(a.bytes(0)?).0))
}

fn initcap(words: &str) -> String {
    let (mut result, mut in_word) = (String::new(), false);
    for c in words.chars() {
        if in_word {
            result.extend(c.to_lowercase())
        } else {
            result.extend(c.to_uppercase())
        }
        in_word = c.is_alphanumeric();
    }
    result
}

fn overlay(a: Args<'_>) -> Outcome {
    let (old, new, from) = (a.text(0)?, a.text(1)?, a.integer(2)?);
    if from < 1 {
        return Err(EvalError::Undefined("overlay before the first character"));
    }
    let resume = from.saturating_add(a.optional_integer(3).unwrap_or(new.chars().count() as i64));
    let before = (1..from).zip(old.chars()).map(|(_, c)| c);
    let after = (1..).zip(old.chars()).filter(|(at, _)| *at >= resume).map(|(_, c)| c);
    text(String::from_iter(before.chain(new.chars()).chain(after)))
}

fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
        && !KEYWORDS.split(' ').any(|word| word == name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn literal(value: Option<&str>) -> String {
    let Some(value) = value else { return "NULL".into() };
    let prefix = if value.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", value.replace('\'', "''").replace('\\', "\\\\"))
}

fn format(a: Args<'_>) -> Outcome {
    const USAGE: EvalError = EvalError::Other(
        "format takes %%, and %s, %I and %L as in %2$-10s, each with an argument that is there",
    );
    let Some(mut rest) = a.optional_text(0) else { return Ok(Value::Null) };
    let (mut result, mut at) = (String::new(), 0);
    while let Some((before, after)) = rest.split_once('%') {
        append(&mut result, before)?;
        let (figures, after) = after.split_at(after.find(['s', 'I', 'L', '%']).ok_or(USAGE)?);
        rest = &after[1..];
        if figures.is_empty() && after.starts_with('%') {
            result.push('%');
            continue;
        }
        let (position, width) = match figures.split_once('$') {
            Some((position, width)) => (position.parse().or(Err(USAGE))?, width),
            None => (at + 1, figures),
        };
        at = Some(position).filter(|at| (1..a.0.len()).contains(at)).ok_or(USAGE)?;
        let part = match &after[..1] {
            "s" => a.optional_text(at).unwrap_or_default().into(),
            "I" => identifier(a.optional_text(at).ok_or(EvalError::Undefined("%I of null"))?),
            "L" => literal(a.optional_text(at)),
            _ => return Err(USAGE),
        };
        let width: i32 = if width.is_empty() { 0 } else { width.parse().or(Err(USAGE))? };
        let length = i64::from(width).abs().max(part.chars().count() as i64);
        let side = if width < 0 { Side::Right } else { Side::Left };
        append(&mut result, &pad(&part, side, length, " ")?.to_string())?;
    }
    text(result + rest)
}
