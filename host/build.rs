//! The console's files are built into the program, so a change to one of them must build it again.

fn main() {
    println!("cargo::rerun-if-changed=console/site");
}
