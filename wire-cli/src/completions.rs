//! `wire completions`

use anyhow::Result;
use clap_complete::Shell;

use crate::output;
use crate::status::Status;

/// Print a completion script for a shell
#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub const EXAMPLES: &[&str] = &[
    "source <(wire completions bash)",
    "wire completions zsh > ~/.zfunc/_wire",
    "wire completions fish > ~/.config/fish/completions/wire.fish",
];

pub fn run(args: Args) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::definition(), "wire", &mut script);
    output::emit(&mut script)?;
    Ok(Status::Fine)
}
