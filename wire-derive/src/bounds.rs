//! Infers what a type's parameters must implement from the fields that use them.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Generics, TypeParamBound, TypePath, WherePredicate, parse_quote};

use crate::ast::{Form, Input, Shape, first_argument};

/// The bounds that one direction asks for, for each way in which a field is sent.
struct Needs {
    value: TokenStream,
    event: TokenStream,
    members: TokenStream,
    serde: TokenStream,
}

pub fn for_encoding(input: &Input<'_>) -> Generics {
    let mut generics = input.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    if let Some(bound) = &input.attrs.bound {
        predicates.extend(bound.iter().cloned());
    } else if input.attrs.has("error") {
        if input.generics.type_params().next().is_some() {
            predicates.push(parse_quote!(Self: ::std::error::Error));
        }
    } else {
        let needs = Needs {
            value: quote!(__wire::WireValue),
            event: quote!(__wire::WireEvent),
            members: quote!(__private::WireMembers),
            serde: quote!(__private::Serialize),
        };
        predicates.extend(infer(input, &needs, false));
    }
    generics
}

/// Adds the lifetime `'__de` of the text, which outlives whatever borrows from it.
pub fn for_decoding(input: &Input<'_>) -> Generics {
    let mut generics = for_encoding(input);
    let lifetimes = input.generics.lifetimes().map(|param| &param.lifetime);
    generics.params.insert(0, parse_quote!('__de: #(#lifetimes)+*));
    let needs = Needs {
        value: quote!(__wire::WireDecode<'__de>),
        event: quote!(__wire::DecodeEvent<'__de>),
        members: quote!(__private::DecodeMembers<'__de>),
        serde: quote!(__private::Deserialize<'__de>),
    };
    generics.make_where_clause().predicates.extend(infer(input, &needs, true));
    generics
}

fn infer(input: &Input<'_>, needs: &Needs, decoding: bool) -> Vec<WherePredicate> {
    let mut predicates: Vec<WherePredicate> = Vec::new();
    if input.generics.type_params().next().is_none() {
        return predicates;
    }
    for variant in &input.variants {
        for field in &variant.fields {
            let masks = !decoding && !matches!(field.form, Form::Serde);
            let mut uses = Uses { generics: input.generics, masks, found: Vec::new() };
            uses.visit_type(field.ty);
            let (ty, found) = (field.ty, uses.found);
            let is_bare =
                found.iter().any(|param| param.to_string() == ty.to_token_stream().to_string());
            let is_event = is_bare && !is_bound_to(input.generics, ty, "WireValue");
            let whole =
                |bound: &TokenStream| (!found.is_empty()).then(|| parse_quote!(#ty: #bound));
            let each = |bound: &TokenStream| -> Vec<WherePredicate> {
                found.iter().map(|param| parse_quote!(#param: #bound)).collect()
            };
            match field.form {
                _ if decoding && field.attrs.has("decode_with") => {}
                Form::ByType if variant.shape == Shape::Wrapper && is_event => {
                    predicates.extend(whole(&needs.event))
                }
                Form::ByType => predicates.extend(each(&needs.value)),
                Form::Flatten => predicates.extend(whole(&needs.members)),
                Form::Serde => predicates.extend(each(&needs.serde)),
                Form::String => predicates.extend(whole(&quote!(__private::IntegerText))),
                Form::Skip | Form::Redact | Form::With(_) => {}
            }
            let has_default =
                field.attrs.has("default") || matches!(field.form, Form::Skip | Form::Redact);
            if decoding && has_default && field.attrs.default.is_none() {
                predicates.extend(whole(&quote!(::core::default::Default)));
            }
        }
    }
    predicates
}

/// Collects the type parameters, and their associated types, whose values a field sends.
struct Uses<'a> {
    generics: &'a Generics,
    /// Whether the errors among them are masked.
    masks: bool,
    found: Vec<TokenStream>,
}

impl<'ast> Visit<'ast> for Uses<'_> {
    fn visit_type_path(&mut self, ty: &'ast TypePath) {
        let (Some(first), Some(last)) = (ty.path.segments.first(), ty.path.segments.last()) else {
            return;
        };
        // An error needs no bound, as it is masked. That of `S::Error` stands in the trait, unseen.
        let is_associated = ty.path.segments.len() > 1 && last.arguments.is_none();
        let is_error = self.masks
            && (is_bound_to(self.generics, ty, "Error")
                || (is_associated && (last.ident == "Error" || last.ident == "Err")));
        if is_error {
            return;
        }
        if ty.qself.is_some() {
            let before = self.found.len();
            visit::visit_type_path(self, ty);
            if self.found.drain(before..).count() > 0 {
                self.found.push(ty.to_token_stream());
            }
        } else if self.generics.type_params().any(|param| param.ident == first.ident) {
            self.found.push(ty.to_token_stream());
        } else if last.ident == "Result" && self.masks {
            // An `Err` is masked whatever it is.
            if let Some(ok) = first_argument(last) {
                self.visit_type(ok);
            }
        } else if last.ident != "PhantomData" {
            visit::visit_type_path(self, ty);
        }
    }
}

/// Whether the author bound `ty` to a trait whose name ends with `name`.
fn is_bound_to(generics: &Generics, ty: &impl ToTokens, name: &str) -> bool {
    let ty = ty.to_token_stream().to_string();
    let inline =
        generics.type_params().filter(|param| param.ident == ty).flat_map(|param| &param.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let in_where = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate)
            if ty == predicate.bounded_ty.to_token_stream().to_string() =>
        {
            Some(&predicate.bounds)
        }
        _ => None,
    });
    inline.chain(in_where.flatten()).any(|bound| match bound {
        TypeParamBound::Trait(bound) => {
            bound.path.segments.last().is_some_and(|last| last.ident.to_string().ends_with(name))
        }
        _ => false,
    })
}
