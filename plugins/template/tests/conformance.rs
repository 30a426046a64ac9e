//! Runs `hydrant plugins test` on this crate, with the `hydrant` that is on the PATH or named in HYDRANT.

#[test]
fn passes_the_conformance_kit() -> hydrant_plugin::Result<()> {
    hydrant_plugin::testing::conformance(&[])
}
