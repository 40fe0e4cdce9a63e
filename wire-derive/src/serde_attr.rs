//! Finds the `#[serde(...)]` attributes that withhold or replace a value.
//!
//! They have no effect on the wire form, so each could leak what its author believes is hidden.
//! The compiler has already expanded `cfg_attr` in a derive's input.

use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, ExprLit, ExprPath, Lit, Meta, Result, Token};

use crate::ast::{Form, Input, Variant};
use crate::attr::Attrs;

/// A serde attribute that changes which values are serialized.
pub struct Withholding {
    name: syn::Ident,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Omits,
    Replaces,
}

pub fn find_withholding(attributes: &[Attribute]) -> Result<Vec<Withholding>> {
    let mut found = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("serde")) {
        for meta in attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
            let Some(name) = meta.path().get_ident().cloned() else { continue };
            // Every other attribute sets names, layout or bounds, or applies to deserializing.
            let effect = match name.to_string().as_str() {
                "skip" | "skip_serializing" => Effect::Omits,
                "skip_serializing_if" if !is_emptiness_test(&meta) => Effect::Omits,
                "serialize_with" | "with" | "getter" | "into" => Effect::Replaces,
                _ => continue,
            };
            found.push(Withholding { name, effect });
        }
    }
    Ok(found)
}

/// Whether the predicate omits only a value that has no content, such as `None`.
fn is_emptiness_test(meta: &Meta) -> bool {
    const COLLECTIONS: [&str; 9] =
        ["str", "String", "Vec", "VecDeque", "HashMap", "HashSet", "BTreeMap", "BTreeSet", "Map"];
    let Meta::NameValue(pair) = meta else { return false };
    let Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) = &pair.value else { return false };
    let Ok(predicate) = literal.parse::<ExprPath>() else { return false };
    let names: Vec<_> = predicate.path.segments.iter().map(|it| it.ident.to_string()).collect();
    let [.., owner, method] = &names[..] else { return false };
    match (owner.as_str(), method.as_str()) {
        ("Option", "is_none") | ("Value", "is_null") | ("Not", "not") => true,
        (owner, "is_empty") => COLLECTIONS.contains(&owner),
        _ => false,
    }
}

/// Reports every such attribute for which no `#[wire(...)]` decides what is sent.
pub fn check_withholding(input: &Input<'_>) -> Result<()> {
    if input.attrs.has("error") {
        return Ok(());
    }
    let mut errors = Vec::new();
    let mut report = |attrs: &Attrs, subject: &str, advice: &str, has_own_form: bool| {
        let undecided = (attrs.serde.iter().filter(|_| !attrs.has("ignore_serde")))
            .filter(|found| !(has_own_form && found.effect == Effect::Replaces));
        errors.extend(undecided.map(|Withholding { name, effect }| {
            let verb = if *effect == Effect::Omits { "omits" } else { "replaces" };
            let message = format!(
                "`#[serde({name})]` {verb} this {subject} for serde only, and Wire would send it; \
                 {advice}, or add `#[wire(ignore_serde)]` to send it unchanged"
            );
            Error::new(name.span(), message)
        }));
    };

    let is_struct_hidden = !input.is_enum && hides_all_fields(&input.variants[0]);
    let advice = if input.is_enum {
        "derive on the converted type and send that"
    } else {
        "add `#[wire(skip)]`, `#[wire(redact)]` or `#[wire(with = function)]` to every field"
    };
    report(&input.attrs, "type", advice, is_struct_hidden);
    for variant in &input.variants {
        report(&variant.attrs, "variant", "add `#[wire(skip)]`", hides_all_fields(variant));
        for field in variant.fields.iter().filter(|field| !hides_value(&field.form)) {
            let advice = "add `#[wire(skip)]`, `#[wire(redact)]` or `#[wire(with = function)]`";
            report(&field.attrs, "field", advice, false);
        }
    }
    let combined = errors.into_iter().reduce(|mut first, next| {
        first.combine(next);
        first
    });
    combined.map_or(Ok(()), Err)
}

/// `Form::Serde` does not: it calls the field type's `Serialize`, which ignores field attributes.
fn hides_value(form: &Form) -> bool {
    matches!(form, Form::Skip | Form::Redact | Form::With(_))
}

