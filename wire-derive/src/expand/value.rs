//! `WireValue` and `WireMembers`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Generics;

use super::{event, fields, key, schema, walk_variants};
use crate::ast::{Input, Shape, Variant};

pub fn value_items(input: &Input<'_>) -> TokenStream {
    let (body, schema) = (
        walk(input),
        schema::method(quote!(schema), quote!(__private::Value), || schema::value(input)),
    );
    let is_error = input.attrs.has("error").then(|| {
        quote!(
            const IS_PUBLIC_ERROR: bool = true;
        )
    });
    let has_members = input.has_members() && is_error.is_none();
    let layout = (has_members || input.is_event()).then(|| layout(input));
    let members = has_members.then(|| walk_members(input));
    let error_check = input.must_not_be_error().then(
        || quote_spanned!(input.ident.span()=> __private::ErrorCheck::<Self>::reject_error();),
    );
    quote! {
        #is_error
        #layout
        #members

        #[inline]
        fn walk<__W: __wire::Walker>(&self, __walker: __W) -> __Result<__W::Ok, __W::Error> {
            #error_check
            #body
        }

        #schema
    }
}

fn walk(input: &Input<'_>) -> TokenStream {
    if input.attrs.has("error") {
        return walk_error(input);
    }
    if input.is_event() {
        // A union's data means nothing without the type name.
        let walk = if input.is_enum { quote!(walk_whole) } else { quote!(walk_data) };
        return quote!(__private::#walk(self, __walker));
    }
    if input.has_members() {
        return quote!(__private::walk_object(self, __walker));
    }
    walk_variants(input, quote!(__W::Members), |_, variant| {
        let (name, key) = (&variant.name, key(&variant.name));
        let tagged = |data| quote!(__walker.object(|__members| __private::Members::field(__members, #key, #data)));
        match variant.shape {
            _ if !is_external(input) => walk_data(input, variant),
            Shape::Unit => quote!(__walker.literal(#name)),
            Shape::Object => tagged(quote!(&__Data(self))),
            _ => fields::with_payload(variant, tagged),
        }
    })
}

/// Whether a variant is written as `"name"` or `{"name": data}`.
pub fn is_external(input: &Input<'_>) -> bool {
    input.is_enum && !input.is_event() && !input.attrs.has("tag") && !input.attrs.has("untagged")
}

fn walk_data(input: &Input<'_>, variant: &Variant<'_>) -> TokenStream {
    match variant.shape {
        Shape::Unit => quote!(__walker.null()),
        Shape::Object => {
            let members = fields::members(input, variant);
            quote!(__walker.object(|__members| #members))
        }
        _ => fields::with_payload(variant, |data| quote!(__wire::WireValue::walk(#data, __walker))),
    }
}

/// `__Data`, which shows an external variant's named fields as a value of their own.
pub fn variant_data(input: &Input<'_>, generics: &Generics) -> Option<TokenStream> {
    if !is_external(input) || input.variants.iter().all(|variant| variant.shape != Shape::Object) {
        return None;
    }
    let ident = input.ident;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let body = walk_variants(input, quote!(__W::Members), |_, variant| match variant.shape {
        Shape::Object => walk_data(input, variant),
        _ => quote!(__walker.null()),
    });
    let signature = quote!(fn walk_data<__W: __wire::Walker>(&self, __walker: __W) -> __Result<__W::Ok, __W::Error>);
    Some(quote! {
        trait __WalkData { #signature; }
        impl #impl_generics __WalkData for #ident #type_generics #where_clause { #signature { #body } }

        struct __Data<'a, T>(&'a T);
        impl<T: __WalkData> __wire::WireValue for __Data<'_, T> {
            fn walk<__W: __wire::Walker>(&self, __walker: __W) -> __Result<__W::Ok, __W::Error> {
                self.0.walk_data(__walker)
            }
        }
    })
}

fn walk_error(input: &Input<'_>) -> TokenStream {
    let public = walk_variants(input, quote!(__W::Members), |_, variant| {
        let attrs = if variant.attrs.has("code") { &variant.attrs } else { &input.attrs };
        match (&attrs.code, &attrs.message) {
            (Some(code), Some(message)) => quote!(__Some((#code, #message))),
            _ => quote!(__None),
        }
    });
    let mut this = quote!(self).into_iter().next().expect("one token");
    this.set_span(this.span().located_at(input.ident.span()));
    let walker = quote!(__walker);
    quote_spanned!(input.ident.span()=> __private::walk_error(#this, #public, #walker))
}

/// The items of `WireMembers`.
pub fn flattening_items(input: &Input<'_>) -> TokenStream {
    let fields = input.variants.iter().flat_map(Variant::sent);
    let maps: Vec<_> = fields.filter(|field| field.is_flattened()).map(fields::has_map).collect();
    let has_map = (!maps.is_empty()).then(|| quote!(const HAS_MAP: bool = #(#maps)||*;));
    let describe = schema::describe_members(input);
    quote!(#has_map #describe)
}

fn layout(input: &Input<'_>) -> TokenStream {
    let names = input.variants.iter().map(|variant| fields::names(input, variant));
    let keys = match (input.has_members(), input.is_enum) {
        (false, _) => quote!(*__Names::NONE),
        (true, true) => quote!(__Names { own: &[], nested: &[#(&#names),*] }),
        (true, false) => quote!(#(#names)*),
    };
    let heads = input.is_event().then(|| event::heads(input));
    quote!(const LAYOUT: __private::Layout = __private::Layout { keys: #keys, heads: &[#heads] };)
}

fn walk_members(input: &Input<'_>) -> TokenStream {
    let body = walk_variants(input, quote!(__M), |_, variant| fields::members(input, variant));
    quote! {
        #[inline(always)]
        fn walk_members<__M: __wire::Members>(&self, __members: &mut __M) -> __Result<(), __M::Error> {
            #body
        }
    }
}
