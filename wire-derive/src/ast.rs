//! The input, with every wire name worked out. A struct is treated as an enum of one variant.

use heck::ToSnakeCase;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Error, Fields, GenericArgument, Generics, Ident, Member, Path,
    PathArguments, PathSegment, Result, Type,
};

use crate::attr::{Attrs, Case, Place, mentions_deprecated};

#[derive(Clone, Copy, PartialEq)]
pub enum Derive {
    Event,
    Value,
}

pub struct Input<'a> {
    pub derive: Derive,
    pub ident: &'a Ident,
    pub generics: &'a Generics,
    pub attrs: Attrs,
    pub is_enum: bool,
    /// Whether the type is deprecated in part, or allows itself what is.
    pub mentions_deprecated: bool,
    /// The variants that are sent.
    pub variants: Vec<Variant<'a>>,
    pub skipped_variants: Vec<Variant<'a>>,
}

pub struct Variant<'a> {
    pub ident: &'a Ident,
    /// `Self` or `Self::Variant`.
    pub path: TokenStream,
    /// Empty for a struct, whose attributes are the input's.
    pub attrs: Attrs,
    pub name: String,
    pub doc: String,
    pub version: u32,
    pub shape: Shape,
    pub fields: Vec<Field<'a>>,
}

/// What a variant's fields make, once the skipped ones are gone.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Unit,
    Newtype,
    Tuple,
    Object,
    /// A union's variant that holds one value, which may be an event.
    Wrapper,
}

pub struct Field<'a> {
    pub member: Member,
    /// The variable that holds a reference to the field.
    pub binding: Ident,
    pub ty: &'a Type,
    /// The type's, which syn works out anew each time that it is asked.
    span: Span,
    pub attrs: Attrs,
    pub name: String,
    pub form: Form,
    pub omit_if_none: bool,
    /// Whether the walk says `&self.field`, which compiles faster than a binding.
    pub is_read_in_place: bool,
}

#[derive(Clone)]
pub enum Form {
    ByType,
    Skip,
    Redact,
    Flatten,
    String,
    Serde,
    With(Path),
}

impl<'a> Input<'a> {
    pub fn parse(derive: Derive, syntax: &'a DeriveInput) -> Result<Self> {
        let attrs = Attrs::parse(Place::Type, &syntax.attrs)?;
        let (ident, generics) = (&syntax.ident, &syntax.generics);
        let is_enum = matches!(syntax.data, Data::Enum(_));
        let mut input = Self {
            derive,
            ident,
            generics,
            attrs,
            is_enum,
            mentions_deprecated: mentions_deprecated(syntax),
            variants: Vec::new(),
            skipped_variants: Vec::new(),
        };
        let variants = match &syntax.data {
            Data::Struct(data) => vec![input.variant(ident, Attrs::default(), &data.fields)?],
            Data::Enum(data) => (data.variants.iter())
                .map(|v| {
                    input.variant(&v.ident, Attrs::parse(Place::Variant, &v.attrs)?, &v.fields)
                })
                .collect::<Result<_>>()?,
            Data::Union(data) => {
                let message =
                    "a union has no wire form, as nothing says which field is set; use an enum";
                return Err(Error::new(data.union_token.span, message));
            }
        };
        (input.skipped_variants, input.variants) =
            variants.into_iter().partition(|variant| variant.attrs.has("skip"));
        Ok(input)
    }

