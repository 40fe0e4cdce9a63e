//! Compares what two versions of one type may hold. A change is safe if the new schema allows
//! nothing that the old one did not, new fields aside, and takes away no field.

use serde_json::Value;

use super::ChangeKind;
use super::form::{ANYTHING, Form, forms};
use super::variants::{Variants, count_objects, same_type};

/// A piece of a path, such as `.title` or `[]`.
pub(super) type Step = String;

#[derive(Clone)]
pub(super) struct Difference {
    pub field: String,
    pub kind: ChangeKind,
    pub message: String,
}

/// An old type and the new one in its place.
#[derive(Clone, Copy)]
pub(super) enum Pair<'a> {
    Unions(&'a Value, &'a Value),
    /// Two objects or two arrays.
    Containers(Form<'a>, Form<'a>),
}

/// How a pair differs, and the pairs inside it that are still to be compared.
pub(super) struct Comparison<'a> {
    roots: (&'a Value, &'a Value),
    pub found: Vec<Difference>,
    pub inner: Vec<(Step, Pair<'a>)>,
}

pub(super) fn compare<'a>(roots: (&'a Value, &'a Value), pair: Pair<'a>) -> Comparison<'a> {
    let mut comparison = Comparison { roots, found: Vec::new(), inner: Vec::new() };
    match pair {
        Pair::Unions(old, new) => comparison.unions(&forms(roots.0, old), &forms(roots.1, new)),
        Pair::Containers(old, new) => comparison.forms(old, new),
    }
    comparison
}

impl<'a> Comparison<'a> {
    fn descend(&mut self, step: Step, old: &'a Value, new: &'a Value) {
        self.inner.push((step, Pair::Unions(old, new)));
    }

    fn report(&mut self, field: &str, kind: ChangeKind, message: impl Into<String>) {
        self.found.push(Difference { field: field.to_owned(), kind, message: message.into() });
    }

    fn unions(&mut self, old: &[Form<'a>], new: &[Form<'a>]) {
        let change = || format!("was {}, is {}", describe(old), describe(new));
        let (variants, new_objects) = (Variants::of(old), count_objects(new));
        let (mut used, mut broke, mut changed_type) = (vec![false; old.len()], false, false);
        let (mut narrowed, mut tightened) = (false, false);

        for &form in new {
            if let Some(at) = variants.counterpart(form, new_objects, &used) {
                used[at] = true;
                tightened |= old[at].kind == "integer"
                    && form.loosens(old[at]).is_none()
                    && old[at].loosens(form).is_some();
                narrowed |= old[at].describe() != form.describe()
                    && form.kind != "object"
                    && form.kind != "array";
                match old[at].kind {
                    "object" | "array" => {
                        self.inner.push((Step::new(), Pair::Containers(old[at], form)))
                    }
                    _ => self.forms(old[at], form),
                }
                continue;
            }
            broke = true;
            let is_enum = variants.has_constants() || variants.objects > 1;
            let joins_enum = is_enum || (form.kind == "object" && variants.objects == 1);
            match form.variant_name() {
                _ if form.kind == "null" && new.len() > 1 => {
                    self.report("", ChangeKind::TurnedNullable, "it can now be null");
                }
                Some(name) if joins_enum => {
                    self.report("", ChangeKind::VariantAdded, format!("a new enum value, {name}"))
                }
                _ => changed_type = true,
            }
        }

        if changed_type {
            self.report("", ChangeKind::TypeChanged, format!("the type {}", change()));
        } else if !broke {
            let unused = old.iter().zip(used).filter(|(_, used)| !used);
            let gone: Vec<_> = unused
                .map(|(form, _)| form.variant_name().unwrap_or_else(|| form.describe().into()))
                .collect();
            if !gone.is_empty() {
                self.report(
                    "",
                    ChangeKind::Narrowed,
                    format!("it is no longer ever {}", gone.join(" or ")),
                );
            } else if narrowed {
                self.report("", ChangeKind::Narrowed, format!("the type {}", change()));
            } else if tightened {
                self.report("", ChangeKind::Narrowed, "its range is narrower");
            }
        }
    }

