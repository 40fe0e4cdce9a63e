//! Says what to type instead, where clap only says what it did not expect.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, Error};

/// Adds a tip to `error`, which `wire` gave for a command line whose first word is `name`.
pub fn with_tip(mut error: Error, wire: &Command, name: &str) -> Error {
    let tip = match (error.kind(), error.get(ContextKind::InvalidArg), wire.find_subcommand(name)) {
        (ErrorKind::InvalidSubcommand, ..) => {
            format!("the commands are {}", list(wire.get_subcommands().map(Command::get_name), ""))
        }
        (ErrorKind::UnknownArgument, Some(ContextValue::String(word)), Some(command))
            if error.get(ContextKind::SuggestedArg).is_none() =>
        {
            unexpected(word, command)
        }
        _ => return error,
    };
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

fn unexpected(word: &str, command: &Command) -> String {
    let name = command.get_name();
    if word.starts_with('-') {
        let flags = command.get_arguments().filter_map(|flag| flag.get_long()).chain(["help"]);
        format!("the options of `wire {name}` are {}", list(flags, "--"))
    } else if command.get_positionals().any(clap::Arg::is_last_set) {
        format!("put `--` before the program, as in `wire {name} -- python3 script.py`")
    } else {
        "quote a value that holds spaces, and run the command once for each file".to_owned()
    }
}

fn list<'a>(names: impl Iterator<Item = &'a str>, prefix: &str) -> String {
    names.map(|name| format!("{prefix}{name}")).collect::<Vec<_>>().join(", ")
}