    fn variant(&self, ident: &'a Ident, attrs: Attrs, fields: &'a Fields) -> Result<Variant<'a>> {
        let (own, path, name_case, field_case) = if self.is_enum {
            let default_case = (self.derive == Derive::Value).then_some(str::to_snake_case as Case);
            let field_case = attrs.rename_all.or(self.attrs.rename_all_fields);
            (&attrs, quote!(Self::#ident), self.attrs.rename_all.or(default_case), field_case)
        } else {
            (&self.attrs, quote!(Self), self.attrs.type_case, self.attrs.rename_all)
        };
        let (name, doc) = (wire_name(ident, own, name_case), own.doc.clone());
        let version = own.version.or(self.attrs.version).unwrap_or(1);

        let is_named = matches!(fields, Fields::Named(_));
        let mut fields = (fields.iter().zip(fields.members()).enumerate())
            .map(|(index, (field, member))| self.field(index, field, member, field_case, is_named))
            .collect::<Result<Vec<_>>>()?;

        let mut sent: Vec<_> = fields.iter_mut().filter(|field| field.is_sent()).collect();
        let is_union = self.is_enum && self.derive == Derive::Event;
        let is_enveloped = is_union && self.attrs.tag.is_none();
        let is_named_here = attrs.has("rename") || attrs.has("version");
        let shape = match &mut sent[..] {
            _ if is_named => Shape::Object,
            [] => Shape::Unit,
            // A union inside itself is data: were it to name the event, its names would never end.
            [only] if is_enveloped && points_to(only.ty, self.ident) => Shape::Newtype,
            [only] if is_enveloped && holds_static_text(only.ty) && self.attrs.has("decode") => {
                Shape::Newtype
            }
            [only] if matches!(only.form, Form::ByType) && is_union && !is_named_here => {
                Shape::Wrapper
            }
            // Beside a tag, the one field's own members take its place.
            [only] if matches!(only.form, Form::ByType) && self.attrs.tag.is_some() => {
                only.form = Form::Flatten;
                Shape::Object
            }
            [_] => Shape::Newtype,
            _ => Shape::Tuple,
        };
        Ok(Variant { ident, path, attrs, name, doc, version, shape, fields })
    }

    fn field(
        &self,
        index: usize,
        field: &'a syn::Field,
        member: Member,
        case: Option<Case>,
        is_named: bool,
    ) -> Result<Field<'a>> {
        let attrs = Attrs::parse(Place::Field, &field.attrs)?;
        let name =
            field.ident.as_ref().map(|ident| wire_name(ident, &attrs, case)).unwrap_or_default();
        let form = match &attrs.with {
            Some(function) => Form::With(function.clone()),
            None if attrs.has("skip") => Form::Skip,
            None if attrs.has("redact") => Form::Redact,
            None if attrs.has("flatten") => Form::Flatten,
            None if attrs.has("string") => Form::String,
            None if attrs.has("serde") => Form::Serde,
            None => Form::ByType,
        };
        // Where the type chooses the form, it also says whether it is an `Option`.
        let may_be_option = matches!(form, Form::ByType) || is_option(&field.ty);
        let omit_if_none = attrs.has("omit_if_none")
            || (self.attrs.has("omit_if_none") && may_be_option && is_named);
        let span = field.ty.span();
        let binding = Ident::new(&format!("__field{index}"), span);
        let is_read_in_place = !self.is_enum
            && matches!(form, Form::ByType)
            && attrs.is_empty()
            && is_plain_data(&field.ty);
        Ok(Field {
            member,
            binding,
            ty: &field.ty,
            span,
            attrs,
            name,
            form,
            omit_if_none,
            is_read_in_place,
        })
    }

    pub fn is_event(&self) -> bool {
        self.derive == Derive::Event
    }

    /// Whether the type sends fields that would be an error's details if it implemented `Error`.
    pub fn must_not_be_error(&self) -> bool {
        let sends_fields = self.variants.iter().any(|variant| variant.sent().next().is_some());
        sends_fields && !self.attrs.has("error") && !self.attrs.has("public_fields")
    }

    /// Whether the type's members can be flattened into another object.
    pub fn has_members(&self) -> bool {
        if self.is_enum {
            self.attrs.tag.is_some() && !self.is_event()
        } else {
            self.variants[0].is_object()
        }
    }
}

