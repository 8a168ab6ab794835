//! The functions and operators of JSON by name. Any text can stand where JSON is wanted.

use sworn_types::Type::{self, Text};

use super::arrays;
use super::functions::{builtin, exactly, named};
use super::typing::{Typed, kind};
use crate::Kind;
use crate::expr::{Comparison, Expr, Function, Zoned};
use crate::zone::Zone;

/// A function whose name has `json` or `jsonb` in it.
pub(super) fn call(written: &str, args: Vec<Typed>) -> Result<Typed, String> {
    let name = &*written.replace("jsonb", "json");
    let kind = if name == written { Kind::Json } else { Kind::Jsonb };
    let finish = |built: Typed| if kind == Kind::Json { Ok(built) } else { convert(built, kind) };
    match name {
        "to_json" | "array_to_json" => {
            exactly(written, args).and_then(|[value]| finish(of(value)?))
        }
        "json_build_object" if args.len() % 2 == 1 => {
            Err(format!("{written} takes keys and values in turn"))
        }
        "json_build_object" | "json_build_array" => {
            let part = |(index, arg): (usize, Typed)| match name == "json_build_object"
                && index % 2 == 0
            {
                true => Ok(Typed::new(arg.text(), Text)),
                false => of(arg),
            };
            finish(builtin(
                name,
                args.into_iter().enumerate().map(part).collect::<Result<Vec<_>, _>>()?,
            )?)
        }
        "json_extract_path" | "json_extract_path_text" => {
            let mut args = args.into_iter();
            let json =
                args.next().ok_or(format!("{written} takes JSON, and then the steps of a path"))?;
            let path = args.map(|step| step.coerce(Text)).collect::<Result<Vec<_>, _>>()?;
            let path = Typed::quoted("").array_of(Expr::call(Function::Array(Text), path))?;
            operator(if name.ends_with("text") { "#>>" } else { "#>" }, finish(json)?, path)
        }
        _ => {
            named(name).or(named(written))?;
            let json = finish(exactly::<_, 1>(written, args).map(|[json]| json)?)?;
            let like = json.clone();
            let result = builtin(name, [json])?;
            match (name, like.kind) {
                ("json_array_elements", Kind::Jsonb) => like.array_of(result.expr),
                _ => Ok(result),
            }
        }
    }
}

/// `->`, `->>`, `#>`, `#>>`, `?`, `?|` or `?&`.
pub(super) fn operator(symbol: &str, json: Typed, step: Typed) -> Result<Typed, String> {
    let kind = if json.kind == Kind::Jsonb { Kind::Jsonb } else { Kind::Json };
    let texts = |step| arrays::convert(step, &|item| Ok(Typed::new(item.coerce(Text)?, Text)));
    let part = match symbol {
        "->" | "->>" if step.ty == Some(Type::Integer) => builtin("json at index", [json, step])?,
        "->" | "->>" => builtin("json at key", [json, step])?,
        "#>" | "#>>" => builtin("json at path", [json, texts(step)?])?,
        _ => {
            let names = builtin("json names", [json])?;
            return match symbol {
                "?" => arrays::any(Typed::new(step.coerce(Text)?, Text), Comparison::EQUAL, names),
                "?|" => builtin("array overlaps", [names, texts(step)?]),
                _ => builtin("array contains", [names, texts(step)?]),
            };
        }
    };
    if symbol.ends_with(">>") { builtin("json as text", [part]) } else { Ok(part.of_kind(kind)) }
}

/// Casts text or JSON to JSON of this kind.
pub(super) fn convert(value: Typed, to: Kind) -> Result<Typed, String> {
    let expr = match (value.settled(), value.kind, to) {
        (_, Kind::Jsonb, _) | (_, Kind::Json, Kind::Json) => value.expr,
        (Text, Kind::Plain | Kind::Json, _) => {
            value.convert(Function::Builtin(named(if to == Kind::Json {
                "as json"
            } else {
                "as jsonb"
            })?))?
        }
        (ty, ..) => return Err(format!("cannot cast {} to JSON; use to_json", kind(ty))),
    };
    Ok(Typed::new(expr, Text).of_kind(to))
}

/// `to_json`.
fn of(value: Typed) -> Result<Typed, String> {
    let form = |value: &Typed| {
        Typed::quoted(match (value.settled(), value.kind) {
            (_, Kind::Json | Kind::Jsonb) => "json",
            (Type::Boolean, _) => "boolean",
            (ty, _) if ty.is_number() => "number",
            _ => "string",
        })
    };
    if let Some(element) = value.element() {
        return builtin("json of array", [value, form(&element)]);
    }
    let (form, show) = (form(&value), Zoned::Show { kind: value.kind, in_json: true });
    let text = match value.settled() {
        Type::Timestamp(_) => {
            Expr::call(Function::Zoned(show, value.zone.unwrap_or(Zone::UTC)), [value.expr])
        }
        _ => value.text(),
    };
    builtin("json of scalar", [Typed::new(text, Text), form])
}
