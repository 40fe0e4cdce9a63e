//! The compiler output for each misuse of a processor.

#[test]
fn structural_edits_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
