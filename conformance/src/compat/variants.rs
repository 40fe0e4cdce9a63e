//! Finds the old form as which a client would read a value of a new form.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::Value;

use super::form::{Form, is_tag};

/// The forms of an old union, indexed so that a large enum is not searched for each variant.
pub(super) struct Variants<'f, 'a> {
    forms: &'f [Form<'a>],
    constants: HashMap<&'a Value, usize>,
    /// The objects with a property, by its name and, if it is a tag, its value.
    by_property: HashMap<&'a str, HashMap<Option<&'a Value>, Vec<usize>>>,
    /// What is neither a constant nor an object with properties.
    plain: Vec<usize>,
    pub objects: usize,
}

impl<'f, 'a> Variants<'f, 'a> {
    pub fn of(forms: &'f [Form<'a>]) -> Self {
        let (mut constants, mut plain) = (HashMap::new(), Vec::new());
        let mut by_property = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for (at, form) in forms.iter().enumerate() {
            if let Some(constant) = form.constant {
                constants.insert(constant, at);
            } else if form.kind != "object" || form.properties().next().is_none() {
                plain.push(at);
            } else {
                for (name, property) in form.properties() {
                    let tag = is_tag(property).then(|| &property["const"]);
                    by_property.entry(name.as_str()).or_default().entry(tag).or_default().push(at);
                }
            }
        }
        Self { forms, constants, by_property, plain, objects: count_objects(forms) }
    }

    pub fn has_constants(&self) -> bool {
        !self.constants.is_empty()
    }

    /// The position of the counterpart of `new`, which is among `new_objects` objects. The forms
    /// that are `used` already have one.
    pub fn counterpart(&self, new: Form<'a>, new_objects: usize, used: &[bool]) -> Option<usize> {
        if let Some(at) = new.constant.and_then(|constant| self.constants.get(constant)) {
            return Some(*at);
        }
        let is_choice = new_objects > 1 || self.objects > 1;
        // A client picks a variant by its tag, so one without that tag is no candidate.
        let is_old_tag = |name: &str| {
            self.by_property.get(name).is_some_and(|values| values.keys().any(Option::is_some))
        };
        let tags: Vec<_> =
            new.properties().filter(|(name, schema)| is_tag(schema) && is_old_tag(name)).collect();

        let mut candidates = self.plain.clone();
        match tags.first() {
            _ if new.kind != "object" => {}
            _ if !is_choice => candidates = (0..self.forms.len()).collect(),
            Some((name, tag)) => {
                let values = &self.by_property[name.as_str()];
                let agreeing = [values.get(&Some(&tag["const"])), values.get(&None)];
                candidates.extend(agreeing.into_iter().flatten().flatten());
            }
            None => {
                let sharing =
                    new.properties().filter_map(|(name, _)| self.by_property.get(&**name));
                candidates.extend(sharing.flat_map(HashMap::values).flatten());
            }
        }

        let likeness = |old: Form<'_>| match (old.kind, new.kind) {
            _ if old.constant.is_some() => None,
            ("any", _) | ("number", "integer") => Some((false, 0)),
            (old, new) if old != new => None,
            _ if same_type(old.schema, new.schema) => Some((true, usize::MAX)),
            ("object", _) if is_choice => {
                let tags_agree = tags.iter().all(|(name, tag)| {
                    old.property(name)
                        .is_some_and(|own| !is_tag(own) || own["const"] == tag["const"])
                });
                let shared =
                    old.properties().filter(|(name, _)| new.property(name).is_some()).count();
                let has_no_keys = old.properties().next().is_none();
                let is_whole = old.required().iter().all(|name| new.property(name).is_some());
                (tags_agree && (shared > 0 || has_no_keys))
                    .then_some((is_whole && shared > 0, shared))
            }
            _ => Some((new.loosens(old).is_none(), 1)),
        };

        // Untagged variants may differ only further in. They are paired in order.
        let rank = |at: usize| Some((likeness(self.forms[at])?, !used[at], Reverse(at)));
        candidates.into_iter().filter_map(rank).max().map(|(.., Reverse(at))| at)
    }
}

pub(super) fn count_objects(forms: &[Form<'_>]) -> usize {
    forms.iter().filter(|form| form.kind == "object").count()
}

pub(super) fn same_type(a: &Value, b: &Value) -> bool {
    match (a.as_object(), b.as_object()) {
        (Some(a), Some(b)) => {
            let within = |a: &serde_json::Map<_, _>, b: &serde_json::Map<_, _>| {
                a.iter().all(|(key, value)| key == "description" || b.get(key) == Some(value))
            };
            within(a, b) && within(b, a)
        }
        _ => a == b,
    }
}
