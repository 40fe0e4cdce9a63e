//! The files of the `corpus` folder, embedded. A test holds this list to the folder.

macro_rules! embed {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../corpus/", $name, ".json"))),)*]
    };
}

/// Each file's name, without `.json`, and text.
pub(super) const FILES: &[(&str, &str)] = embed![
    "envelope/decode",
    "envelope/encode",
    "framing/read-jsonl",
    "framing/read-sse",
    "framing/write-sse",
    "event/malformed",
    "event/schema",
    "event/well-formed",
    "consumer/activity",
    "consumer/chunks",
    "consumer/lifecycle",
    "consumer/reasoning",
    "consumer/state",
    "consumer/subagents",
    "consumer/text",
    "consumer/tools",
    "consumer/unknown",
    "producer/advice",
    "producer/conforming",
    "producer/violations",
    "observer/a13n",
    "observer/a13n-order",
    "observer/a13n-processors",
    "observer/axio",
    "fragment/assemble",
    "fragment/split",
];
