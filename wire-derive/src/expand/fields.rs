//! Walks the fields of one variant.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::key_text;
use crate::ast::{Field, Form, Input, Shape, Variant, is_option, is_plain_data};

/// Whether the variant is like the events that are sent for every token: a few plain fields, and
/// any that are seldom there. Only those are inlined, as that costs compile time.
pub fn is_small(variant: &Variant<'_>) -> bool {
    let usual: Vec<_> = variant.sent().filter(|field| is_usual(field)).collect();
    usual.len() <= 3 && usual.iter().all(|field| is_plain_data(field.ty))
}

fn is_usual(field: &Field<'_>) -> bool {
    !field.is_flattened() && !is_option(field.ty)
}

/// A reference to something that has the field's wire form.
pub fn value(field: &Field<'_>) -> TokenStream {
    let binding = &field.binding;
    match &field.form {
        _ if field.is_read_in_place => {
            let member = &field.member;
            quote!(&self.#member)
        }
        Form::Redact => quote!(__private::REDACTED),
        Form::String => quote_spanned!(field.span()=> &__private::AsString(#binding)),
        Form::Serde => quote_spanned!(field.span()=> &__private::ViaSerde(#binding)),
        Form::ByType if is_plain_data(field.ty) => quote!(#binding),
        _ => quote_spanned!(field.span()=> &(&&&&__private::probe(#binding)).wire(#binding)),
    }
}

/// Replaces the field's binding with what its `with` function returns.
fn convert(field: &Field<'_>) -> Option<TokenStream> {
    let (Form::With(function), binding) = (&field.form, &field.binding) else { return None };
    Some(quote!(let #binding = &#function(#binding);))
}

/// Gives `consume` the data of a newtype or tuple.
pub fn with_payload(
    variant: &Variant<'_>,
    consume: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let (conversions, values) = (variant.sent().map(convert), variant.sent().map(value));
    let body = consume(if variant.shape == Shape::Tuple {
        quote!(&(#(#values),*))
    } else {
        quote!(#(#values)*)
    });
    quote!({ #(#conversions)* #body })
}

/// Adds a member to `__members` with `function`, if the result `__so_far` is no error.
fn add(function: TokenStream, name: &str, value: TokenStream) -> TokenStream {
    let text = key_text(name);
    quote!(__private::#function(__members, __so_far, #name, #text, #value))
}

/// Adds the tag of a value enum, and each field, to `__members`.
pub fn members(input: &Input<'_>, variant: &Variant<'_>) -> TokenStream {
    let tag = input.attrs.tag.as_deref().filter(|_| !input.is_event());
    let name = &variant.name;
    let tag = tag.map(|tag| add(quote!(shared), tag, quote!(&__private::Literal(#name))));
    let is_small = is_small(variant);
    let fields =
        variant.sent().map(|field| member(input, variant, field, is_small && is_usual(field)));
    let mut steps: Vec<_> = [quote!(__Ok(()))].into_iter().chain(tag).chain(fields).collect();
    let last = steps.pop();
    quote!({ #(let __so_far = #steps;)* #last })
}

fn member(
    input: &Input<'_>,
    variant: &Variant<'_>,
    field: &Field<'_>,
    is_inlined: bool,
) -> TokenStream {
    let binding = &field.binding;
    let option = || quote_spanned!(field.span()=> __private::require_option(#binding));
    let always = || {
        let call = add(
            if is_inlined { quote!(inlined) } else { quote!(shared) },
            &field.name,
            value(field),
        );
        match convert(field) {
            Some(conversion) => quote!({ #conversion #call }),
            None => call,
        }
    };
    match field.form {
        Form::Flatten => {
            let (taken, state) = (names(input, variant), quote!(__members, __so_far));
            quote_spanned!(field.span()=> __private::flatten(#state, const { &#taken }, #binding))
        }
        _ if !field.omit_if_none => always(),
        Form::ByType if !field.attrs.has("keep_null") => {
            let call = add(
                if is_inlined { quote!(inlined_optional) } else { quote!(shared_optional) },
                &field.name,
                value(field),
            );
            match field.attrs.has("omit_if_none").then(option) {
                Some(check) => quote!({ #check; #call }),
                None => call,
            }
        }
        _ => {
            let (option, always) = (option(), always());
            quote!(if #option.is_some() { #always } else { __so_far })
        }
    }
}

/// Whether a flattened field is or holds a map, as a constant.
pub fn has_map(field: &Field<'_>) -> TokenStream {
    let ty = field.ty;
    quote_spanned!(field.span()=> <#ty as __private::WireMembers>::HAS_MAP)
}

/// The variant's keys, as a constant `Names`.
pub fn names(input: &Input<'_>, variant: &Variant<'_>) -> TokenStream {
    let (flattened, own): (Vec<_>, Vec<_>) = variant.sent().partition(|field| field.is_flattened());
    let own = input.attrs.tag.iter().chain(own.iter().map(|field| &field.name));
    let check = (!flattened.is_empty()).then(|| {
        let has_map = flattened.iter().map(|field| has_map(field));
        quote_spanned!(variant.ident.span()=> .distinct_keys(#(#has_map as usize)+*))
    });
    let nested = flattened.iter().map(|field| {
        let ty = field.ty;
        quote_spanned!(field.span()=> &<#ty as __WireValue>::LAYOUT.keys)
    });
    quote_spanned!(variant.ident.span()=> __Names { own: &[#(#own),*], nested: &[#(#nested),*] } #check)
}
