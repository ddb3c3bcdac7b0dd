//! Links the program at a fixed address on Linux.
//!
//! A hook starts before every tool call. Moving the program to a random address would have the loader patch tens of
//! thousands of pointers each time, which is a third of a hook's cost.

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