    fn forms(&mut self, old: Form<'a>, new: Form<'a>) {
        if let Some((keyword, was)) = new.loosens(old) {
            let is = new.schema.get(keyword).map_or("gone".to_owned(), Value::to_string);
            return self.report(
                "",
                ChangeKind::TypeChanged,
                format!("its {keyword} was {was} and is {is}"),
            );
        }
        match old.kind {
            "object" => self.objects(old, new),
            "array" => self.arrays(old.schema, new.schema),
            _ => {}
        }
    }

    fn arrays(&mut self, old: &'a Value, new: &'a Value) {
        let fixed = |schema: &Value| schema["prefixItems"].as_array().map_or(0, Vec::len);
        let item = |schema: &'a Value, at: usize| {
            schema["prefixItems"].get(at).or(schema.get("items")).unwrap_or(&ANYTHING)
        };
        let count = fixed(old).max(fixed(new));
        for at in 0..count {
            self.descend(format!("[{at}]"), item(old, at), item(new, at));
        }
        if new["maxItems"].as_u64().is_none_or(|most| most > count as u64) {
            self.descend("[]".into(), item(old, count), item(new, count));
        }
    }

    fn objects(&mut self, old: Form<'a>, new: Form<'a>) {
        let at = |name: &str| format!(".{name}");
        let (was_required, is_required) = (old.required(), new.required());
        let mut added: Vec<_> =
            new.properties().filter(|(name, _)| old.property(name).is_none()).collect();

        for (name, before) in old.properties() {
            let Some(after) = new.property(name) else {
                match added.iter().position(|(_, after)| same_type(before, after)) {
                    Some(twin) => {
                        let message = format!("the field is now called {}", added.remove(twin).0);
                        self.report(&at(name), ChangeKind::FieldRenamed, message);
                    }
                    None => self.report(&at(name), ChangeKind::FieldRemoved, "the field is gone"),
                }
                continue;
            };
            match (was_required.contains(name.as_str()), is_required.contains(name.as_str())) {
                (true, false) => {
                    self.report(&at(name), ChangeKind::TurnedOptional, "it can now be absent")
                }
                (false, true) => {
                    self.report(&at(name), ChangeKind::Narrowed, "it is now always there")
                }
                _ => {}
            }
            self.descend(at(name), before, after);
        }

        for (name, after) in added {
            if old.schema["additionalProperties"] == false {
                self.report(
                    &at(name),
                    ChangeKind::TypeChanged,
                    "a new field in an object that allowed none",
                );
                continue;
            }
            self.report(&at(name), ChangeKind::FieldAdded, "a new field");
            // To an old client it is one more entry of the map.
            if let Some(before) = old.values() {
                self.descend(at(name), before, after);
            }
        }
        match (old.values(), new.values()) {
            (Some(before), Some(after)) => {
                self.keys(old, new);
                self.descend(at("*"), before, after);
            }
            (Some(_), None) => {
                self.report(&at("*"), ChangeKind::FieldRemoved, "the map's entries are gone")
            }
            (None, Some(_)) => self.report(&at("*"), ChangeKind::FieldAdded, "new map entries"),
            (None, None) => {}
        }
    }

    fn keys(&mut self, old: Form<'a>, new: Form<'a>) {
        match (old.keys(self.roots.0), new.keys(self.roots.1)) {
            (Some(before), Some(after)) => self.descend("{key}".into(), before, after),
            (Some(_), None) => {
                self.report("{key}", ChangeKind::TypeChanged, "it can now be any text")
            }
            (None, Some(_)) => {
                self.report("{key}", ChangeKind::Narrowed, "it is no longer any text")
            }
            (None, None) => {}
        }
    }
}

fn describe(forms: &[Form<'_>]) -> String {
    let mut kinds: Vec<_> = forms.iter().map(|form| form.describe()).collect();
    kinds.dedup();
    if kinds.is_empty() { "nothing".to_owned() } else { kinds.join(" or ") }
}
