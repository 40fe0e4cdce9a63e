//! Generates the implementations. The walk, the decoder and the schema all come from one field list.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{DeriveInput, Error, GenericParam};

use crate::ast::{Derive, Input, Variant};
use crate::bounds;

mod decode;
mod event;
mod fields;
mod partial;
mod schema;
mod value;

pub fn expand(input: &Input<'_>) -> TokenStream {
    let generics = bounds::for_encoding(input);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let ident = input.ident;
    let (start, end) = (
        quote!(#[automatically_derived] impl #impl_generics),
        quote!(for #ident #type_generics #where_clause),
    );
    let implement = |name: TokenStream, items: TokenStream| quote!(#start #name #end { #items });

    let mut output = implement(quote!(__wire::WireValue), value::value_items(input));
    if input.attrs.has("error") {
        output.extend(register_error(input));
    } else {
        output.extend(value::variant_data(input, &generics));
        if input.has_members() {
            output
                .extend(implement(quote!(__private::WireMembers), value::flattening_items(input)));
        }
        output.extend(check_names_early(input));
    }
    if input.is_event() {
        output.extend(implement(quote!(__wire::WireEvent), event::event_items(input)));
    }
    if input.attrs.has("decode") {
        output.extend(decode::expand(input));
    }

    let krate =
        input.attrs.krate.as_ref().map_or_else(|| quote!(::wire_core), |path| quote!(#path));
    // A lint that is allowed here is one that the user cannot `forbid`.
    let deprecated = input.mentions_deprecated.then(|| quote!(deprecated,));
    let private = input.attrs.has("decode").then(|| quote!(private_bounds, private_interfaces,));
    quote! {
        #[allow(#deprecated #private clippy::all, clippy::pedantic)]
        const _: () = {
            use #krate as __wire;
            use __wire::__private;
            use __private::prelude::*;
            #output
        };
    }
}

/// Names that come from other types are compared when their constant is first used. Using it here
/// shows a clash to `cargo check`, unless the type has parameters to wait for.
fn check_names_early(input: &Input<'_>) -> Option<TokenStream> {
    let ty = get_static_type(input)?;
    let flattens = input.variants.iter().flat_map(|v| &v.fields).any(|field| field.is_flattened());
    let constant = match input.derive {
        Derive::Event if input.is_enum => quote!(__wire::WireEvent > ::TYPE_NAMES),
        _ if flattens && input.has_members() => quote!(__wire::WireValue > ::LAYOUT),
        _ => return None,
    };
    Some(quote_spanned!(input.ident.span()=> const _: () = { let _used = <#ty as #constant; };))
}

/// Lets `PublicError::from_error` recognise the type behind a `dyn Error`.
fn register_error(input: &Input<'_>) -> Option<TokenStream> {
    let ty = get_static_type(input)?;
    Some(quote! {
        __private::submit!(__private::ErrorRegistration::new::<#ty>(<__private::InAnyhow<#ty>>::DOWNCAST));
    })
}

/// The type with `'static` lifetimes, or `None` if it has other parameters.
fn get_static_type(input: &Input<'_>) -> Option<TokenStream> {
    let lifetimes = (input.generics.params.iter())
        .map(|param| matches!(param, GenericParam::Lifetime(_)).then(|| quote!('static)))
        .collect::<Option<Vec<_>>>()?;
    let ident = input.ident;
    Some(quote_spanned!(ident.span()=> #ident<#(#lifetimes),*>))
}

/// Reports `error`, with empty implementations so that the type's users do not fail too.
pub fn fallback(derive: Derive, syntax: &DeriveInput, error: Error) -> TokenStream {
    let (impl_generics, type_generics, where_clause) = syntax.generics.split_for_impl();
    let (ident, error) = (&syntax.ident, error.into_compile_error());
    let event = (derive == Derive::Event).then(|| {
        quote! {
            impl #impl_generics WireEvent for #ident #type_generics #where_clause {
                type OnlyByDerive = ();
                const TYPE_NAMES: &'static Names = Names::NONE;
                fn head(&self) -> &'static Head { loop {} }
                fn walk_event<__W: EventWalker>(&self, _: __W) -> __Result<__W::Ok, __W::Error> { loop {} }
            }
        }
    });
    quote! {
        #error
        const _: () = {
            use ::wire_core::{__private::{prelude::*, *}, *};
            impl #impl_generics WireValue for #ident #type_generics #where_clause {
                fn walk<__W: Walker>(&self, _: __W) -> __Result<__W::Ok, __W::Error> { loop {} }
            }
            #event
        };
    }
}

/// `match self`, with each variant's sent fields bound by reference. `skipped_arm` gets the index
/// of a skipped variant's head.
fn match_variants(
    input: &Input<'_>,
    arm: impl Fn(usize, &Variant<'_>) -> TokenStream,
    skipped_arm: impl Fn(usize, &Variant<'_>) -> TokenStream,
) -> TokenStream {
    if input.variants.is_empty() && input.skipped_variants.is_empty() {
        return quote!(match *self {});
    }
    if !input.is_enum && input.variants[0].sent().all(|field| field.is_read_in_place) {
        return arm(0, &input.variants[0]);
    }
    let arms = input.variants.iter().enumerate().map(|(index, variant)| {
        let (path, body) = (&variant.path, arm(index, variant));
        let bound = || variant.sent().filter(|field| !field.is_read_in_place);
        let members = bound().map(|field| &field.member);
        let bindings = bound().map(|field| &field.binding);
        quote!(#path { #(#members: #bindings,)* .. } => #body,)
    });
    let skipped_arms = input.skipped_variants.iter().enumerate().map(|(index, variant)| {
        let (path, body) = (&variant.path, skipped_arm(input.variants.len() + index, variant));
        quote!(#path { .. } => #body,)
    });
    quote!(match self { #(#arms)* #(#skipped_arms)* })
}

/// As [`match_variants`] for a walk, which fails on a skipped variant with the error of `members`.
fn walk_variants(
    input: &Input<'_>,
    members: TokenStream,
    arm: impl Fn(usize, &Variant<'_>) -> TokenStream,
) -> TokenStream {
    match_variants(input, arm, |_, variant| {
        let path = format!("{}::{}", input.ident, variant.ident);
        quote!(__Err(__private::reject_skipped::<#members>(#path)))
    })
}

/// A name as a JSON string. `attr` has refused control characters.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
}

/// A key as it stands between two values.
fn key_text(name: &str) -> String {
    format!(",{}:", quoted(name))
}

fn key(name: &str) -> TokenStream {
    let text = key_text(name);
    quote!(__private::Key(#name, #text))
}

fn tag(input: &Input<'_>) -> TokenStream {
    match input.attrs.tag.as_deref().map(key) {
        Some(key) => quote!(__Some(#key)),
        None => quote!(__None),
    }
}
