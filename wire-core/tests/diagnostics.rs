//! The compiler output for each misuse of the derives.

#[test]
fn each_misuse_has_its_own_compile_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
