//! Tells whether clients that were built for one event schema can read the events of another.
//!
//! [`assert_compatible`](crate::assert_compatible) does it in a test. To see the changes:
//!
//! ```
//! use wire_conformance::compat::{ChangeKind, EventSchema, Verdict, compare};
//! use wire_core::WireEvent;
//!
//! #[derive(WireEvent)]
//! enum Released {
//!     Token { text: String },
//! }
//! #[derive(WireEvent)]
//! enum Current {
//!     Token { delta: String },
//! }
//!
//! let changes = compare(&EventSchema::of::<Released>()?, &EventSchema::of::<Current>()?);
//! assert_eq!(changes[0].field, "data.text");
//! assert_eq!((changes[0].kind, changes[0].verdict), (ChangeKind::FieldRenamed, Verdict::Breaking));
//! # Ok::<(), wire_conformance::compat::SchemaError>(())
//! ```

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;

use agui_observer::render::Printable;

mod document;
pub(crate) mod file;
mod form;
mod graph;
mod values;
mod variants;

pub use document::{EventSchema, SchemaError};

use document::Event;
use graph::Graph;

/// How many new events with its field names a removed one is compared with, to find a rename.
const RENAME_CANDIDATES: usize = 64;

/// One difference between two schemas.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The event's type name, as the old schema has it if it does.
    pub event: String,
    /// The way to the field, such as `data.steps[].title`; empty for the event itself.
    pub field: String,
    /// What changed.
    pub kind: ChangeKind,
    /// What that means for existing clients.
    pub verdict: Verdict,
    /// What changed, in words.
    pub message: String,
    /// What to do, if the verdict is [`Verdict::Breaking`].
    pub fix: Option<String>,
}

/// What changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// There is a new event, which old clients skip.
    EventAdded,
    /// An event is gone.
    EventRemoved,
    /// An event is gone, and a new one has its fields.
    EventRenamed,
    /// An event's version is higher.
    VersionRaised,
    /// An event's version is lower.
    VersionLowered,
    /// There is a new field, which old clients skip.
    FieldAdded,
    /// A field is gone.
    FieldRemoved,
    /// A field is gone, and a new one has its type.
    FieldRenamed,
    /// A value is of another type.
    TypeChanged,
    /// A value can now be `null`.
    TurnedNullable,
    /// A field can now be absent.
    TurnedOptional,
    /// An enum has a new value or variant.
    VariantAdded,
    /// Less can be sent than before: a variant is gone, or a field is always there.
    Narrowed,
}

impl ChangeKind {
    /// How to undo the change, if it breaks clients.
    fn remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::EventAdded | Self::VersionRaised | Self::FieldAdded | Self::Narrowed => {
                return None;
            }
            Self::EventRemoved => "keep the event",
            Self::FieldRemoved => "keep the field",
            Self::EventRenamed | Self::FieldRenamed => {
                "keep the old name with #[wire(rename = \"...\")]"
            }
            Self::VersionLowered => "restore the version",
            Self::TypeChanged => "keep the old type and add a new field",
            Self::TurnedNullable | Self::TurnedOptional => "always send a value",
            Self::VariantAdded => "send it in a new field or event",
        })
    }
}

/// What a change means for existing clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// They keep working.
    Safe,
    /// It breaks them, and a higher version tells them so.
    Versioned,
    /// It breaks them unannounced.
    Breaking,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Safe => "safe",
            Verdict::Versioned => "versioned",
            Verdict::Breaking => "breaking",
        };
        let separator = if self.field.is_empty() { "" } else { " " };
        let text = format!("{}{separator}{}: {}", self.event, self.field, self.message);
        write!(formatter, "{verdict}: {}", Printable::line(&text))?;
        self.fix.iter().try_for_each(|fix| write!(formatter, "\n  fix: {}", Printable::line(fix)))
    }
}

