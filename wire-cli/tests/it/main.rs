//! Runs the `wire` binary as a user would.

mod compat;
mod help;
mod observe;
mod serve;
mod streams;
mod suite;
mod url;

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

/// How a run of `wire` went.
#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

/// `wire` with all three streams piped, and no colour settings from the environment.
fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wire"));
    command.args(args).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn wire(args: &[&str], stdin: impl AsRef<[u8]>) -> Ran {
    finish(&mut command(args), stdin.as_ref())
}

fn finish(command: &mut Command, stdin: &[u8]) -> Ran {
    let mut child = command.spawn().expect("wire starts");
    let mut pipe = child.stdin.take().expect("stdin is piped");
    let output = thread::scope(|scope| {
        // A command may rightly end before it has read everything.
        scope.spawn(move || drop(pipe.write_all(stdin)));
        child.wait_with_output().expect("wire ends")
    });
    Ran {
        status: output.status.code().expect("wire was not killed"),
        stdout: String::from_utf8(output.stdout).expect("stdout is UTF-8"),
        stderr: String::from_utf8(output.stderr).expect("stderr is UTF-8"),
    }
}
