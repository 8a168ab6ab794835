//! `to_char` of a number.

use sworn_types::Decimal;
use sworn_types::decimal::Rounding;

use super::EvalError;

const USAGE: EvalError = EvalError::Other(
    "to_char of a number takes FM, then 9 0 , . G D with S before or S or MI after, between symbols such as $ and %",
);

pub(super) fn format(number: &Decimal, picture: &str) -> Result<String, EvalError> {
    let picture = picture.to_ascii_uppercase().replace('G', ",").replace('D', ".");
    let (is_bare, picture) = picture.strip_prefix("FM").map_or((false, &*picture), |it| (true, it));
    let is_symbol = |c: char| !c.is_alphanumeric() && !".,\"\\".contains(c);
    let rest = picture.trim_start_matches(is_symbol);
    let body = rest.trim_end_matches(is_symbol);
    let (prefix, suffix) = (&picture[..picture.len() - rest.len()], &rest[body.len()..]);

    let blank = if is_bare { "" } else { " " };
    let scale = body.split_once('.').map_or(0, |(_, it)| it.matches(['0', '9']).count());
    let rounded = number.round(scale.min(1000) as i64, Rounding::Nearest);
    let sign = |plus| if rounded.sign() < 0 { "-" } else { plus };
    let (body, before, after) =
        match (body.strip_prefix('S'), body.strip_suffix('S'), body.strip_suffix("MI")) {
            (Some(body), ..) => (body, sign("+"), ""),
            (_, Some(body), _) => (body, "", sign("+")),
            (.., Some(body)) => (body, "", sign(blank)),
            _ => (body, sign(blank), ""),
        };
    let (whole, fraction) = body.split_once('.').unwrap_or((body, ""));
    let is_sound = (1..=1000).contains(&body.len())
        && whole.trim_matches(['0', '9', ',']).is_empty()
        && fraction.trim_matches(['0', '9']).is_empty()
        && whole.starts_with(['0', '9'])
        && !body.ends_with(['.', ',']);
    is_sound.then_some(()).ok_or(USAGE)?;

    let digits = rounded.to_string();
    let (units, decimals) = digits.split_once('.').unwrap_or((&digits, ""));
    let units = units.trim_start_matches(['-', '0']);
    let places = whole.matches(['0', '9']).count();
    if units.len() > places {
        return Ok([prefix, before, &body.replace(['0', '9'], "#"), after, suffix].concat());
    }
    let mut decimals = format!("{decimals:0<scale$}");
    if is_bare {
        let kept = fraction.trim_end_matches('9').len();
        decimals.truncate(decimals.trim_end_matches('0').len().max(kept));
    }
    let units = format!("{units:0>places$}");
    let (mut units, mut padding, mut shown) = (units.chars(), String::new(), String::new());
    for symbol in whole.chars() {
        let next = if symbol == ',' { ',' } else { units.next().unwrap_or('0') };
        let is_only_digit = units.as_str().is_empty() && decimals.is_empty();
        match shown.is_empty() && symbol != '0' && matches!(next, '0' | ',') && !is_only_digit {
            true => padding += blank,
            false => shown.push(next),
        }
    }
    let point = if scale > 0 { "." } else { "" };
    Ok([prefix, &padding, before, &shown, point, &decimals, after, suffix].concat())
}
