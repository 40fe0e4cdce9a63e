//! `WireDecode` and `DecodeEvent`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::event::{Wrapper, head, wrapper};
use super::value::is_external;
use super::{partial, tag};
use crate::ast::{Field, Form, Input, Shape, Variant, holds_static_text, is_option};
use crate::bounds;

pub fn expand(input: &Input<'_>) -> TokenStream {
    let (ident, generics) = (input.ident, bounds::for_decoding(input));
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let (_, type_generics, _) = input.generics.split_for_impl();

    let has_fields = |variant: &Variant<'_>| variant.shape == Shape::Object;
    let has_objects = input.has_members()
        || input
            .variants
            .iter()
            .any(|variant| has_fields(variant) || (input.is_event() && variant.is_object()));
    let partial = has_objects.then(|| partial::expand(input, &generics));
    let value = value(input);
    let event = input.is_event().then(|| {
        let items = event_items(input);
        quote! {
            #[automatically_derived]
            impl #impl_generics __wire::DecodeEvent<'__de> for #ident #type_generics #where_clause { #items }
        }
    });
    quote! {
        #partial
        #event

        #[automatically_derived]
        impl #impl_generics __wire::WireDecode<'__de> for #ident #type_generics #where_clause {
            #[inline]
            fn decode(__reader: &mut __wire::Reader<'__de>) -> __private::Read<Self> {
                #value
            }
        }
    }
}

