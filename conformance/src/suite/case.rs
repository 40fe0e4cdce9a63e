use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Error;
use super::pattern::Pattern;
use super::protocol::Request;

/// Who asks for the behaviour that a case tests. The strongest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// A MUST of the AG-UI specification.
    Required,
    /// A SHOULD of the AG-UI specification.
    Recommended,
    /// A promise of Wire's own, which no other implementation has made.
    Wire,
}

impl Level {
    pub(super) const ALL: [Self; 3] = [Self::Required, Self::Recommended, Self::Wire];

    fn name(self) -> &'static str {
        match self {
            Self::Required => "required",
            Self::Recommended => "recommended",
            Self::Wire => "wire",
        }
    }

    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::Required => "Required by the specification",
            Self::Recommended => "Recommended by the specification",
            Self::Wire => "Wire's own promises",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let level = Self::ALL.into_iter().find(|level| level.name() == name);
        level.ok_or_else(|| Error::Filter("the levels are required, recommended and wire".into()))
    }
}

/// One input, and what an implementation must make of it.
#[derive(Clone, Debug)]
pub struct Case {
    /// Its file's path in the corpus, then its own name: `consumer/text/default-role`.
    pub name: String,
    /// One of [`OPERATIONS`](super::protocol::OPERATIONS).
    pub operation: String,
    /// The id of the rule or promise; in the official format, the specification page.
    pub rule: String,
    /// Who asks for this.
    pub level: Level,
    /// The one thing that it shows, as a sentence.
    pub point: String,
    pub(super) input: Box<RawValue>,
    pub(super) expect: Expect,
    /// Why no adapter is asked.
    pub(super) left_out: Option<&'static str>,
}

impl Case {
    /// What an adapter is sent for this case.
    pub fn request(&self, id: u64) -> Request {
        Request { id, operation: self.operation.clone(), input: self.input.clone() }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expect {
    pub status: Verdict,
    /// By key of the output.
    #[serde(default)]
    pub output: std::collections::BTreeMap<String, Pattern>,
    /// Text that may occur in no string of the output.
    #[serde(default)]
    pub never: Vec<String>,
    /// Whether the output's `events` must be a conforming AG-UI stream.
    #[serde(default)]
    pub conforms: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Ok,
    Rejected,
    /// The specification leaves the choice to the implementation.
    #[default]
    Any,
}
