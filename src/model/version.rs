//! What a file holds, in a few bytes.

use serde::{Deserialize, Serialize};

use super::Time;

/// Names a file's content and mode: git's digest of its bytes, then `+l` for a link, `+x` for a program, or `+` and
/// unusual permissions in octal. A file whose content is not read has its size and time instead.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(Box<str>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileMode {
    Plain,
    Program,
    Link,
    Permissions(u32),
}

impl Version {
    pub fn of(digest: &str, mode: FileMode) -> Self {
        Self(format!("{digest}{}", mode.suffix()).into())
    }

    pub fn unread(size: u64, written: Time) -> Self {
        Self(format!("{size} bytes at {}", written.timestamp_micros()).into())
    }

    /// `None` if its content was not read.
    pub fn digest(&self) -> Option<&str> {
        self.0
            .split('+')
            .next()
            .filter(|digest| !digest.is_empty() && digest.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    /// Of a file's permissions, git keeps only whether its owner can run it.
    pub fn is_same_to_git(&self, other: &Self) -> bool {
        let kind = |version: &Self| (version.mode() == FileMode::Link, version.mode().bits() & 0o100);
        self.digest() == other.digest() && kind(self) == kind(other)
    }

    pub fn mode(&self) -> FileMode {
        FileMode::from_suffix(self.0.find('+').map_or("", |start| &self.0[start..]))
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl FileMode {
    /// `None` for a folder or a submodule.
    pub fn from_git(mode: &str) -> Option<Self> {
        [Self::Plain, Self::Program, Self::Link].into_iter().find(|own| own.in_git() == mode)
    }

    pub fn in_git(self) -> &'static str {
        match self {
            Self::Link => "120000",
            _ if self.bits() & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }

    /// For a regular file.
    pub fn from_bits(bits: u32) -> Self {
        match bits & 0o7777 {
            0o644 | 0o664 => Self::Plain,
            0o755 | 0o775 => Self::Program,
            bits => Self::Permissions(bits),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Plain => 0o644,
            Self::Program | Self::Link => 0o755,
            Self::Permissions(bits) => bits,
        }
    }

    pub fn suffix(self) -> String {
        match self {
            Self::Plain => String::new(),
            Self::Program => "+x".into(),
            Self::Link => "+l".into(),
            Self::Permissions(bits) => format!("+{bits:o}"),
        }
    }

    pub fn from_suffix(suffix: &str) -> Self {
        match suffix {
            "+x" => Self::Program,
            "+l" => Self::Link,
            other => u32::from_str_radix(other, 8).map_or(Self::Plain, Self::Permissions),
        }
    }
}
