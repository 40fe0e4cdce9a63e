//! Each kind of change, before and after.

#![allow(dead_code, reason = "only the types are used")]

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wire_conformance::compat::{ChangeKind, EventSchema, Verdict, compare};
use wire_core::{WireEvent, WireValue};

/// The schema of the type called `E` among the items.
macro_rules! schema {
    ($($item:item)*) => {{
        $($item)*
        EventSchema::of::<E>().unwrap()
    }};
}

/// The schema of an event with these fields.
macro_rules! fields {
    ($($fields:tt)*) => {
        schema!(#[derive(WireEvent)] struct E { $($fields)* })
    };
}

/// The schema of an event whose field `v` is an enum with these variants.
macro_rules! variants {
    ($(#[$attribute:meta])* { $($variants:tt)* }) => {
        schema!(#[derive(WireValue)] $(#[$attribute])* enum V { $($variants)* } #[derive(WireEvent)] struct E { v: V })
    };
}

#[track_caller]
fn changes(old: EventSchema, new: EventSchema) -> Vec<String> {
    assert_eq!(compare(&old, &old), []);
    assert_eq!(compare(&new, &new), []);
    let line = |c: wire_conformance::compat::Change| {
        assert_eq!(c.fix.is_some(), c.verdict == Verdict::Breaking);
        format!("{:?} {:?} {} {}", c.verdict, c.kind, c.event, c.field).trim_end().to_owned()
    };
    compare(&old, &new).into_iter().map(line).collect()
}

#[test]
fn fields_that_come_and_go() {
    assert_eq!(changes(fields!(a: u8), fields!(a: u8, b: bool)), ["Safe FieldAdded E data.b"]);
    assert_eq!(
        changes(fields!(a: u8, b: bool), fields!(a: u8)),
        ["Breaking FieldRemoved E data.b"]
    );
    assert_eq!(changes(fields!(a: u8), fields!(b: u8)), ["Breaking FieldRenamed E data.a"]);
    assert_eq!(
        changes(fields!(#[wire(omit_if_none)] a: Option<u8>), fields!()),
        ["Breaking FieldRemoved E data.a"]
    );
}

#[test]
fn what_only_rust_sees_is_no_change() {
    #[derive(WireValue)]
    struct Inner {
        b: Box<str>,
    }
    let new = fields!(#[wire(flatten)] inner: Inner, #[doc = "New words."] #[wire(rename = "a")] z: u8, #[wire(skip)] c: u8);
    assert!(changes(fields!(a: u8, b: String), new).is_empty());
}

#[test]
fn nullable_and_optional() {
    let omitted = || fields!(#[wire(omit_if_none)] a: Option<u8>);
    assert_eq!(
        changes(fields!(a: u8), fields!(a: Option<u8>)),
        ["Breaking TurnedNullable E data.a"]
    );
    assert_eq!(changes(fields!(a: u8), omitted()), ["Breaking TurnedOptional E data.a"]);
    assert_eq!(changes(fields!(a: Option<u8>), fields!(a: u8)), ["Safe Narrowed E data.a"]);
    assert_eq!(changes(omitted(), fields!(a: u8)), ["Safe Narrowed E data.a"]);
    assert_eq!(
        changes(omitted(), fields!(a: Option<u8>)),
        ["Safe Narrowed E data.a", "Breaking TurnedNullable E data.a"]
    );
}

#[test]
fn changed_types() {
    let changed = |path: &str| [format!("Breaking TypeChanged E data.{path}")];
    assert_eq!(changes(fields!(a: u8), fields!(a: String)), changed("a"));
    assert_eq!(changes(fields!(a: u64), fields!(#[wire(string)] a: u64)), changed("a"));
    assert_eq!(changes(fields!(#[wire(string)] a: u64), fields!(a: String)), changed("a"));
    assert_eq!(changes(fields!(a: String), fields!(a: Value)), changed("a"));
    assert_eq!(changes(fields!(a: String), fields!(a: std::io::Error)), changed("a"));
    assert_eq!(changes(fields!(a: Vec<u16>), fields!(a: Vec<u8>)), changed("a"));
    assert_eq!(changes(fields!(a: Vec<u16>), fields!(a: Vec<bool>)), changed("a[]"));
    assert_eq!(changes(fields!(a: (u8, u8)), fields!(a: (u8, bool))), changed("a[1]"));
    assert_eq!(changes(fields!(a: (u8, u8)), fields!(a: (u8, u8, u8))), changed("a"));
    assert_eq!(
        changes(fields!(a: BTreeMap<u8, u8>), fields!(a: BTreeMap<u8, bool>)),
        changed("a.*")
    );
    assert_eq!(
        changes(fields!(a: Result<u8, String>), fields!(a: Result<bool, String>)),
        changed("a.ok")
    );
    assert_eq!(changes(fields!(a: Option<u8>), fields!(a: f64)), changed("a"));
    assert_eq!(changes(fields!(a: f64), fields!(a: u8)), ["Safe Narrowed E data.a"]);
    assert_eq!(changes(fields!(a: Value), fields!(a: String)), ["Safe Narrowed E data.a"]);
}

#[test]
fn the_keys_of_a_map_have_a_type() {
    use std::io::Error;
    type Map<K, V = u8> = BTreeMap<K, V>;
    let (changed, narrowed) =
        (["Breaking TypeChanged E data.a{key}"], ["Safe Narrowed E data.a{key}"]);
    assert_eq!(changes(fields!(a: Map<u8>), fields!(a: Map<String>)), changed);
    assert_eq!(changes(fields!(a: Map<u8>), fields!(a: Map<bool>)), changed);
    assert_eq!(changes(fields!(a: Map<u8, Error>), fields!(a: Map<i64, Error>)), changed);
    assert_eq!(changes(fields!(a: Map<u32>), fields!(a: Map<u8>)), narrowed);
    assert_eq!(changes(fields!(a: Map<String>), fields!(a: Map<u8>)), narrowed);
    assert_eq!(
        changes(fields!(#[wire(flatten)] a: Map<u8>), fields!(#[wire(flatten)] a: Map<String>)),
        ["Breaking TypeChanged E data{key}"]
    );

    #[derive(WireValue)]
    enum One {
        A,
    }
    #[derive(WireValue)]
    enum Two {
        A,
        B,
    }
    assert_eq!(
        changes(fields!(a: Map<One>), fields!(a: Map<Two>)),
        ["Breaking VariantAdded E data.a{key}"]
    );
}

#[test]
fn a_key_that_is_any_text_may_have_any_rust_type() {
    #[derive(WireValue)]
    struct Name(String);
    assert!(changes(fields!(a: BTreeMap<Name, u8>), fields!(a: BTreeMap<String, u8>)).is_empty());
    assert!(changes(fields!(a: BTreeMap<String, u8>), fields!(a: BTreeMap<Name, u8>)).is_empty());
    assert_eq!(
        changes(fields!(a: BTreeMap<Name, u8>), fields!(a: BTreeMap<u8, u8>)),
        ["Safe Narrowed E data.a{key}"]
    );
}

#[test]
fn a_file_without_key_types_and_lengths_fits_the_same_events() {
    #[derive(WireValue)]
    #[wire(untagged)]
    enum Alike {
        Numbers([u16; 2]),
        Words([String; 3]),
        Flags(BTreeMap<u8, bool>),
        Names(BTreeMap<u8, String>),
        Short { id: [u8; 4] },
        Long { id: [bool; 8] },
    }
    #[derive(WireValue)]
    enum Hash {
        Short([u8; 4]),
        Long([u8; 16]),
    }
    #[derive(WireEvent)]
    struct E {
        bytes: (Vec<u8>, [u8; 16], Option<[u8; 4]>, Hash),
        grid: [[f32; 2]; 2],
        alike: Alike,
        #[wire(flatten)]
        more: BTreeMap<u8, [u8; 4]>,
    }
    fn strip(schema: &mut Value) {
        if let Some(keywords) = schema.as_object_mut() {
            let is_tuple = keywords.contains_key("prefixItems");
            keywords
                .retain(|key, _| key != "propertyNames" && (is_tuple || !key.ends_with("Items")));
            keywords.values_mut().for_each(strip);
        }
        schema.as_array_mut().into_iter().flatten().for_each(strip);
    }
    let text = wire_core::schema::<E>().to_string();
    let mut old = text.replace("/Bytes16", "/Bytes").replace("/Bytes4", "/Bytes").parse().unwrap();
    strip(&mut old);
    let found = changes(EventSchema::try_from(old).unwrap(), EventSchema::of::<E>().unwrap());
    let keys = ["data{key}", "data.alike{key}", "data.alike{key}"];
    assert_eq!(found, keys.map(|place| format!("Safe Narrowed E {place}")));
}

#[test]
fn variants_that_look_alike_are_paired_in_order() {
    let old = variants!(#[wire(untagged)] { A(Vec<u16>), B(Vec<Option<String>>) });
    let new = variants!(#[wire(untagged)] { A(Vec<u16>), B(Vec<String>) });
    assert_eq!(changes(old, new), ["Safe Narrowed E data.v[]"]);
}

#[test]
fn an_array_keeps_its_length() {
    use std::io::Error;
    let changed = ["Breaking TypeChanged E data.a"];
    assert_eq!(changes(fields!(a: [u16; 2]), fields!(a: [u16; 3])), changed);
    assert_eq!(changes(fields!(a: [u16; 3]), fields!(a: [u16; 2])), changed);
    assert_eq!(changes(fields!(a: [u16; 2]), fields!(a: Vec<u16>)), changed);
    assert_eq!(changes(fields!(a: [Error; 2]), fields!(a: [Error; 3])), changed);
    assert!(changes(fields!(a: Vec<u16>), fields!(a: [u16; 2])).is_empty());
    assert!(changes(fields!(a: (u16, u16)), fields!(a: [u16; 2])).is_empty());

    let changed = ["Breaking TypeChanged E data.a.data"];
    assert_eq!(changes(fields!(a: [u8; 16]), fields!(a: [u8; 17])), changed);
    assert_eq!(changes(fields!(a: [u8; 16]), fields!(a: Vec<u8>)), changed);
    assert!(changes(fields!(a: Vec<u8>), fields!(a: [u8; 16])).is_empty());
}

#[test]
fn an_integer_may_not_outgrow_what_clients_hold() {
    let (wider, narrower) = (["Breaking TypeChanged E data.a"], ["Safe Narrowed E data.a"]);
    assert_eq!(changes(fields!(a: u8), fields!(a: u16)), wider);
    assert_eq!(changes(fields!(a: u32), fields!(a: u64)), wider);
    assert_eq!(changes(fields!(a: u64), fields!(a: i64)), wider);
    assert_eq!(changes(fields!(a: i32), fields!(a: u32)), wider);
    assert_eq!(changes(fields!(a: u64), fields!(a: u32)), narrower);
    assert_eq!(changes(fields!(a: i32), fields!(a: u16)), narrower);
    assert!(changes(fields!(a: usize), fields!(a: u64)).is_empty());
}

#[test]
fn a_new_variant_of_a_flattened_optional_enum_breaks() {
    macro_rules! flattened {
        ($($variants:tt)*) => {
            schema!(
                #[derive(WireValue)] #[wire(tag = "kind")] enum V { $($variants)* }
                #[derive(WireEvent)] struct E { id: u8, #[wire(flatten)] v: Option<V> }
            )
        };
    }
    assert_eq!(changes(flattened!(A, B), flattened!(A, B, C)), ["Breaking VariantAdded E data"]);
    assert_eq!(changes(flattened!(A, B), flattened!(A, B { x: u8 })), ["Safe FieldAdded E data.x"]);
}

#[test]
fn untagged_variants_are_paired_by_what_they_hold() {
    assert_eq!(
        changes(
            variants!(#[wire(untagged)] { Long { a: u8, b: u8 }, Short { a: u8 } }),
            variants!(#[wire(untagged)] { Long { a: u8, b: u8 }, Short { a: u8, c: bool } })
        ),
        ["Safe FieldAdded E data.v.c"]
    );
    let documented =
        variants!(#[wire(untagged)] { A(Vec<String>), #[doc = "Flags."] B(Vec<bool>) });
    assert!(
        changes(variants!(#[wire(untagged)] { A(Vec<String>), B(Vec<bool>) }), documented)
            .is_empty()
    );
}

#[test]
fn a_new_event_need_not_rise_to_excuse_a_removal() {
    let old = schema!(
        #[derive(WireEvent)]
        enum E {
            #[wire(version = 3)]
            A {
                x: u8,
            },
            B,
        }
    );
    let new = schema!(
        #[derive(WireEvent)]
        #[wire(version = 2)]
        enum E {
            B,
            C { y: bool },
        }
    );
    assert_eq!(
        changes(old, new),
        ["Versioned EventRemoved A", "Safe VersionRaised B", "Safe EventAdded C"]
    );
}

#[test]
fn enums() {
    let added = ["Breaking VariantAdded E data.v"];
    assert_eq!(changes(variants!({ A }), variants!({ A, B })), added);
    assert_eq!(changes(variants!({ A, B }), variants!({ A, C })), added);
    assert_eq!(changes(variants!({ A }), variants!({ A, B(u8) })), added);
    assert_eq!(changes(variants!({ A(u8) }), variants!({ A(u8), B(u8) })), added);
    assert_eq!(changes(variants!({ A, B }), variants!({ B })), ["Safe Narrowed E data.v"]);
    assert!(changes(variants!({ A, B(u8) }), variants!({ B(u8), A })).is_empty());
    assert_eq!(changes(variants!({ A }), fields!(v: String)), ["Breaking TypeChanged E data.v"]);
    assert_eq!(changes(fields!(v: String), variants!({ A })), ["Safe Narrowed E data.v"]);

    let tagged = || variants!(#[wire(tag = "kind")] { A { x: u8 }, B { x: u8 } });
    assert_eq!(
        changes(
            tagged(),
            variants!(#[wire(tag = "kind")] { A { x: u8 }, B { x: u8 }, C { x: u8 } })
        ),
        added
    );
    assert_eq!(
        changes(tagged(), variants!(#[wire(tag = "kind")] { B { x: bool }, A { x: u8, y: u8 } })),
        ["Safe FieldAdded E data.v.y", "Breaking TypeChanged E data.v.x"]
    );
}

#[test]
fn a_change_inside_a_recursive_type_is_reported_once() {
    macro_rules! tree {
        ($name:ident, $label:ty) => {
            schema!(
                #[derive(WireValue)]
                struct $name {
                    label: $label,
                    children: Vec<$name>,
                }
                #[derive(WireEvent)]
                struct E {
                    root: $name,
                }
            )
        };
    }
    assert_eq!(
        changes(tree!(Node, u8), tree!(Renamed, String)),
        ["Breaking TypeChanged E data.root.label"]
    );
}

#[test]
fn events_that_come_and_go() {
    let two = || {
        schema!(
            #[derive(WireEvent)]
            enum E {
                A { x: u8 },
                B,
            }
        )
    };
    let one = || {
        schema!(
            #[derive(WireEvent)]
            enum E {
                A { x: u8 },
            }
        )
    };
    assert_eq!(changes(one(), two()), ["Safe EventAdded B"]);
    assert_eq!(changes(two(), one()), ["Breaking EventRemoved B"]);
    assert_eq!(
        changes(
            two(),
            schema!(
                #[derive(WireEvent)]
                enum E {
                    C { x: u8 },
                    B,
                }
            )
        ),
        ["Breaking EventRenamed A"]
    );
    assert_eq!(
        changes(
            one(),
            schema!(
                #[derive(WireEvent)]
                enum E {}
            )
        ),
        ["Breaking EventRemoved A"]
    );
}

#[test]
fn only_the_version_of_the_broken_event_excuses_it() {
    let old = || {
        schema!(
            #[derive(WireEvent)]
            enum E {
                A { x: u8 },
                B,
            }
        )
    };
    assert_eq!(
        changes(
            old(),
            schema!(
                #[derive(WireEvent)]
                enum E {
                    #[wire(version = 2)]
                    A {},
                    B,
                }
            )
        ),
        ["Safe VersionRaised A", "Versioned FieldRemoved A data.x"]
    );
    assert_eq!(
        changes(
            old(),
            schema!(
                #[derive(WireEvent)]
                enum E {
                    A {},
                    #[wire(version = 2)]
                    B,
                }
            )
        ),
        ["Breaking FieldRemoved A data.x", "Safe VersionRaised B"]
    );
    assert_eq!(
        changes(
            old(),
            schema!(
                #[derive(WireEvent)]
                enum E {
                    #[wire(version = 2)]
                    C {
                        x: u8,
                    },
                    B,
                }
            )
        ),
        ["Versioned EventRenamed A"]
    );
    assert_eq!(
        changes(
            old(),
            schema!(
                #[derive(WireEvent)]
                #[wire(version = 2)]
                enum E {
                    B,
                }
            )
        ),
        ["Versioned EventRemoved A", "Safe VersionRaised B"]
    );
    assert_eq!(
        changes(
            schema!(
                #[derive(WireEvent)]
                #[wire(version = 2)]
                struct E;
            ),
            fields!()
        ),
        ["Breaking VersionLowered E"]
    );
}

#[test]
fn flat_events() {
    let old = || {
        schema!(
            #[derive(WireEvent)]
            #[wire(tag = "op")]
            enum E {
                A { x: u8 },
            }
        )
    };
    assert_eq!(
        changes(
            old(),
            schema!(
                #[derive(WireEvent)]
                #[wire(tag = "op")]
                enum E {
                    A {},
                }
            )
        ),
        ["Breaking FieldRemoved A x"]
    );
    assert_eq!(
        changes(
            old(),
            schema!(
                #[derive(WireEvent)]
                #[wire(tag = "op")]
                enum E {
                    B { x: u8 },
                }
            )
        ),
        ["Breaking EventRenamed A"]
    );
    let enveloped = compare(
        &old(),
        &schema!(
            #[derive(WireEvent)]
            enum E {
                A { x: u8 },
            }
        ),
    );
    assert!(enveloped.iter().any(|change| change.verdict == Verdict::Breaking));

    let agui = || EventSchema::of::<agui_observer::model::Event>().unwrap();
    assert!(changes(agui(), agui()).is_empty());
}

#[test]
fn long_and_looping_references_end() {
    let chain = |last: &str| {
        let link = |at: usize| json!({"type": "object", "properties": {"next": {"$ref": format!("#/$defs/{}", at + 1)}}});
        let mut definitions: serde_json::Map<_, _> =
            (0..20_000).map(|at| (at.to_string(), link(at))).collect();
        definitions
            .insert("20000".into(), json!({"anyOf": [{"$ref": "#/$defs/20000"}, {"type": last}]}));
        EventSchema::try_from(
            json!({"oneOf": [{"title": "E", "$ref": "#/$defs/0"}], "$defs": definitions}),
        )
        .unwrap()
    };
    let found = compare(&chain("string"), &chain("boolean"));
    assert_eq!(
        found.iter().map(|change| change.kind).collect::<Vec<_>>(),
        [ChangeKind::TypeChanged]
    );
    assert!(found[0].field.len() <= 400);
}

#[test]
fn a_change_in_a_shared_type_is_reported_for_each_event_that_reaches_it() {
    macro_rules! shared {
        ($id:ty) => {
            schema!(
                #[derive(WireValue)]
                struct Id($id);
                #[derive(WireValue)]
                struct Ring {
                    next: Option<Box<Link>>,
                }
                #[derive(WireValue)]
                struct Link {
                    ring: Ring,
                    id: Id,
                }
                #[derive(WireValue)]
                struct Same {
                    a: u8,
                }
                #[derive(WireEvent)]
                enum E {
                    A { link: Link },
                    B { same: Same },
                    C { same: Same, ring: Ring },
                    D { x: Id, y: Id },
                }
            )
        };
    }
    assert_eq!(
        changes(shared!(u8), shared!(String)),
        ["A data.link.id", "C data.ring.next.id", "D data.x", "D data.y"]
            .map(|place| format!("Breaking TypeChanged {place}"))
    );
}

#[test]
fn a_wider_string_type_or_a_128_bit_integer_is_a_break() {
    let broken = ["Breaking TypeChanged E data.a"];
    assert_eq!(changes(fields!(a: char), fields!(a: String)), broken);
    assert_eq!(changes(fields!(a: std::net::IpAddr), fields!(a: std::net::SocketAddr)), broken);
    assert_eq!(changes(fields!(a: u64), fields!(a: u128)), broken);
    assert_eq!(changes(fields!(a: i64), fields!(a: i128)), broken);
    assert_eq!(changes(fields!(a: i64), fields!(a: u64)), broken);
    assert_eq!(changes(fields!(a: u128), fields!(a: u64)), ["Safe Narrowed E data.a"]);
    assert!(changes(fields!(a: String), fields!(a: char)).is_empty());
}
