use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::file::text_of;
use crate::redact_leaks;

/// Why the suite could not run. What an adapter gets wrong is in the [`Report`](super::Report).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, written or understood.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A filter is malformed or selects nothing.
    #[error("{0}")]
    Filter(String),
    /// The adapter's program could not be started.
    #[error(
        "cannot start `{program}`: {cause}; name a program on the PATH, or an interpreter and then \
         your script"
    )]
    Start {
        /// The program's name.
        program: String,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The flag given to [`Process::stop_on`](super::Process::stop_on) was set.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(super) fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: redact_leaks(&problem.to_string()) }
    }
}

/// Reads a text file in UTF-8, or in the encoding that its byte-order mark names.
pub(super) fn read_text(path: &Path) -> Result<String, Error> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| text_of(file).read_to_string(&mut text))
        .map_err(|error| Error::file(path, error))?;
    Ok(text)
}
