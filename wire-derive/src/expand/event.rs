//! `WireEvent`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::{fields, match_variants, quoted, schema, tag, walk_variants};
use crate::ast::{Field, Input, Shape, Variant};

pub fn head(index: usize) -> TokenStream {
    quote!(__private::head::<Self, #index>())
}

/// A head for each event, with all its text up to the first value merged.
pub fn heads(input: &Input<'_>) -> TokenStream {
    let heads = input.variants.iter().chain(&input.skipped_variants).map(|variant| {
        let (name, version, tag) = (&variant.name, variant.version, tag(input));
        let (mut text, mut next) = match &input.attrs.tag {
            Some(tag) => (format!("{{{}:{}", quoted(tag), quoted(name)), quote!(Comma)),
            None => (format!(r#"{{"version":{version},"type":{},"data":"#, quoted(name)), quote!(Key)),
        };
        let is_small = fields::is_small(variant);
        let is_flat = input.attrs.tag.is_some();
        if variant.is_object() {
            text += if is_flat { "" } else { "{" };
            if let Some(first) = variant.sent().next().filter(|f| !f.omit_if_none && !f.is_flattened()) {
                text += &format!("{}{}:", if is_flat { "," } else { "" }, quoted(&first.name));
                next = quote!(Value);
            }
        }
        if variant.attrs.has("skip") {
            text.clear();
        }
        quote!(__private::Head { name: #name, version: #version, tag: #tag, text: #text, next: __private::Next::#next, is_small: #is_small })
    });
    quote!(#(#heads),*)
}

/// How a wrapper variant reaches its field's implementation.
pub enum Wrapper {
    /// In a flat union the field must be an event. This is its type.
    Event(TokenStream),
    /// `Wrapped<T>`, which falls back to the variant's name if `T` is no event.
    Either(TokenStream),
}

pub fn wrapper(input: &Input<'_>, index: usize, variant: &Variant<'_>) -> Option<Wrapper> {
    let ty = (variant.shape == Shape::Wrapper).then(|| variant.only().ty)?;
    Some(match input.attrs.tag {
        Some(_) => Wrapper::Event(quote!(#ty)),
        None => Wrapper::Either(
            quote_spanned!(variant.only().span()=> <__private::Wrapped<#ty, Self, #index>>),
        ),
    })
}

pub fn event_items(input: &Input<'_>) -> TokenStream {
    // The trait's defaults serve a struct with named fields.
    let union = input.is_enum.then(|| union_items(input));
    let walk = (!input.has_members()).then(|| walk_method(input));
    let describe = schema::method(quote!(describe_events), quote!(()), || describe(input));
    quote!(type OnlyByDerive = (); #union #walk #describe)
}

fn union_items(input: &Input<'_>) -> TokenStream {
    let names = type_names(input);
    let arm = |index, variant: &Variant<'_>| {
        let Some(wrapper) = wrapper(input, index, variant) else { return head(index) };
        let binding = &variant.only().binding;
        match wrapper {
            Wrapper::Event(ty) => quote!(<#ty as __wire::WireEvent>::head(#binding)),
            Wrapper::Either(wrapped) => quote!(#wrapped::head(#binding)),
        }
    };
    let body = match_variants(input, arm, |index, _| head(index));
    quote! {
        const TYPE_NAMES: &'static __wire::Names = #names;

        #[inline]
        fn head(&self) -> &'static __private::Head {
            #body
        }
    }
}

fn walk_method(input: &Input<'_>) -> TokenStream {
    let body =
        walk_variants(input, quote!(__W::Members), |index, variant| walk(input, index, variant));
    // A generic union's names are compared only where the constant is used.
    let check_names = input.is_enum.then(|| quote!(let _ = Self::TYPE_NAMES;));
    quote! {
        #[inline]
        fn walk_event<__W: __private::EventWalker>(&self, __walker: __W) -> __Result<__W::Ok, __W::Error> {
            #check_names
            #body
        }
    }
}

fn walk(input: &Input<'_>, index: usize, variant: &Variant<'_>) -> TokenStream {
    let (head, walker) = (head(index), quote!(__walker));
    if variant.shape == Shape::Wrapper {
        let Field { binding, ty, .. } = variant.only();
        return match input.attrs.tag {
            Some(_) => quote!(<#ty as __wire::WireEvent>::walk_event(#binding, __walker)),
            None => {
                quote_spanned!(variant.only().span()=> (&&&&&__private::probe(#binding)).walk_variant(#binding, #head, #walker))
            }
        };
    }
    if !variant.is_object() {
        return fields::with_payload(variant, |data| quote!(__walker.payload(#head, #data)));
    }
    let members = fields::members(input, variant);
    if !fields::is_small(variant) {
        return quote!(__walker.shared_members(#head, |__members| #members));
    }
    quote!(__walker.members(#head, #[inline(always)] |__members| #members))
}

fn describe(input: &Input<'_>) -> TokenStream {
    let statements = input.variants.iter().enumerate().map(|(index, variant)| {
        let (head, doc, body) = (head(index), &variant.doc, schema::event_body(input, variant));
        match wrapper(input, index, variant) {
            Some(Wrapper::Event(ty)) => {
                quote!(<#ty as __wire::WireEvent>::describe_events(__schemas);)
            }
            Some(Wrapper::Either(wrapped)) => {
                quote!(#wrapped::describe(__schemas, #doc, #body);)
            }
            None => quote!(__schemas.event(#head, #doc, #body);),
        }
    });
    quote!(#(#statements)*)
}

fn type_names(input: &Input<'_>) -> TokenStream {
    let (mut own, mut nested) = (Vec::new(), Vec::new());
    for (index, variant) in input.variants.iter().enumerate() {
        let name = &variant.name;
        match wrapper(input, index, variant) {
            None => own.push(name),
            Some(Wrapper::Event(ty)) => nested.push(quote!(<#ty as __wire::WireEvent>::TYPE_NAMES)),
            Some(Wrapper::Either(wrapped)) => nested.push(quote!(#wrapped::NAMES)),
        }
    }
    let check = (!nested.is_empty()).then(|| quote_spanned!(input.ident.span()=> .distinct()));
    quote_spanned!(input.ident.span()=> &__Names { own: &[#(#own),*], nested: &[#(#nested),*] } #check)
}
