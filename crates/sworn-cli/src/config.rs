//! `--config FILE`: a server's flags, from TOML.
//!
//! The keys and their checks come from clap's description of the command, so a flag and its key
//! cannot drift apart.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::de::{DeTable, DeValue};

use crate::failure::Failure;

const FLAG: &str = "config";

/// Gives the flag to each command that listens.
pub(crate) fn offer(command: Command) -> Command {
    let flag = Arg::new(FLAG)
        .long(FLAG)
        .value_name("FILE")
        .value_parser(clap::value_parser!(PathBuf))
        .help("Take the flags that are not given here from this TOML file");
    command.mut_subcommands(|command| {
        let listens = command.get_arguments().any(|arg| arg.get_long() == Some("listen"));
        if listens { command.arg(flag.clone()) } else { command }
    })
}

/// The command line, with the flags from any file that it names.
pub(crate) fn expand(command: &Command, mut line: Vec<OsString>) -> Result<Vec<OsString>, Failure> {
    if !line.iter().any(|word| word.as_encoded_bytes().starts_with(b"--config")) {
        return Ok(line);
    }
    // What is missing may be in the file, and any other error shows when the line is read again.
    let mut lenient = command.clone().ignore_errors(true);
    if let Ok(matches) = lenient.try_get_matches_from_mut(&line)
        && let Some((name, given)) = matches.subcommand()
        && let Some(server) = lenient.find_subcommand(name)
        && let Ok(Some(path)) = given.try_get_one::<PathBuf>(FLAG)
    {
        line.splice(2..2, read(path, server, given)?.into_iter().map(OsString::from));
    }
    Ok(line)
}

/// The text of the TOML file at `path`.
pub(crate) fn decode(path: &Path, bytes: Vec<u8>) -> Result<String, Failure> {
    sworn_files::decode_text(&path.display().to_string(), bytes, None).map_err(
        |error| match error {
            sworn_files::Error::BadRow { file, line, .. } => {
                Failure::invalid(format!("{file}:{line}: TOML must be saved as UTF-8"))
            }
            error => error.into(),
        },
    )
}

fn read(path: &Path, server: &Command, given: &ArgMatches) -> Result<Vec<String>, Failure> {
    let text = decode(path, std::fs::read(path).map_err(Failure::at(path))?)?;
    // The line is named and never quoted, as it may hold a token.
    let blame = |offset: usize, why: &str| {
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Failure::invalid(format!("{}:{line}: {why}", path.display()))
    };
    let table = DeTable::parse(&text)
        .map_err(|why| blame(why.span().map_or(0, |span| span.start), why.message()))?;
    let args = server.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)));
    let args = Vec::from_iter(
        args.filter(|(key, arg)| ![FLAG, "help"].contains(key) && !arg.is_hide_set()),
    );

    let mut flags = Vec::new();
    for (key, value) in table.get_ref() {
        let (offset, key) = (key.span().start, key.get_ref());
        let Some((_, arg)) = args.iter().find(|(known, _)| known == key) else {
            let known = Vec::from_iter(args.iter().map(|(key, _)| *key)).join(", ");
            let why = format!("`sworn {}` has no key {key:?}; it has {known}", server.get_name());
            return Err(blame(offset, &why));
        };
        let own = flags_for(arg, key, value.get_ref())
            .map_err(|why| blame(offset, &format!("{key}: {why}")))?;
        if !is_overridden(arg, server, given) {
            flags.extend(own);
        }
    }
    Ok(flags)
}

/// Whether the command line has this flag, or one that cannot go with it.
fn is_overridden(arg: &Arg, server: &Command, given: &ArgMatches) -> bool {
    let excludes = |a: &Arg, b: &Arg| server.get_arg_conflicts_with(a).contains(&b);
    server
        .get_arguments()
        .filter(|other| other == &arg || excludes(arg, other) || excludes(other, arg))
        .any(|other| given.value_source(other.get_id().as_str()) == Some(ValueSource::CommandLine))
}

fn flags_for(arg: &Arg, key: &str, value: &DeValue<'_>) -> Result<Vec<String>, String> {
    let flag = |value: &DeValue<'_>| {
        let text = match value {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => number.to_string(),
            _ => return Err("expected text in quotes, or a whole number".to_owned()),
        };
        let flag = format!("--{key}={text}");
        check(arg, &text).map(|()| flag)
    };
    match (arg.get_action(), value) {
        (ArgAction::SetTrue, DeValue::Boolean(is_on)) => {
            Ok(Vec::from_iter(is_on.then(|| format!("--{key}"))))
        }
        (ArgAction::SetTrue, _) => Err("expected true or false".into()),
        (ArgAction::Append, DeValue::Array(items)) => {
            items.iter().map(|item| flag(item.get_ref())).collect()
        }
        _ => flag(value).map(|flag| vec![flag]),
    }
}

/// Tries one value alone, while its line is still known.
fn check(arg: &Arg, text: &str) -> Result<(), String> {
    let alone =
        Command::new("").arg(Arg::new("value").value_parser(arg.get_value_parser().clone()));
    alone.try_get_matches_from(["", "--", text]).map(drop).map_err(|error| {
        std::error::Error::source(&error).map_or(error.kind().to_string(), ToString::to_string)
    })
}
