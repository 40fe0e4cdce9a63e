//! Refuses attributes that conflict or would do nothing, so that `expand` sees only valid input.

use std::collections::HashSet;

use syn::spanned::Spanned;
use syn::{Error, Result};

use crate::ast::{Field, Input, Shape, Variant};
use crate::attr::Attrs;
use crate::serde_attr::check_withholding;

/// As many as `wire-core` has implementations for.
const MAX_TUPLE_FIELDS: usize = 16;

pub fn check(input: &Input<'_>) -> Result<()> {
    check_type(input)?;
    let mut names = HashSet::new();
    for variant in &input.variants {
        check_variant(input, variant)?;
        // What a wrapper is called depends on its field's type, so `wire-core` checks those.
        let has_name = variant.shape != Shape::Wrapper
            && !input.attrs.has("untagged")
            && !input.attrs.has("error");
        if has_name && !names.insert(&variant.name) {
            let message =
                format!("two variants are named `{}` on the wire; rename one", variant.name);
            return Err(Error::new(variant.ident.span(), message));
        }
    }
    for Variant { attrs, .. } in &input.skipped_variants {
        let reason = "does nothing: an `error` never sends its variants";
        refuse(attrs, input.attrs.has("error"), &["skip"], reason)?;
        conflict(
            attrs,
            "skip",
            &["rename", "rename_all", "version", "other", "code", "message", "ignore_serde"],
        )?;
    }
    check_error_fields(input)?;
    check_withholding(input)
}

/// `wire-core` checks this by type, which misses a generic type whose `Error` has more bounds.
fn check_error_fields(input: &Input<'_>) -> Result<()> {
    let is_error = input.attrs.has_error_message
        || input.variants.iter().any(|variant| variant.attrs.has_error_message);
    if is_error && input.generics.type_params().next().is_some() && input.must_not_be_error() {
        let message = "this type is an error, and the derive would send its fields; add `#[wire(error)]` to mask it, or `#[wire(public_fields)]` to send them";
        return Err(Error::new(input.ident.span(), message));
    }
    Ok(())
}

/// If `applies`, refuses each of `names`.
fn refuse(attrs: &Attrs, applies: bool, names: &[&str], reason: &str) -> Result<()> {
    if !applies || attrs.is_empty() {
        return Ok(());
    }
    let given = names.iter().find_map(|name| Some((name, attrs.span(name)?)));
    given.map_or(Ok(()), |(name, span)| Err(Error::new(span, format!("`{name}` {reason}"))))
}

fn conflict(attrs: &Attrs, name: &str, others: &[&str]) -> Result<()> {
    if !attrs.has(name) {
        return Ok(());
    }
    refuse(attrs, true, others, &format!("cannot be combined with `{name}`"))
}

fn check_type(input: &Input<'_>) -> Result<()> {
    let (attrs, is_event) = (&input.attrs, input.is_event());
    refuse(attrs, !is_event, &["version", "rename", "type_case"], "needs `#[derive(WireEvent)]`")?;
    refuse(attrs, is_event, &["untagged", "closed", "error"], "needs `#[derive(WireValue)]`")?;
    refuse(attrs, !input.is_enum, &["untagged", "closed", "rename_all_fields"], "is for enums")?;
    let reason = "is for structs; a union's events are named by its variants";
    refuse(attrs, input.is_enum, &["rename", "type_case"], reason)?;
    refuse(attrs, !input.is_enum && !is_event, &["tag"], "is for events and enums")?;
    refuse(attrs, !attrs.has("decode"), &["closed"], "needs `decode`")?;
    conflict(attrs, "tag", &["version", "untagged"])?;
    conflict(attrs, "rename", &["type_case"])?;
    conflict(attrs, "untagged", &["closed"])?;
    conflict(
        attrs,
        "error",
        &[
            "tag",
            "untagged",
            "decode",
            "rename_all",
            "rename_all_fields",
            "omit_if_none",
            "public_fields",
        ],
    )?;
    check_public_error(input, attrs)
}

fn check_public_error(input: &Input<'_>, attrs: &Attrs) -> Result<()> {
    refuse(
        attrs,
        !input.attrs.has("error"),
        &["code", "message"],
        "needs `#[wire(error)]` on the type",
    )?;
    refuse(attrs, !attrs.has("message"), &["code"], "needs a `message` too")?;
    refuse(attrs, !attrs.has("code"), &["message"], "needs a `code` too")
}

fn check_variant(input: &Input<'_>, variant: &Variant<'_>) -> Result<()> {
    let (attrs, tag) = (&variant.attrs, input.attrs.tag.as_deref());
    check_public_error(input, attrs)?;
    refuse(attrs, !input.is_event(), &["version"], "needs `#[derive(WireEvent)]`")?;
    refuse(attrs, tag.is_some(), &["version"], "cannot be combined with `tag`")?;
    let can_be_other =
        variant.fields.is_empty() && !input.is_event() && !input.attrs.has("untagged");
    refuse(attrs, !can_be_other, &["other"], "is for a unit variant of a value that has names")?;
    refuse(attrs, !input.attrs.has("decode"), &["other"], "needs `#[wire(decode)]` on the type")?;

    let fail = |message: &str| Err(Error::new(variant.ident.span(), message));
    if tag.is_some() && matches!(variant.shape, Shape::Newtype | Shape::Tuple) {
        return fail("beside a `tag`, fields need names");
    }
    if variant.shape == Shape::Tuple && variant.sent().count() > MAX_TUPLE_FIELDS {
        return fail(&format!(
            "a tuple can have at most {MAX_TUPLE_FIELDS} fields; give them names"
        ));
    }

    let mut names: HashSet<_> = tag.into_iter().collect();
    for field in &variant.fields {
        check_field(input, field)?;
        let has_key = variant.shape == Shape::Object && field.is_sent() && !field.is_flattened();
        if has_key && !names.insert(&field.name) {
            let taken_by = if tag == Some(&field.name) { "the tag" } else { "another field" };
            let message =
                format!("`{}` is already the wire name of {taken_by}; rename one", field.name);
            return Err(Error::new(
                field.attrs.span("rename").unwrap_or(field.member.span()),
                message,
            ));
        }
    }
    Ok(())
}

fn check_field(input: &Input<'_>, field: &Field<'_>) -> Result<()> {
    const FORMS: [&str; 6] = ["skip", "redact", "flatten", "string", "serde", "with"];
    let (attrs, decodes) = (&field.attrs, input.attrs.has("decode"));
    refuse(
        attrs,
        input.attrs.has("error"),
        &FORMS,
        "does nothing: an `error` never sends its fields",
    )?;
    for (index, form) in FORMS.iter().enumerate() {
        conflict(attrs, form, &FORMS[index + 1..])?;
        conflict(attrs, form, &["keep_null"])?;
    }
    conflict(attrs, "skip", &["rename", "omit_if_none", "decode_with"])?;
    conflict(attrs, "flatten", &["rename", "omit_if_none", "default", "decode_with"])?;
    let is_positional = matches!(field.member, syn::Member::Unnamed(_));
    refuse(attrs, is_positional, &["rename", "omit_if_none", "flatten"], "is for named fields")?;
    refuse(attrs, !field.omit_if_none, &["keep_null"], "needs `omit_if_none`")?;
    refuse(attrs, !decodes, &["default", "decode_with"], "needs `#[wire(decode)]` on the type")?;
    let reason = "cannot be undone; add `decode_with = function` to read the field back";
    refuse(attrs, decodes && !attrs.has("decode_with"), &["with"], reason)
}
