//! What can be observed.

use std::fmt::Display;
use std::sync::Arc;

use wire_core::WireEvent;

use super::{Item, ObserveError, Plan};

/// An event that can say what it means for the run.
///
/// All that one call of [`describe`](Self::describe) plans is accepted or refused together.
///
/// ```
/// use agui_observer::{Item, ObserveError, Observer, Plan, Source};
/// use wire_core::WireEvent;
///
/// #[derive(WireEvent)]
/// enum Step {
///     Token { text: String },
///     Progress { percent: u8 },
///     Done,
/// }
///
/// impl Source for Step {
///     fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
///         plan.push(match self {
///             Self::Token { text } => Item::text(text),
///             Self::Done => Item::finished(),
///             other => return plan.custom(other),
///         })
///     }
/// }
///
/// let mut observer = Observer::new();
/// let events = observer.observe(&Step::Token { text: "Hi".into() })?;
/// let types: Vec<_> = events.iter().map(|event| event.type_name()).collect();
/// assert_eq!(types, ["RUN_STARTED", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT"]);
/// # Ok::<(), ObserveError>(())
/// ```
pub trait Source {
    /// Adds this event's items to `plan`.
    ///
    /// # Errors
    ///
    /// Those of `plan`, or [`ObserveError::unreadable`] for an event that makes no sense.
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError>;
}

/// Observes any [`WireEvent`] as a CUSTOM event; see [`Plan::custom`].
///
/// ```
/// use agui_observer::{AsCustom, Observer, model::Event};
///
/// #[derive(wire_core::WireEvent)]
/// struct Progress {
///     percent: u8,
/// }
///
/// let events = Observer::new().with_vendor("acme").observe(&AsCustom(Progress { percent: 9 }))?;
/// assert!(matches!(&events[1], Event::Custom(custom) if custom.name == "acme.Progress"));
/// # Ok::<(), agui_observer::ObserveError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AsCustom<E>(pub E);

impl<E: WireEvent> Source for AsCustom<E> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        plan.custom(&self.0)
    }
}

impl Source for Item<'_> {
    #[inline]
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        plan.apply(self)
    }
}

/// Several events, accepted or refused together.
impl<S: Source> Source for [S] {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        self.iter().try_for_each(|source| {
            plan.reset();
            source.describe(plan)
        })
    }
}

impl<S: Source, const N: usize> Source for [S; N] {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        self.as_slice().describe(plan)
    }
}

impl<S: Source> Source for Vec<S> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        self.as_slice().describe(plan)
    }
}

/// An event that could not be fetched is refused, so a history that breaks off resumes nothing.
impl<S: Source, E: Display> Source for Result<S, E> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        self.as_ref().map_err(ObserveError::unreadable)?.describe(plan)
    }
}

macro_rules! through_pointer {
    ($($pointer:ty),*) => {$(
        impl<S: Source + ?Sized> Source for $pointer {
            #[inline]
            fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
                S::describe(self, plan)
            }
        }
    )*};
}

through_pointer!(&S, Box<S>, Arc<S>);