/// Every change from `old` to `new`, in the order of the events.
#[must_use]
pub fn compare(old: &EventSchema, new: &EventSchema) -> Vec<Change> {
    let mut graph = Graph::new(old.json(), new.json());
    let added: Vec<_> = new.events().filter(|event| old.event(event.name).is_none()).collect();
    let mut unclaimed = HashMap::<_, VecDeque<_>>::new();
    added
        .iter()
        .for_each(|event| unclaimed.entry(event.field_names()).or_default().push_back(*event));
    let mut renamed = HashSet::new();
    let lowest_version = new.events().map(|event| event.version).min();
    let removed = old.events().filter(|event| new.event(event.name).is_none()).count();
    let kept_rose = (new.events())
        .filter_map(|after| Some(after.version > old.event(after.name)?.version))
        .reduce(|all, rose| all && rose);
    let mut changes = Vec::new();

    for before in old.events() {
        if let Some(after) = new.event(before.name) {
            changes.extend(compare_event(&mut graph, before, after));
            continue;
        }
        // With one event gone and one new, their fields need not be the same to pair them.
        let only_candidate = (removed == 1 && added.len() == 1).then(|| added[0]);
        let twin = unclaimed.get_mut(&before.field_names()).and_then(|candidates| {
            let mut nearest = candidates.iter().take(RENAME_CANDIDATES);
            let at = nearest.position(|after| is_renamed(&mut graph, before, *after))?;
            candidates.remove(at)
        });
        let successor = twin.or(only_candidate);
        // With no event left, the new ones are all that can announce the break.
        let all_rose = kept_rose.unwrap_or(lowest_version > Some(before.version));
        let rose = all_rose || successor.is_some_and(|after| after.version > before.version);

        let (kind, message) = match twin {
            Some(after) => {
                renamed.insert(after.name);
                (ChangeKind::EventRenamed, format!("the event is now called {}", after.name))
            }
            None => (ChangeKind::EventRemoved, "the event is gone".to_owned()),
        };
        changes.push(judge(
            before,
            rose,
            values::Difference { field: String::new(), kind, message },
        ));
    }

    changes.extend(added.into_iter().filter(|event| !renamed.contains(event.name)).map(|event| {
        let (kind, message) = (ChangeKind::EventAdded, "a new event".to_owned());
        judge(event, false, values::Difference { field: String::new(), kind, message })
    }));
    changes
}

/// Whether `after` is `before` under another name.
fn is_renamed<'a>(graph: &mut Graph<'a>, before: Event<'a>, after: Event<'a>) -> bool {
    // A flat event's name is one of its fields.
    (graph.differences(before, after).iter())
        .all(|found| found.kind == ChangeKind::VariantAdded && found.message.contains(after.name))
}

fn compare_event<'a>(
    graph: &mut Graph<'a>,
    before: Event<'a>,
    after: Event<'a>,
) -> impl Iterator<Item = Change> {
    let version_change = before.version.zip(after.version).filter(|(from, to)| from != to);
    let rose = version_change.is_some_and(|(from, to)| to > from);
    let version = version_change.map(|(from, to)| values::Difference {
        field: String::new(),
        kind: if rose { ChangeKind::VersionRaised } else { ChangeKind::VersionLowered },
        message: format!("the version was {from} and is {to}"),
    });
    version
        .into_iter()
        .chain(graph.differences(before, after))
        .map(move |found| judge(before, rose, found))
}

fn judge(event: Event<'_>, version_rose: bool, difference: values::Difference) -> Change {
    let values::Difference { field, kind, message } = difference;
    let (verdict, fix) = match (kind.remedy(), event.version) {
        (None, _) => (Verdict::Safe, None),
        (Some(_), _) if version_rose => (Verdict::Versioned, None),
        (Some(remedy), _) if kind == ChangeKind::VersionLowered => {
            (Verdict::Breaking, Some(remedy.to_owned()))
        }
        (Some(remedy), None) => {
            (Verdict::Breaking, Some(format!("{remedy}; a flat event has no version to raise")))
        }
        (Some(remedy), Some(version)) => {
            let which =
                if kind == ChangeKind::EventRemoved { "every other event" } else { "the event" };
            let next = version.saturating_add(1);
            (
                Verdict::Breaking,
                Some(format!(
                    "{remedy}, or raise the version of {which}: #[wire(version = {next})]"
                )),
            )
        }
    };
    Change { event: event.name.to_owned(), field, kind, verdict, message, fix }
}
