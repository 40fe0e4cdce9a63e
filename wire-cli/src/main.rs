//! The `wire` command.

mod adapter;
mod check;
mod compat;
mod completions;
mod explain;
mod fold;
mod input;
mod observe;
mod output;
mod render;
mod serve;
mod status;
mod suite;
mod usage;

use std::process::ExitCode;
use std::thread;

use clap::{CommandFactory, Parser, Subcommand};

use crate::status::Status;

/// Declares the commands. Each module has its `Args`, its `EXAMPLES` and a `run` function.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $(
                #[command(after_help = examples($module::EXAMPLES))]
                $variant($module::Args),
            )*
        }

        const FIRST_EXAMPLES: &[&str] = &[$($module::EXAMPLES[0]),*];

        impl Command {
            fn run(self) -> anyhow::Result<Status> {
                match self {
                    $(Self::$variant(args) => $module::run(args),)*
                }
            }
        }
    };
}

commands! {
    Observe => observe,
    Render => render,
    Check => check,
    Explain => explain,
    Fold => fold,
    Serve => serve,
    Suite => suite,
    Adapter => adapter,
    Compat => compat,
    Completions => completions,
}

/// Produce, check, read and serve AG-UI event streams.
#[derive(Parser)]
#[command(name = "wire", version, max_term_width = 100)]
#[command(after_help = format!("{}\n{}", examples(FIRST_EXAMPLES), status::HELP))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn examples(commands: &[&str]) -> String {
    let styles = clap::builder::Styles::default();
    let header = styles.get_header();
    let lines: String = commands.iter().map(|command| format!("  {command}\n")).collect();
    format!("{header}Examples:{header:#}\n{lines}")
}

/// The whole command line, for whatever describes it.
fn definition() -> clap::Command {
    Cli::command()
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        let name = std::env::args_os().nth(1).unwrap_or_default();
        usage::with_tip(error, &definition(), &name.to_string_lossy()).exit()
    });
    let run = || status::exit_code(cli.command.run());
    if !cfg!(windows) {
        return run();
    }
    // There the main thread has 1 MiB of stack, which is too little for the deepest JSON.
    let thread = thread::Builder::new().stack_size(8 << 20).spawn(run).expect("a thread starts");
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_consistent() {
        super::definition().debug_assert();
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        for command in super::definition().get_subcommands() {
            let examples = command.get_after_help().unwrap().to_string();
            let calls = examples.split(['\n', '|', '>', '(', ')']).filter_map(shlex::split);
            let calls: Vec<_> = calls.filter(|words| words.starts_with(&["wire".into()])).collect();
            assert!(calls.iter().flatten().any(|word| word == command.get_name()), "{examples}");
            for words in calls {
                super::definition().try_get_matches_from(words).unwrap();
            }
        }
    }
}
