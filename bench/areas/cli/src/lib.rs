//! Time and peak memory of a program that reads a file, at a usual size and at ten times that.
//!
//! Each round is a new process. Repeating a call in one process would favour the small input, whose
//! memory the allocator keeps, while it maps the large one's afresh each time.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::NamedTempFile;

/// The `wire` command, which `prepare.sh` builds.
pub fn wire() -> OsString {
    std::env::var_os("WIRE").expect("run this with bench/run")
}

/// `bytes` as a file that lasts until it is dropped.
pub fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::with_suffix(".sse").expect("there is a temporary folder");
    file.write_all(bytes).expect("the temporary folder has room");
    file
}

/// One input at both sizes.
pub struct Files([NamedTempFile; 2]);

impl Files {
    /// Saves what `make` gives for `size` and for ten times that, and prints a heading.
    pub fn new(size: usize, name: &str, make: impl Fn(usize) -> Vec<u8>) -> Self {
        let inputs = [size, 10 * size].map(&make);
        println!("{size} {name} ({:.1} MB)", inputs[0].len() as f64 / 1e6);
        Self(inputs.map(|bytes| saved(&bytes)))
    }

    /// Prints the cost of `program argument FILE`, which must end with `status`.
    pub fn report(&self, program: &OsString, argument: &str, status: i32) {
        let line =
            |file: &NamedTempFile| command_line(program, argument, [file.path().as_os_str()]);
        report_growth(argument, &self.0.each_ref().map(line), status);
    }
}

/// `program`, then `words` cut at each space, then `rest` as it is.
pub fn command_line<const N: usize>(
    program: &OsStr,
    words: &str,
    rest: [&OsStr; N],
) -> Vec<OsString> {
    let words = words.split(' ').map(OsStr::new);
    [program].into_iter().chain(words).chain(rest).map(OsString::from).collect()
}

/// Prints the cost of a command on a usual input and on ten times that.
pub fn report_growth(label: &str, [usual, large]: &[Vec<OsString>; 2], status: i32) {
    let [(usual_ms, usual_mib), (large_ms, large_mib)] =
        [measure(usual, status, 3), measure(large, status, 2)];
    let growth = large_ms / usual_ms;
    println!(
        "    {label:<8} {usual_ms:>7.1} ms {usual_mib:>6.1} MiB | 10x: {large_ms:>7.1} ms {large_mib:>6.1} MiB, {growth:>4.1}x the time",
    );
}

/// The milliseconds and peak MiB of the quickest round, each of which must end with `status`.
pub fn measure(command_line: &[OsString], status: i32, rounds: usize) -> (f64, f64) {
    let rounds = (0..rounds).map(|_| {
        // A child of this process would inherit its peak, so GNU time stands between.
        let mut time = Command::new("/usr/bin/time");
        time.args(["--format", "%M"]).args(command_line).stdout(Stdio::null());
        let started = Instant::now();
        let output = time.output().expect("GNU time is installed");
        let time = started.elapsed();

        let messages = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{command_line:?}: {messages}");
        let peak_kib = messages.lines().last().and_then(|line| line.parse::<u32>().ok());
        (time, peak_kib.expect("GNU time prints the peak"))
    });
    let (time, kib) = rounds.min().expect("there are rounds");
    (time.as_secs_f64() * 1e3, f64::from(kib) / 1024.0)
}
