//! The derives compile in a crate that forbids lints.

#![forbid(non_snake_case, unreachable_code, unreachable_patterns)]
#![forbid(unused_braces, unused_imports, unused_mut, unused_parens, unused_variables)]
#![forbid(unused_qualifications)]
#![deny(warnings)]

use wire_core::{Decoded, Names, Reader, WireDecode, WireEvent, WireValue};

#[derive(Debug, PartialEq, WireValue)]
#[wire(decode)]
struct Private<T> {
    id: T,
}

#[derive(Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct Public<T> {
    inner: Private<u8>,
    #[wire(flatten)]
    flat: Private<T>,
    #[wire(omit_if_none, keep_null)]
    extra: Option<u8>,
}

#[derive(Debug, PartialEq, WireValue)]
#[wire(decode)]
pub enum Never {}

#[derive(Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub enum Union {
    Public(Public<u8>),
    Unit,
    Pair(u8, Option<Never>),
}

#[forbid(deprecated, private_bounds, private_interfaces)]
mod strict {
    #[derive(wire_core::WireEvent)]
    pub struct Written(pub u8);
}

#[derive(WireEvent)]
struct Retiring {
    #[deprecated]
    old: u8,
}

#[test]
#[allow(deprecated)]
fn the_derive_allows_only_the_lints_that_it_must() {
    assert_eq!(crate::data(&strict::Written(1)), "1");
    assert_eq!(crate::data(&Retiring { old: 1 }), r#"{"old":1}"#);
}

#[test]
fn generated_code_trips_no_lint() {
    let event =
        Union::Public(Public { inner: Private { id: 1 }, flat: Private { id: 2 }, extra: None });
    assert_eq!(wire_core::decode(&crate::wire(&event)).unwrap(), Decoded::Event(event));

    // The names that the generated code also uses are in scope.
    let names: &Names = Union::TYPE_NAMES;
    assert!(names.contains("Public"));
    assert_eq!(<u8 as WireDecode>::decode(&mut Reader::new("7")).unwrap(), 7);
}