fn hides_all_fields(variant: &Variant<'_>) -> bool {
    !variant.fields.is_empty() && variant.fields.iter().all(|field| hides_value(&field.form))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ast::Derive;

    /// The attributes that the errors name, for both derives.
    fn find_reported(source: &str) -> Vec<String> {
        let syntax = syn::parse_str(source).unwrap();
        let [event, value] = [Derive::Event, Derive::Value].map(|derive| {
            let errors = check_withholding(&Input::parse(derive, &syntax).unwrap()).err();
            let get_name =
                |error: Error| error.to_string().split(['(', ')']).nth(1).unwrap().into();
            errors.into_iter().flatten().map(get_name).collect::<Vec<String>>()
        });
        assert_eq!(event, value);
        event
    }

    #[test]
    fn a_field_is_rejected_until_an_attribute_decides_its_value() {
        let shapes = ["struct A { @ a: u8 }", "struct A(u8, @ u8);", "enum A { B(@ u8) }"];
        let names =
            ["skip", "skip_serializing", "skip_serializing_if", "serialize_with", "with", "getter"];
        for (shape, name) in shapes.iter().flat_map(|shape| names.map(|name| (shape, name))) {
            let report = |wire| {
                let attributes =
                    format!(r#"#[serde(rename(serialize = "a"), {name} = "f")] #[wire({wire})]"#);
                find_reported(&shape.replace('@', &attributes))
            };
            for wire in ["", "rename = \"a\"", "serde", "string", "omit_if_none", "default"] {
                assert_eq!(report(wire), [name], "{shape} with {wire}");
            }
            for wire in ["skip", "redact", "with = f", "ignore_serde"] {
                assert!(report(wire).is_empty(), "{shape} with {wire}");
            }
        }
    }

    #[test]
    fn a_variant_or_type_is_rejected_until_an_attribute_decides_its_value() {
        let cases: [(&str, &[&str]); 12] = [
            (
                "enum A { #[serde(skip)] B, #[serde(skip_serializing)] C }",
                &["skip", "skip_serializing"],
            ),
            ("enum A { #[serde(skip)] #[wire(rename = \"b\")] B(#[wire(skip)] u8) }", &["skip"]),
            ("enum A { #[serde(skip)] #[wire(skip)] B(#[serde(skip)] u8) }", &[]),
            (
                "enum A { #[serde(skip)] #[wire(ignore_serde)] B(#[serde(with = \"m\")] u8) }",
                &["with"],
            ),
            (
                "enum A { #[serde(serialize_with = \"f\")] B(#[wire(redact)] u8, u8) }",
                &["serialize_with"],
            ),
            ("enum A { #[serde(with = \"m\")] B }", &["with"]),
            ("enum A { #[serde(with = \"m\")] B(#[wire(redact)] u8) }", &[]),
            ("#[serde(into = \"B\")] enum A { B(#[wire(redact)] u8) }", &["into"]),
            ("#[serde(into = \"B\")] #[wire(decode)] struct A(u8);", &["into"]),
            ("#[serde(into = \"B\")] struct A(#[wire(redact)] u8);", &[]),
            (
                "#[serde(into = \"B\")] #[wire(ignore_serde)] struct A(#[serde(skip)] u8);",
                &["skip"],
            ),
            ("#[serde(into = \"B\")] #[wire(error)] struct A(#[serde(skip)] u8);", &[]),
        ];
        for (source, expected) in cases {
            assert_eq!(find_reported(source), expected, "{source}");
        }
    }

    #[test]
    fn attributes_that_withhold_no_value_are_accepted() {
        let source = r#"
            #[serde(tag = "t", content = "c", from = "B", crate = "s", bound(serialize = ""))]
            enum A {
                #[serde(skip_deserializing, alias = "with", untagged)]
                B(
                    #[serde(default, deserialize_with = "f", borrow)] u8,
                    #[serde(skip_serializing_if = "::std::option::Option::is_none")] u8,
                    #[serde(skip_serializing_if = "Vec::<u8>::is_empty")] u8,
                ),
            }"#;
        assert!(find_reported(source).is_empty());
    }
}
