//! Seeded, varied inputs.

pub use fastrand::Rng;

const WORDS: &[&str] = &[
    "the",
    "a",
    "of",
    "to",
    "and",
    "in",
    "is",
    "that",
    "it",
    "file",
    "test",
    "value",
    "return",
    "stream",
    "request",
    "function",
    "because",
    "configuration",
    "implementation",
    "42",
    "2027",
];
const MARKS: &[&str] = &[".", ",", ":", "\n", "\n\n", " \"", "\"", " `", "**", "é", "潮汐", "🙂"];

/// A model's token: mostly a short word, at times punctuation, an escape or non-ASCII.
pub fn token(rng: &mut Rng) -> String {
    if rng.u8(..6) == 0 { pick(rng, MARKS).to_owned() } else { format!(" {}", pick(rng, WORDS)) }
}

pub fn word(rng: &mut Rng) -> &'static str {
    pick(rng, WORDS)
}

/// About `size` bytes that look like a program: indented lines, with some quotes and backslashes.
pub fn source_code(rng: &mut Rng, size: usize) -> String {
    let mut text = String::new();
    while text.len() < size {
        let (a, b, c) = (pick(rng, WORDS), pick(rng, WORDS), pick(rng, WORDS));
        text += &"    ".repeat(rng.usize(..4));
        text += &match rng.u8(..10) {
            0 => format!("println!(\"{a} {b}: {{}}\\n\", {c});\n"),
            1 => {
                format!("// The {a} {b} must follow the {c}, or nothing that comes later holds.\n")
            }
            2 => "}\n".to_owned(),
            3 => format!("if self.{a}.contains(\"{b}\") {{\n"),
            _ => format!("let {a}_{b} = self.{c}.iter().map(|{a}| {a}.{b}()).collect();\n"),
        };
    }
    text
}

/// An id as long as a UUID.
pub fn id(rng: &mut Rng) -> String {
    (0..36).map(|at| if matches!(at, 8 | 13 | 18 | 23) { '-' } else { rng.digit(16) }).collect()
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}
