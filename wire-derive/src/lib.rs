//! The `WireEvent` and `WireValue` derives. Use them through `wire-core`.

use proc_macro::TokenStream;

use crate::ast::{Derive, Input};

mod ast;
mod attr;
mod bounds;
mod expand;
mod serde_attr;
mod valid;

/// Makes a struct an event, or an enum a union of events.
///
/// An event is also a `WireValue`, so derive only one of the two.
///
#[doc = include_str!("attributes.md")]
#[proc_macro_derive(WireEvent, attributes(wire))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    derive(Derive::Event, input)
}

/// Gives a struct or enum a wire form, so that it can be a field of an event.
///
#[doc = include_str!("attributes.md")]
#[proc_macro_derive(WireValue, attributes(wire))]
pub fn derive_value(input: TokenStream) -> TokenStream {
    derive(Derive::Value, input)
}

fn derive(derive: Derive, input: TokenStream) -> TokenStream {
    let syntax = syn::parse_macro_input!(input as syn::DeriveInput);
    match Input::parse(derive, &syntax).and_then(|input| valid::check(&input).map(|()| input)) {
        Ok(input) => expand::expand(&input),
        Err(error) => expand::fallback(derive, &syntax, error),
    }
    .into()
}
