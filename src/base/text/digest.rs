//! A short name for a piece of content.

use std::fmt::Write;

use sha1::{Digest, Sha1};

/// What git calls a file with these bytes.
pub fn blob_digest(bytes: &[u8]) -> String {
    digest(&[format!("blob {}\0", bytes.len()).as_bytes(), bytes])
}

/// The digest of a value as JSON.
pub fn digest_of(value: impl serde::Serialize) -> String {
    digest(&[&serde_json::to_vec(&value).unwrap_or_default()])
}

/// The SHA-1 of the parts joined end to end, as forty hex digits.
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
