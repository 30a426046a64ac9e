fn main() {
    // A dependency exports C functions of its own, and a plugin exports only its entry symbol.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--exclude-libs,ALL");
}
