//! Errors on their way to the service log.
//!
//! Text from users and agents is recorded as string fields, which subscribers quote and escape.

use std::error::Error;
use std::sync::Arc;

type Hook = dyn Fn(&str) -> String + Send + Sync;

/// The host's secret redaction. Every error's text passes through it on its way to the log.
#[derive(Clone, Default)]
pub(crate) struct Redactor(Option<Arc<Hook>>);

impl Redactor {
    pub fn new(hook: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(hook)))
    }

    pub fn apply(&self, text: &str) -> String {
        self.0.as_ref().map_or_else(|| text.to_owned(), |hook| hook(text))
    }

    /// The error with all of its causes.
    pub fn describe(&self, error: &dyn Error) -> String {
        self.apply(&list_texts(error).collect::<Vec<_>>().join(": "))
    }

    pub fn log_masked(&self, error: &dyn Error) {
        tracing::warn!(error = self.describe(error), "kept an error from the client");
    }
}

/// The text of `error` and of each of its sources.
pub(crate) fn list_texts(error: &dyn Error) -> impl Iterator<Item = String> {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string)
}