fn value(input: &Input<'_>) -> TokenStream {
    let variants = input.variants.iter().enumerate();
    if input.is_event() && (input.is_enum || input.attrs.has("tag")) {
        quote!(__reader.known_event())
    } else if input.has_members() {
        quote!(__reader.members())
    } else if is_external(input) {
        let arms = variants.map(|(index, variant)| {
            let (name, has_data) = (&variant.name, variant.shape != Shape::Unit);
            let value = if has_data { data(index, variant) } else { ok(construct(variant, default)) };
            quote!((#name, #has_data) => #value, (#name, _) => __Err(__wire::Reader::wrong_form(__at, __has_data)),)
        });
        let other = match input.variants.iter().find(|variant| variant.attrs.has("other")) {
            Some(Variant { path, .. }) => {
                quote!({ if __has_data { __reader.skip()?; } __Ok(#path {}) })
            }
            None => unknown_variant(input),
        };
        quote!(__reader.external(|__name, __at, __has_data, __reader| match (__name, __has_data) { #(#arms)* _ => #other }))
    } else if input.is_enum {
        let attempts = variants.map(|(index, variant)| match variant.shape {
            Shape::Unit => {
                let value = construct(variant, default);
                quote!(__reader.value().map(|()| #value))
            }
            _ => data(index, variant),
        });
        quote!(__reader.untagged(&[#(|__reader| #attempts),*]))
    } else {
        data(0, &input.variants[0])
    }
}

fn ok(value: TokenStream) -> TokenStream {
    quote!(__Ok(#value))
}

/// Reads a variant's fields from the next value.
fn data(index: usize, variant: &Variant<'_>) -> TokenStream {
    match variant.shape {
        Shape::Unit | Shape::Object => fill(index, variant, quote!(__reader.open_object()?)),
        Shape::Newtype | Shape::Wrapper => {
            ok(construct(variant, |field| read(field, quote!(__reader))))
        }
        Shape::Tuple => {
            let count = variant.sent().count();
            let value = construct(variant, |field| read(field, quote!(__reader.element())));
            quote!(__reader.tuple(#count, |__reader| __Ok(#value)))
        }
    }
}

fn fill(index: usize, variant: &Variant<'_>, start: TokenStream) -> TokenStream {
    let empty = partial::empty(index, variant);
    quote!({
        let __start = #start;
        let __partial = #empty;
        __reader.fill::<Self>(__partial, __start)
    })
}

fn event_items(input: &Input<'_>) -> TokenStream {
    let tag = tag(input);
    let (mut tests, mut reads) = (Vec::new(), Vec::new());
    for (index, variant) in input.variants.iter().enumerate() {
        let (head, name) = (head(index), &variant.name);
        let wrap = |read| {
            let value = construct(variant, |_| quote!(__value));
            quote!(#read.map(|__value| #value))
        };
        let (test, read) = match wrapper(input, index, variant) {
            Some(Wrapper::Event(ty)) => {
                let event = quote!(<#ty as __wire::DecodeEvent<'__de>>);
                let read = wrap(quote!(#event::decode_found(__found, __reader)));
                (
                    quote!(#event::knows(__name)),
                    quote!({ const { __private::same_layout(#tag, #event::TAG) }; #read }),
                )
            }
            Some(Wrapper::Either(wrapped)) => {
                (quote!(#wrapped::knows(__name)), wrap(quote!(#wrapped::decode(__found, __reader))))
            }
            None if input.attrs.has("tag") => {
                (quote!(__name == #name), fill(index, variant, quote!(__found.start)))
            }
            None => {
                let data = data(index, variant);
                (quote!(__name == #name), quote!({ __found.accept(#head)?; #data }))
            }
        };
        tests.push(test);
        reads.push(read);
    }
    quote! {
        const TAG: ::core::option::Option<__private::Key> = #tag;

        #[inline(always)]
        fn knows(__name: &str) -> bool {
            false #(|| #tests)*
        }

        #[inline]
        fn decode_found(__found: &__private::Found<'_>, __reader: &mut __wire::Reader<'__de>) -> __private::Read<Self> {
            let __name = __found.name;
            #(if #tests { return #reads; })*
            __Err(__found.unknown::<Self>())
        }
    }
}

/// Leaves with an error for the variant `__name`, which stands at `__at`.
pub fn unknown_variant(input: &Input<'_>) -> TokenStream {
    let (names, closed) =
        (input.variants.iter().map(|variant| &variant.name), input.attrs.has("closed"));
    let known = quote!(&__wire::Names { own: &[#(#names),*], nested: &[] });
    quote!(return __Err(__wire::Reader::unknown_variant(__name, __at, #known, #closed)))
}

/// Builds the variant, with `sent` for the fields that are on the wire.
pub fn construct(variant: &Variant<'_>, sent: impl Fn(&Field<'_>) -> TokenStream) -> TokenStream {
    let (path, members) = (&variant.path, variant.fields.iter().map(|field| &field.member));
    let values = variant
        .fields
        .iter()
        .map(|field| if field.is_sent() { sent(field) } else { default(field) });
    quote!(#path { #(#members: #values),* })
}

fn default(field: &Field<'_>) -> TokenStream {
    match &field.attrs.default {
        Some(function) => quote!(#function()),
        None => quote_spanned!(field.span()=> ::core::default::Default::default()),
    }
}

/// Reads one field's value.
pub fn read(field: &Field<'_>, reader: TokenStream) -> TokenStream {
    let (ty, span) = (field.ty, field.span());
    let (as_read, to_field) = borrowing(field);
    let function = match (&field.attrs.decode_with, &field.form) {
        (Some(function), _) => quote!(#function),
        (_, Form::Redact) => {
            let default = default(field);
            return quote!({ #reader.skip()?; #default });
        }
        (_, Form::String) => quote_spanned!(span=> <#ty as __private::IntegerText>::decode_text),
        (_, Form::Serde) => quote_spanned!(span=> __private::via_serde::<#ty>),
        _ if field.attrs.has("keep_null") => quote_spanned!(span=> __Reader::keeping_null),
        _ if field.omit_if_none => {
            quote_spanned!(span=> <#as_read as __WireDecode<'__de>>::decode_omitted)
        }
        _ => quote_spanned!(span=> <#as_read as __WireDecode<'__de>>::decode),
    };
    quote!(#function(#reader) #to_field ?)
}

/// The type as which a field is read, and for `'static` text a `.map(..)` that then copies it.
fn borrowing(field: &Field<'_>) -> (TokenStream, Option<TokenStream>) {
    let ty = field.ty;
    let by_type = matches!(field.form, Form::ByType) && !field.attrs.has("decode_with");
    if !by_type || !holds_static_text(ty) {
        return (quote!(#ty), None);
    }
    let owner = quote_spanned!(field.span()=> <#ty as __private::DecodeStatic<'__de>>);
    (quote!(#owner::Borrowed), Some(quote!(.map(#owner::own))))
}

/// An `Option` of what the field is when its key is not there.
pub fn absent_value(field: &Field<'_>) -> TokenStream {
    let ty = field.ty;
    if field.attrs.has("default") || matches!(field.form, Form::Redact) {
        let default = default(field);
        quote!(__Some(#default))
    } else if matches!(field.form, Form::ByType) && !field.attrs.has("decode_with") {
        let (as_read, to_field) = borrowing(field);
        quote_spanned!(field.span()=> <#as_read as __WireDecode<'__de>>::missing() #to_field)
    } else if field.omit_if_none || is_option(ty) {
        quote!(__Some(__None))
    } else {
        quote!(__None)
    }
}
