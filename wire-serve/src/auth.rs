//! Turning a request's credentials into a subject.

use std::collections::HashMap;
use std::fmt;

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use sha2::{Digest, Sha256};

/// Names the subject (a user or a service) that sent a request.
///
/// A closure from the request's head to a subject is one. Implement the trait to await a lookup.
///
/// ```
/// use axum::http::request::Parts;
/// use wire_serve::{Authenticator, bearer_token};
/// # async fn user_of(_: &str) -> Option<String> { None }
///
/// struct Accounts;
///
/// impl Authenticator for Accounts {
///     async fn authenticate(&self, request: &Parts) -> Option<String> {
///         user_of(bearer_token(request)?).await
///     }
/// }
/// ```
pub trait Authenticator: Send + Sync + 'static {
    /// The subject, or `None` to refuse the request with 401. An empty subject is refused too.
    fn authenticate(&self, request: &Parts) -> impl Future<Output = Option<String>> + Send;
}

impl<F: Fn(&Parts) -> Option<String> + Send + Sync + 'static> Authenticator for F {
    async fn authenticate(&self, request: &Parts) -> Option<String> {
        self(request)
    }
}

/// The token of an `Authorization: Bearer` header. A token that a browser offers as a WebSocket
/// subprotocol arrives here too.
pub fn bearer_token(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

/// An [`Authenticator`] for a fixed list of bearer tokens.
///
/// ```
/// let tokens = wire_serve::Tokens::new([("ada", "3f9c1e0b7a5d4c2e"), ("bob", "8e2d4f6a0c1b3e5d")]);
/// ```
#[derive(Clone)]
pub struct Tokens {
    // Looking up a hash keeps the time taken from telling how much of a guess was right.
    subjects: HashMap<[u8; 32], String>,
}

impl Tokens {
    /// Takes pairs of subject and token. A subject may have several tokens. White space around a
    /// token, such as the last line break of a secret's file, is no part of it.
    ///
    /// # Panics
    ///
    /// If two subjects have the same token.
    #[track_caller]
    pub fn new(pairs: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let mut subjects = HashMap::new();
        for (subject, token) in pairs {
            let subject = subject.into();
            let first = subjects.entry(hash(token.as_ref().trim())).or_insert(subject.clone());
            assert!(*first == subject, "{first:?} and {subject:?} need tokens of their own");
        }
        Self { subjects }
    }
}

impl Authenticator for Tokens {
    async fn authenticate(&self, request: &Parts) -> Option<String> {
        self.subjects.get(&hash(bearer_token(request)?)).cloned()
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.subjects.values()).finish()
    }
}

fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
