//! Compares each pair of types once, however many events share it.

use std::collections::HashMap;
use std::ptr;

use serde_json::Value;

use super::document::{Event, resolve};
use super::values::{Difference, Pair, Step, compare};

/// A chain of references can make a path as long as the file.
const LONGEST_PATH: usize = 400;

/// The pairs of types that were compared so far, between one old and one new schema.
pub(super) struct Graph<'a> {
    roots: (&'a Value, &'a Value),
    nodes: Vec<Node<'a>>,
    known: HashMap<[Identity; 2], usize>,
    walks: usize,
}

struct Node<'a> {
    pair: Pair<'a>,
    /// The paths start at this pair.
    found: Vec<Difference>,
    /// The ways to the pairs inside, but only those that lead to a difference.
    inner: Vec<(Step, usize)>,
    differs: bool,
    last_walk: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Union(*const Value),
    Nullable(*const Value),
    Container(*const Value, bool),
}

/// A pair that a walk has reached, and how.
struct Visit {
    node: usize,
    /// The earlier visit, and which of its ways was taken.
    from: Option<(usize, usize)>,
}

impl<'a> Graph<'a> {
    pub fn new(old: &'a Value, new: &'a Value) -> Self {
        Self { roots: (old, new), nodes: Vec::new(), known: HashMap::new(), walks: 0 }
    }

    /// How the fields of two events differ, the outermost first.
    pub fn differences(&mut self, old: Event<'a>, new: Event<'a>) -> Vec<Difference> {
        let (root, pair) = match old.version.is_some() && new.version.is_some() {
            true => ("data", Pair::Unions(old.fields(), new.fields())),
            false => ("", Pair::Unions(old.schema, new.schema)),
        };
        let first_new = self.nodes.len();
        let start = self.node(pair);
        self.expand(first_new);
        self.prune(first_new);
        self.walk(root, start)
    }

    fn node(&mut self, pair: Pair<'a>) -> usize {
        let key = match pair {
            Pair::Unions(old, new) => [identify(self.roots.0, old), identify(self.roots.1, new)],
            Pair::Containers(old, new) => {
                [old, new].map(|form| Identity::Container(form.schema, form.kind == "object"))
            }
        };
        *self.known.entry(key).or_insert_with(|| {
            let (found, inner) = (Vec::new(), Vec::new());
            self.nodes.push(Node { pair, found, inner, differs: false, last_walk: 0 });
            self.nodes.len() - 1
        })
    }

    /// Compares the nodes from `next` on, and those that this brings up.
    fn expand(&mut self, mut next: usize) {
        while let Some(node) = self.nodes.get(next) {
            let compared = compare(self.roots, node.pair);
            let inner = compared.inner.into_iter().map(|(step, pair)| (step, self.node(pair)));
            self.nodes[next].inner = inner.collect();
            self.nodes[next].found = compared.found;
            next += 1;
        }
    }

    /// Cuts the ways that lead to no difference from the nodes from `first` on.
    fn prune(&mut self, first: usize) {
        let mut outer = vec![Vec::new(); self.nodes.len() - first];
        let mut differing = Vec::new();
        for (at, node) in self.nodes.iter().enumerate().skip(first) {
            let mut differs = !node.found.is_empty();
            for &(_, inner) in &node.inner {
                match inner.checked_sub(first) {
                    Some(inner) => outer[inner].push(at),
                    None => differs |= self.nodes[inner].differs,
                }
            }
            differing.extend(differs.then_some(at));
        }
        while let Some(at) = differing.pop() {
            self.nodes[at].differs = true;
            differing.append(&mut outer[at - first]);
        }
        for at in first..self.nodes.len() {
            let mut inner = std::mem::take(&mut self.nodes[at].inner);
            inner.retain(|(_, inner)| self.nodes[*inner].differs);
            self.nodes[at].inner = inner;
        }
    }

    fn walk(&mut self, root: &str, start: usize) -> Vec<Difference> {
        self.walks += 1;
        let (mut visits, mut found) = (vec![Visit { node: start, from: None }], Vec::new());
        let mut at = 0;
        while let Some(visit) = visits.get(at) {
            let node = &mut self.nodes[visit.node];
            // A struct that recurs, or that the event uses twice, is reported once.
            let again = std::mem::replace(&mut node.last_walk, self.walks) == self.walks;
            if !(again && matches!(node.pair, Pair::Containers(..))) {
                let node = &self.nodes[visit.node];
                found.extend(node.found.iter().map(|difference| Difference {
                    field: self.path(root, &visits, at, &difference.field),
                    ..difference.clone()
                }));
                let ways = node.inner.iter().enumerate();
                visits.extend(ways.map(|(way, &(_, node))| Visit { node, from: Some((at, way)) }));
            }
            at += 1;
        }
        found
    }

    fn path(&self, root: &str, visits: &[Visit], mut at: usize, last: &str) -> String {
        let (mut steps, mut length) = (vec![last], last.len());
        while let Some((from, way)) = visits[at].from.filter(|_| length <= LONGEST_PATH) {
            let step = &self.nodes[visits[from].node].inner[way].0;
            steps.push(step);
            (at, length) = (from, length + step.len());
        }
        let path: String = steps.into_iter().chain([root]).rev().collect();
        match path.len().checked_sub(LONGEST_PATH) {
            Some(excess @ 1..) => format!("...{}", &path[path.ceil_char_boundary(excess + 3)..]),
            _ => path.trim_prefix('.').to_owned(),
        }
    }
}

/// All uses of a named type are the same, and so are all that make it nullable.
fn identify(root: &Value, schema: &Value) -> Identity {
    let target = |schema: &Value| resolve(root, schema["$ref"].as_str()?).map(ptr::from_ref);
    if let Some(target) = target(schema) {
        Identity::Union(target)
    } else if let Some([value, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null.as_object().is_some_and(|null| null.len() == 1)
        && null["type"] == "null"
        && let Some(target) = target(value)
    {
        Identity::Nullable(target)
    } else {
        Identity::Union(schema)
    }
}
