//! Who is calling, and which internal session that selects.

use std::fmt;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::Path;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Opens a key file; the number is the version of the file and of the ids that it gives.
const KEY_FILE_PREFIX: &str = "wire-id-key 1 ";

/// The internal id of one subject's conversation: 32 lowercase hex digits, safe in file, key and
/// container names.
///
/// Only an [`Issuer`] makes one, so no string from a client can select a session:
///
/// ```compile_fail
/// let id: wire_serve::SessionId = "0123456789abcdef0123456789abcdef".parse().unwrap();
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId([u8; 32]);

impl SessionId {
    /// The 32 digits.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("hex digits are ASCII")
    }

    pub(crate) fn digits(&self) -> &[u8; 32] {
        &self.0
    }
}

impl AsRef<str> for SessionId {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SessionId({self})")
    }
}

/// An authenticated subject and the session that it holds for one thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub(crate) subject: String,
    pub(crate) session: SessionId,
}

impl Identity {
    /// Whom the authenticator named.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// The id under which to keep this conversation's context and sandbox.
    pub fn session(&self) -> SessionId {
        self.session
    }
}

/// Derives session ids from a secret key, so that they need no store, survive a restart and agree
/// on every replica that has the key.
///
/// ```
/// let issuer = wire_serve::Issuer::new([7; 32]);
/// assert_eq!(issuer.issue("ada", "thread-1"), issuer.issue("ada", "thread-1"));
/// assert_ne!(issuer.issue("ada", "thread-1"), issuer.issue("bob", "thread-1"));
/// ```
#[derive(Clone)]
pub struct Issuer(Hmac<Sha256>);

impl Issuer {
    /// Uses a key from your own secret store.
    pub fn new(key: [u8; 32]) -> Self {
        Self(Hmac::new_from_slice(&key).expect("HMAC takes a key of any length"))
    }

    /// Uses a new key, so every session ends with the process. For tests and demonstrations.
    ///
    /// # Panics
    ///
    /// If the system has no source of randomness.
    pub fn random() -> Self {
        Self::new(random_key())
    }

    /// Reads the key at `path`. If there is none, first makes one that only its owner can read.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or made, or holds something else. It is never overwritten.
    pub fn from_key_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let read = || {
            if !path.try_exists()? {
                create_key_file(path)?;
            }
            parse_key(&fs::read(path)?)
        };
        read().map(Self::new).map_err(|error| {
            io::Error::new(error.kind(), format!("id key file {}: {error}", path.display()))
        })
    }

    /// The session of `subject` in the thread that its client calls `thread_id`.
    pub fn issue(&self, subject: &str, thread_id: &str) -> SessionId {
        SessionId(self.digest(&["session", subject, thread_id]))
    }

    /// Tells keys apart without revealing them.
    pub fn fingerprint(&self) -> String {
        self.digest(&["fingerprint"]).map(char::from).iter().collect()
    }

    fn digest(&self, parts: &[&str]) -> [u8; 32] {
        let mut mac = self.0.clone();
        for part in parts {
            // The lengths keep ("ab", "c") apart from ("a", "bc").
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        let mut digits = [0; 32];
        hex::encode_to_slice(&mac.finalize().into_bytes()[..16], &mut digits)
            .expect("16 bytes are 32 digits");
        digits
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Issuer").field("fingerprint", &self.fingerprint()).finish()
    }
}

fn random_key() -> [u8; 32] {
    let mut key = [0; 32];
    getrandom::fill(&mut key).expect("the system has a source of randomness");
    key
}

fn create_key_file(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;

    // The file appears whole and owner-only, and of two processes that race, one key wins.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{KEY_FILE_PREFIX}{}", hex::encode(random_key()))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(&path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

fn parse_key(file: &[u8]) -> io::Result<[u8; 32]> {
    let text = String::from_utf8_lossy(file);
    let digits = text.trim_start_matches('\u{feff}').trim().strip_prefix(KEY_FILE_PREFIX);
    digits.and_then(|digits| hex::FromHex::from_hex(digits).ok()).ok_or_else(|| {
        let expected = format!(
            "expected `{KEY_FILE_PREFIX}` and 64 hex digits; \
             name a file that does not exist yet to have a key made"
        );
        io::Error::new(io::ErrorKind::InvalidData, expected)
    })
}
