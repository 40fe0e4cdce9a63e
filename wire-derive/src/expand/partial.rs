//! `DecodeMembers`: `__Partial` has a variant for each object, with a slot for each field.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Generics;

use super::decode::{absent_value, construct, read, unknown_variant};
use super::{fields, key};
use crate::ast::{Field, Input, Variant};

fn objects<'a>(input: &'a Input<'a>) -> impl Iterator<Item = (usize, &'a Variant<'a>)> {
    input.variants.iter().enumerate().filter(|(_, variant)| variant.is_object())
}

fn name(index: usize) -> Ident {
    format_ident!("V{index}")
}

fn members_of(field: &Field<'_>) -> TokenStream {
    let ty = field.ty;
    quote_spanned!(field.span()=> <#ty as __private::DecodeMembers<'__de>>)
}

/// An empty `__Partial` for the object that opened at `__start`.
pub fn empty(index: usize, variant: &Variant<'_>) -> TokenStream {
    let name = name(index);
    let slots = variant.sent().map(|field| match field.is_flattened().then(|| members_of(field)) {
        Some(members) => quote!(#members::begin(__reader, __start)?),
        None => quote!(__None),
    });
    quote!(__Partial::#name(#(#slots),*))
}

pub fn expand(input: &Input<'_>, generics: &Generics) -> TokenStream {
    let ident = input.ident;
    let (impl_generics, partial_generics, where_clause) = generics.split_for_impl();
    let (_, type_generics, _) = input.generics.split_for_impl();
    let this = quote!(#ident #type_generics);

    let variants = objects(input).map(|(index, variant)| {
        let name = name(index);
        let slots = variant.sent().map(|field| {
            let (ty, members) = (field.ty, members_of(field));
            if field.is_flattened() {
                quote!(#members::PartlyRead)
            } else {
                quote!(::core::option::Option<#ty>)
            }
        });
        quote!(#name(#(#slots),*),)
    });
    let (params, variants) = (&generics.params, quote!(#(#variants)*));
    let definition = replace_self(
        quote! {
            pub enum __Partial<#params> #where_clause {
                #variants
                Never(::core::convert::Infallible, ::core::marker::PhantomData<(&'__de (), #this)>),
            }
        },
        &this,
    );

    let each = |body: &dyn Fn(&Variant<'_>) -> TokenStream| {
        let arms = objects(input).map(|(index, variant)| {
            let (name, slots, body) =
                (name(index), variant.sent().map(|field| &field.binding), body(variant));
            quote!(__Partial::#name(#(#slots),*) => #body,)
        });
        quote!(match __partial { #(#arms)* __Partial::Never(..) => ::core::unreachable!() })
    };
    let (begin, in_order, finish) = (begin(input), each(&in_order), each(&finish));
    let member = each(&|variant| member(input, variant));
    let names = each(&|variant| {
        let names = fields::names(input, variant);
        quote!(const { &#names })
    });
    quote! {
        #definition

        #[automatically_derived]
        impl #impl_generics __private::DecodeMembers<'__de> for #this #where_clause {
            type PartlyRead = __Partial #partial_generics;

            #[inline(always)]
            fn begin(__reader: &mut __wire::Reader<'__de>, __start: usize) -> __private::Read<Self::PartlyRead> {
                #begin
            }

            #[inline(always)]
            fn in_order(
                __partial: &mut Self::PartlyRead, __reader: &mut __wire::Reader<'__de>, __start: usize,
            ) -> __private::Read<()> {
                #in_order
                __Ok(())
            }

            #[inline]
            fn member(
                __partial: &mut Self::PartlyRead, __key: &str, __left_over: bool, __reader: &mut __wire::Reader<'__de>,
            ) -> __private::Read<bool> {
                #member
            }

            #[inline]
            fn names(__partial: &Self::PartlyRead) -> &'static __wire::Names {
                #names
            }

            #[inline(always)]
            fn finish(__partial: Self::PartlyRead, __start: usize) -> __private::Read<Self> {
                __Ok(#finish)
            }
        }
    }
}

fn begin(input: &Input<'_>) -> TokenStream {
    match input.attrs.tag.as_deref().map(key) {
        // The other enums choose a variant before they open its object.
        _ if !input.has_members() => {
            quote!(__Err(__reader.invalid("a type that can be flattened")))
        }
        Some(tag) if input.is_enum => {
            let arms = objects(input).map(|(index, variant)| {
                let (name, empty) = (&variant.name, empty(index, variant));
                quote!(#name => #empty,)
            });
            let other = objects(input).find(|(_, variant)| variant.attrs.has("other"));
            let other = other
                .map_or_else(|| unknown_variant(input), |(index, variant)| empty(index, variant));
            quote! {
                let (__name, __at) = __reader.tag(#tag, __start)?;
                let __name = &*__name;
                __Ok(match __name { #(#arms)* _ => #other })
            }
        }
        _ => {
            let empty = empty(0, &input.variants[0]);
            quote!(__Ok(#empty))
        }
    }
}

fn in_order(variant: &Variant<'_>) -> TokenStream {
    let steps = variant.sent().map(|field| {
        let (slot, key, members) = (&field.binding, key(&field.name), members_of(field));
        if field.is_flattened() {
            return quote!(#members::in_order(#slot, __reader, __start)?;);
        }
        let read = read(field, quote!(__reader));
        quote!(if __reader.eat_key(#key, __start) { *#slot = __Some(#read); })
    });
    quote!({ #(#steps)* })
}

fn member(input: &Input<'_>, variant: &Variant<'_>) -> TokenStream {
    let (flattened, own): (Vec<_>, Vec<_>) = variant.sent().partition(|field| field.is_flattened());
    let own = own.iter().map(|field| {
        let (slot, name, read) = (&field.binding, &field.name, read(field, quote!(__reader)));
        quote!(#name => { *#slot = __Some(#read); true })
    });
    let tag = input.attrs.tag.iter();
    let flattened = flattened.iter().map(|field| {
        let (slot, members) = (&field.binding, members_of(field));
        quote!(#members::member(#slot, __key, __left_over, __reader)?)
    });
    quote!(__Ok(match __key {
        #(#own)*
        #(#tag => { __reader.skip()?; true })*
        _ => false #(|| #flattened)*,
    }))
}

fn finish(variant: &Variant<'_>) -> TokenStream {
    construct(variant, |field| {
        let (slot, name, members) = (&field.binding, &field.name, members_of(field));
        if field.is_flattened() {
            return quote!(#members::finish(#slot, __start)?);
        }
        let absent = absent_value(field);
        quote!(__wire::Reader::required(#slot.or_else(|| #absent), #name, __start)?)
    })
}

/// Inside `__Partial`, `Self` would name the wrong type.
fn replace_self(tokens: TokenStream, this: &TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => this.clone(),
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), replace_self(group.stream(), this)).into_token_stream()
        }
        other => other.into(),
    };
    tokens.into_iter().map(replace).collect()
}
