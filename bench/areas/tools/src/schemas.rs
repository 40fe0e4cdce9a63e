//! Event schemas in the form that the derive gives them, before and after a change.

use serde_json::{Map, Value, json};

/// What the size counts, the exit status, and a maker that takes the size and whether to change.
pub type Shape = (&'static str, i32, fn(usize, bool) -> Value);

pub const SHAPES: [Shape; 6] = [
    ("events, one changed", 1, |size, changed| {
        let fields = |at| object([(format!("field{at}"), scalar(changed && at == 0))]);
        schema((0..size).map(|at| event(format!("E{at}"), fields(at))), [])
    }),
    ("events, all replaced", 1, |size, changed| {
        let fields = |at| object([(format!("field{at}{changed}"), scalar(false))]);
        schema((0..size).map(|at| event(format!("E{at}{changed}"), fields(at))), [])
    }),
    ("events that share as many types, unchanged", 0, |size, _| shared(size, false)),
    ("events that share as many types, one changed", 1, shared),
    ("types, each inside the last", 1, |size, changed| {
        let link = |at| match at + 1 {
            next if next < size => object([("next".into(), reference(next))]),
            _ => scalar(changed),
        };
        schema([event("E".into(), reference(0))], (0..size).map(link))
    }),
    ("tagged variants, each with a new field", 0, |size, changed| {
        let variant = |at| {
            let tag = ("kind".into(), json!({"type": "string", "const": format!("V{at}")}));
            let added = changed.then(|| ("added".into(), scalar(false)));
            object([tag, ("id".into(), scalar(false))].into_iter().chain(added))
        };
        let variants = json!({"anyOf": (0..size).map(variant).collect::<Value>()});
        schema([event("E".into(), reference(0))], [variants])
    }),
];

/// Every event holds the root of one tree of types.
fn shared(size: usize, changed: bool) -> Value {
    let node = |at: usize| {
        let children = [2 * at + 1, 2 * at + 2].into_iter().filter(|child| *child < size);
        let children = children.map(|child| (format!("child{child}"), reference(child)));
        object(children.chain([("id".into(), scalar(changed && at + 1 == size))]))
    };
    let events =
        (0..size).map(|at| event(format!("E{at}"), object([("tree".into(), reference(0))])));
    schema(events, (0..size).map(node))
}

fn schema(
    events: impl IntoIterator<Item = Value>,
    types: impl IntoIterator<Item = Value>,
) -> Value {
    let types: Map<_, _> = (0..).map(|at| format!("T{at}")).zip(types).collect();
    json!({"oneOf": Value::from_iter(events), "$defs": types})
}

fn event(name: String, data: Value) -> Value {
    let head = [("version".into(), json!({"const": 1})), ("type".into(), json!({"const": name}))];
    object(head.into_iter().chain([("data".into(), data)]))
}

fn object(fields: impl IntoIterator<Item = (String, Value)>) -> Value {
    let fields = Vec::from_iter(fields);
    let required: Value = fields.iter().map(|(name, _)| name.as_str()).collect();
    json!({"type": "object", "required": required, "properties": Map::from_iter(fields)})
}

fn reference(at: usize) -> Value {
    json!({"$ref": format!("#/$defs/T{at}")})
}

fn scalar(changed: bool) -> Value {
    json!({"type": if changed { "boolean" } else { "string" }})
}
