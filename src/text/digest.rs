//! A short name for a piece of content.

use std::fmt::Write;

use sha1::{Digest, Sha1};

/// What git calls a file with these bytes.
pub fn blob_digest(bytes: &[u8]) -> String {
    digest(&[format!("blob {}\0", bytes.len()).as_bytes(), bytes])
}

/// Forty hex digits that change whenever the parts do.
pub fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Sha1::new();
    for part in parts {
        hasher.update(part);
    }
    let mut hex = String::with_capacity(40);
    for byte in hasher.finalize() {
        let _ = write!(hex, "{byte:02x}");
    }
    hex
}
