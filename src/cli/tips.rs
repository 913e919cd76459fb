//! Says what to type after a mistake that clap only names.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, Error};

/// These read a secret from standard input, which keeps it out of the shell's history.
const ASK_FOR_A_SECRET: [[&str; 2]; 2] = [["variables", "set"], ["providers", "set"]];

/// A word too many is most often a part of a text without quotes, a `KEY=VALUE` without its option, or a secret.
pub(super) fn with_tip(mut error: Error, command: Command) -> Error {
    let context = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::TooManyValues => ContextKind::InvalidValue,
        _ => return error,
    };
    let Some(word) = error.get(context).map(ToString::to_string).filter(|word| !word.starts_with('-')) else {
        return error;
    };
    let (names, command) = typed_subcommand(command);
    let option = command.get_arguments().find(|option| takes_a_pair(option)).and_then(Arg::get_long);
    let tip = match option.zip(as_a_pair(&word)) {
        _ if ASK_FOR_A_SECRET.iter().any(|asks| names == asks) => {
            "leave out the secret. The command asks for it".into()
        }
        Some((option, pair)) => format!("write it as `--{option} {pair}`"),
        None if command.get_positionals().next().is_none() => return error,
        None => "put quotes around a name or a text that has spaces, as in \"two words\"".into(),
    };
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

/// If `word` looks like `amount=40`, returns it as it is typed in a shell.
pub fn as_a_pair(word: &str) -> Option<String> {
    let (key, value) = word.split_once('=')?;
    let is_a_key = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    is_a_key.then(|| format!("{key}={}", shlex::try_quote(value).unwrap_or_default()))
}

fn takes_a_pair(option: &Arg) -> bool {
    option.get_value_names().into_iter().flatten().any(|name| name.contains('='))
}

/// Clap's error does not say which subcommand it is about. Returns that one, after the names that lead to it.
fn typed_subcommand(mut command: Command) -> (Vec<String>, Command) {
    let mut names = Vec::new();
    let mut matches = command.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    while let Some((name, inner)) = matches.remove_subcommand()
        && let Some(subcommand) = command.find_subcommand(&name)
    {
        command = subcommand.clone();
        matches = inner;
        names.push(name);
    }
    (names, command)
}
