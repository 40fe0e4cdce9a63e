//! Lists the fields for `wire_core::Schemas`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use super::value::is_external;
use crate::ast::{Field, Form, Input, Shape, Variant};

/// One method of the description. Without the feature it is left out, to spare the compiler.
pub fn method(
    name: TokenStream,
    output: TokenStream,
    body: impl FnOnce() -> TokenStream,
) -> Option<TokenStream> {
    let body = cfg!(feature = "schema").then(body)?;
    Some(quote!(#[inline] fn #name(__schemas: &mut __wire::Schemas) -> #output { #body }))
}

/// The body of `WireValue::schema`.
pub fn value(input: &Input<'_>) -> TokenStream {
    let (name, doc) = (input.ident.unraw().to_string(), &input.attrs.doc);
    if input.attrs.has("error") {
        quote!(__private::describe_error(__schemas))
    } else if input.is_event() && (input.is_enum || input.attrs.has("tag")) {
        quote!(__schemas.whole::<Self>(#name, #doc))
    } else if input.has_members() {
        let body = own_members();
        quote!(__schemas.structure::<Self>(#name, #doc, #body))
    } else if input.is_enum {
        let (kind, variants) =
            (if is_external(input) { quote!(external) } else { quote!(untagged) }, variants(input));
        quote!(__schemas.#kind::<Self>(#name, #doc, #variants))
    } else {
        let body = body(&input.variants[0]);
        quote!(__schemas.structure::<Self>(#name, #doc, #body))
    }
}

pub fn describe_members(input: &Input<'_>) -> Option<TokenStream> {
    method(quote!(describe_members), quote!(__private::Objects), || members(input))
}

fn members(input: &Input<'_>) -> TokenStream {
    if input.is_enum {
        let (tag, variants) = (&input.attrs.tag, variants(input));
        quote!(__schemas.tagged(#tag, #variants))
    } else {
        let members = member_list(&input.variants[0]);
        quote!(__schemas.objects(#members))
    }
}

pub fn event_body(input: &Input<'_>, variant: &Variant<'_>) -> TokenStream {
    if input.has_members() { own_members() } else { body(variant) }
}

fn own_members() -> TokenStream {
    quote!(__private::Body::Members(<Self as __private::WireMembers>::describe_members))
}

fn variants(input: &Input<'_>) -> TokenStream {
    let variants = input.variants.iter().map(|variant| {
        let (name, doc, body) = (&variant.name, &variant.doc, body(variant));
        quote!(__private::Variant(#name, #doc, #body))
    });
    quote!(&[#(#variants),*])
}

fn body(variant: &Variant<'_>) -> TokenStream {
    let fields = variant.sent().map(describe);
    match variant.shape {
        Shape::Unit => quote!(__private::Body::Unit),
        Shape::Newtype | Shape::Wrapper => quote!(__private::Body::Newtype(#(#fields)*)),
        Shape::Tuple => quote!(__private::Body::Tuple(&[#(#fields),*])),
        Shape::Object => {
            let members = member_list(variant);
            quote!(__private::Body::Object(#members))
        }
    }
}

fn member_list(variant: &Variant<'_>) -> TokenStream {
    let members = variant.sent().map(|field| {
        let (name, doc, ty, describe) = (&field.name, &field.attrs.doc, field.ty, describe(field));
        match field.form {
            Form::Flatten => {
                quote_spanned!(field.span()=> __private::Member::Flatten(<#ty as __private::WireMembers>::describe_members))
            }
            _ if !field.omit_if_none => quote!(__private::Member::Field(#name, #doc, #describe)),
            Form::ByType | Form::String => quote!(__private::Member::OmitIfNone(#name, #doc, #describe)),
            _ => quote!(__private::Member::Optional(#name, #doc, #describe)),
        }
    });
    quote!(&[#(#members),*])
}

/// A function that makes the field's schema.
fn describe(field: &Field<'_>) -> TokenStream {
    let ty = field.ty;
    match &field.form {
        Form::Redact => quote!(__wire::Schemas::redacted),
        Form::Serde => quote!(__wire::Schemas::any),
        Form::String => quote_spanned!(field.span()=> <#ty as __private::IntegerText>::describe),
        Form::With(function) => {
            quote!((&&&&__private::probe_output(|| #function(__private::never::<&#ty>()))).describe())
        }
        _ => quote!((&&&&__private::Probe::<#ty>::NEW).describe()),
    }
}
