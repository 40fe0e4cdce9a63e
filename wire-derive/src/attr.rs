//! Parses `#[wire(...)]`. Each value keeps its span, so that an error can underline it.

use heck::{
    ToKebabCase, ToLowerCamelCase, ToShoutyKebabCase, ToShoutySnakeCase, ToSnakeCase,
    ToUpperCamelCase,
};
use proc_macro2::Span;
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, ExprLit, Fields, Lit, LitInt, LitStr, Meta, Path,
    Result, Token, WherePredicate,
};

use crate::serde_attr::{Withholding, find_withholding};

/// Where an attribute stands.
#[derive(Clone, Copy)]
pub enum Place {
    Type,
    Variant,
    Field,
}

impl Place {
    fn describe(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Type => (
                "a type",
                &[
                    "version",
                    "rename",
                    "rename_all",
                    "rename_all_fields",
                    "type_case",
                    "omit_if_none",
                    "tag",
                    "untagged",
                    "decode",
                    "closed",
                    "error",
                    "code",
                    "message",
                    "public_fields",
                    "ignore_serde",
                    "bound",
                    "crate",
                ],
            ),
            Self::Variant => (
                "a variant",
                &[
                    "rename",
                    "rename_all",
                    "version",
                    "skip",
                    "other",
                    "code",
                    "message",
                    "ignore_serde",
                ],
            ),
            Self::Field => (
                "a field",
                &[
                    "rename",
                    "skip",
                    "redact",
                    "omit_if_none",
                    "keep_null",
                    "flatten",
                    "string",
                    "serde",
                    "with",
                    "decode_with",
                    "default",
                    "ignore_serde",
                ],
            ),
        }
    }
}

pub type Case = fn(&str) -> String;

const CASES: &[(&str, Case)] = &[
    ("lowercase", str::to_lowercase),
    ("UPPERCASE", str::to_uppercase),
    ("PascalCase", str::to_upper_camel_case),
    ("camelCase", str::to_lower_camel_case),
    ("snake_case", str::to_snake_case),
    ("SCREAMING_SNAKE_CASE", str::to_shouty_snake_case),
    ("kebab-case", str::to_kebab_case),
    ("SCREAMING-KEBAB-CASE", str::to_shouty_kebab_case),
];

/// The attributes of one type, variant or field.
#[derive(Default)]
pub struct Attrs {
    given: Vec<(&'static str, Span)>,
    pub doc: String,
    pub serde: Vec<Withholding>,
    /// Whether there is an `#[error(...)]`, as thiserror takes.
    pub has_error_message: bool,
    pub version: Option<u32>,
    pub rename: Option<String>,
    pub rename_all: Option<Case>,
    pub rename_all_fields: Option<Case>,
    pub type_case: Option<Case>,
    pub tag: Option<String>,
    pub code: Option<String>,
    pub message: Option<String>,
    pub bound: Option<Punctuated<WherePredicate, Token![,]>>,
    pub krate: Option<Path>,
    pub with: Option<Path>,
    pub decode_with: Option<Path>,
    pub default: Option<Path>,
}

impl Attrs {
    pub fn parse(place: Place, attributes: &[Attribute]) -> Result<Self> {
        let mut attrs = Self {
            doc: if cfg!(feature = "schema") { doc_comment(attributes) } else { String::new() },
            serde: find_withholding(attributes)?,
            has_error_message: attributes
                .iter()
                .any(|attribute| attribute.path().is_ident("error")),
            ..Self::default()
        };
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("wire")) {
            attribute.parse_nested_meta(|meta| attrs.parse_one(place, &meta))?;
        }
        Ok(attrs)
    }

    pub fn span(&self, name: &str) -> Option<Span> {
        self.given.iter().find(|(given, _)| *given == name).map(|(_, span)| *span)
    }

    pub fn has(&self, name: &str) -> bool {
        self.span(name).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    fn parse_one(&mut self, place: Place, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let (place, allowed) = place.describe();
        let Some(&name) = allowed.iter().find(|name| meta.path.is_ident(name)) else {
            let allowed = allowed.join(", ");
            return Err(
                meta.error(format!("unknown attribute for {place}; expected one of: {allowed}"))
            );
        };
        if self.has(name) {
            return Err(meta.error(format!("`{name}` is given twice")));
        }
        self.given.push((name, meta.path.span()));

        let text = || meta.value()?.parse::<LitStr>();
        match name {
            "version" => self.version = Some(version(&meta.value()?.parse()?)?),
            "rename" => self.rename = Some(wire_name(&text()?)?),
            "tag" => self.tag = Some(wire_name(&text()?)?),
            "rename_all" => self.rename_all = Some(case(&text()?)?),
            "rename_all_fields" => self.rename_all_fields = Some(case(&text()?)?),
            "type_case" => self.type_case = Some(case(&text()?)?),
            "code" => self.code = Some(text()?.value()),
            "message" => self.message = Some(text()?.value()),
            "bound" => self.bound = Some(text()?.parse_with(Punctuated::parse_terminated)?),
            "crate" => self.krate = Some(path(meta)?),
            "with" => self.with = Some(path(meta)?),
            "decode_with" => self.decode_with = Some(path(meta)?),
            "default" if meta.input.peek(Token![=]) => self.default = Some(path(meta)?),
            _ if meta.input.is_empty() || meta.input.peek(Token![,]) => {}
            _ => return Err(meta.error(format!("`{name}` takes no value"))),
        }
        Ok(())
    }
}

fn version(literal: &LitInt) -> Result<u32> {
    let version = literal.base10_parse().ok().filter(|version| *version > 0);
    version.ok_or_else(|| Error::new(literal.span(), "a version is a number from 1 to 4294967295"))
}

fn wire_name(literal: &LitStr) -> Result<String> {
    let name = literal.value();
    if name.chars().any(char::is_control) {
        return Err(Error::new(literal.span(), "a wire name cannot hold control characters"));
    }
    Ok(name)
}

fn case(literal: &LitStr) -> Result<Case> {
    CASES.iter().find(|(name, _)| *name == literal.value()).map(|(_, case)| *case).ok_or_else(
        || {
            let names = CASES.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            Error::new(literal.span(), format!("unknown case; expected one of: {names}"))
        },
    )
}

/// A path, bare or in quotes as serde has it.
fn path(meta: &ParseNestedMeta<'_>) -> Result<Path> {
    let value = meta.value()?;
    if value.peek(LitStr) { value.parse::<LitStr>()?.parse() } else { value.parse() }
}

pub fn mentions_deprecated(syntax: &DeriveInput) -> bool {
    let on = |attributes: &[Attribute]| attributes.iter().any(marks_or_allows_deprecated);
    let in_fields = |fields: &Fields| fields.iter().any(|field| on(&field.attrs));
    on(&syntax.attrs)
        || match &syntax.data {
            Data::Struct(data) => in_fields(&data.fields),
            Data::Enum(data) => {
                data.variants.iter().any(|it| on(&it.attrs) || in_fields(&it.fields))
            }
            Data::Union(_) => false,
        }
}

fn marks_or_allows_deprecated(attribute: &Attribute) -> bool {
    let is = |name| attribute.path().is_ident(name);
    match &attribute.meta {
        _ if is("deprecated") => true,
        Meta::List(list) if !is("forbid") && !is("deny") => {
            list.tokens.to_string().contains("deprecated")
        }
        _ => false,
    }
}

fn doc_comment(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(meta) if meta.path.is_ident("doc") => match &meta.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let lines: Vec<_> = lines.map(|line| line.trim_prefix(' ').to_owned()).collect();
    lines.join("\n").trim().to_owned()
}