impl<'a> Variant<'a> {
    pub fn sent(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| field.is_sent())
    }

    /// The one field of a newtype or wrapper.
    pub fn only(&self) -> &Field<'a> {
        self.sent().next().expect("the shape has a field")
    }

    pub fn is_object(&self) -> bool {
        matches!(self.shape, Shape::Object | Shape::Unit)
    }
}

impl Field<'_> {
    pub fn is_sent(&self) -> bool {
        !matches!(self.form, Form::Skip)
    }

    pub fn is_flattened(&self) -> bool {
        matches!(self.form, Form::Flatten)
    }

    pub fn span(&self) -> Span {
        self.span
    }
}

fn wire_name(ident: &Ident, attrs: &Attrs, case: Option<Case>) -> String {
    let name = ident.unraw().to_string();
    attrs.rename.clone().or(case.map(|case| case(&name))).unwrap_or(name)
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(ty) => ty.path.segments.last(),
        _ => None,
    }
}

/// The `T` of `Name<T, ..>`.
pub fn first_argument(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}

pub fn is_option(ty: &Type) -> bool {
    last_segment(ty).is_some_and(|last| last.ident == "Option")
}

/// Whether `ty` is a reference or smart pointer to the type that is being derived.
fn points_to(ty: &Type, this: &Ident) -> bool {
    let target = match ty {
        Type::Reference(reference) => Some(&*reference.elem),
        _ => last_segment(ty)
            .filter(|last| ["Box", "Rc", "Arc"].iter().any(|pointer| last.ident == pointer))
            .and_then(first_argument),
    };
    // `other::Event` is another type of the same name.
    matches!(target, Some(Type::Path(ty))
        if ty.path.segments.len() == 1 && ["Self", &this.to_string()].iter().any(|name| ty.path.segments[0].ident == name))
}

/// Whether `ty` holds a `Cow<'static, str>`, `Json<'static>` or `JsonObject<'static>`, which
/// cannot borrow from the text.
pub fn holds_static_text(ty: &Type) -> bool {
    let Some(last) = last_segment(ty) else { return false };
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return false };
    let mut types = arguments.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    match arguments.args.first() {
        Some(GenericArgument::Lifetime(lifetime)) if lifetime.ident == "static" => {
            let of_str = types.any(|ty| last_segment(ty).is_some_and(|last| last.ident == "str"));
            (last.ident == "Cow" && of_str) || last.ident == "Json" || last.ident == "JsonObject"
        }
        _ => {
            let containers = ["Option", "Vec", "HashMap", "BTreeMap"];
            containers.iter().any(|name| last.ident == name) && types.any(holds_static_text)
        }
    }
}

/// Whether the type is spelt with only well-known names that hold no error. Such a field needs no
/// dispatch, which is much of its compile time. If one of the names means something else in the
/// user's module, the result is at worst a compile error.
pub fn is_plain_data(ty: &Type) -> bool {
    const NAMES: [&str; 23] = [
        "String", "Option", "Vec", "bool", "u64", "u32", "f64", "str", "Cow", "Box", "Arc",
        "usize", "i64", "i32", "char", "u8", "u16", "u128", "i8", "i16", "i128", "isize", "f32",
    ];
    let is_plain_argument = |argument: &GenericArgument| match argument {
        GenericArgument::Type(ty) => is_plain_data(ty),
        other => matches!(other, GenericArgument::Lifetime(_)),
    };
    match ty {
        Type::Group(group) => is_plain_data(&group.elem),
        Type::Reference(reference) => is_plain_data(&reference.elem),
        Type::Path(ty) if ty.qself.is_none() && ty.path.segments.len() == 1 => {
            let PathSegment { ident, arguments } = &ty.path.segments[0];
            let name = ident.to_string();
            NAMES.contains(&name.as_str())
                && match arguments {
                    PathArguments::AngleBracketed(list) => list.args.iter().all(is_plain_argument),
                    other => other.is_none(),
                }
        }
        _ => false,
    }
}
