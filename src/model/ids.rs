//! Strongly typed identifiers.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

/// A SHA-1 or SHA-256 value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Oid {
    bytes: [u8; 32],
    len: u8,
}

/// The error for a string that is not a valid id.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a valid id")]
pub(crate) struct ParseIdError(String);

impl Oid {
    /// Wraps 20 or 32 bytes.
    pub(crate) fn new(raw: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes[..raw.len()].copy_from_slice(raw);
        Self { bytes, len: raw.len() as u8 }
    }

    /// Returns the raw bytes.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl FromStr for Oid {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let raw = hex::decode(text).ok().filter(|raw| matches!(raw.len(), 20 | 32));
        raw.map(|raw| Self::new(&raw)).ok_or_else(|| ParseIdError(text.into()))
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(self.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom);
        }
        match <&[u8]>::deserialize(deserializer)? {
            raw if matches!(raw.len(), 20 | 32) => Ok(Self::new(raw)),
            raw => Err(serde::de::Error::invalid_length(raw.len(), &"20 or 32 bytes")),
        }
    }
}

macro_rules! hashes {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) struct $name(pub Oid);

        impl $name {
            /// Returns the first seven hex digits, for display.
            #[allow(dead_code, reason = "not every id type is displayed")]
            pub(crate) fn short(&self) -> String {
                format!("{:.7}", self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                text.parse().map(Self)
            }
        }
    )*};
}

hashes! {
    /// A git tree.
    TreeId,
    /// A git commit.
    CommitId,
    /// A git blob.
    BlobId,
    /// The SHA-256 of a record's line.
    RecordId,
}

impl RecordId {
    /// Computes the id of the record stored as `line`.
    pub(crate) fn from_line(line: &[u8]) -> Self {
        Self(Oid::new(&Sha256::digest(line)))
    }
}

/// A task's id: its start date, a slug of its title and four random characters.
///
/// It is safe to use in a path, a ref name and a shell command.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TaskId(String);

impl TaskId {
    /// Makes the id of a task started on `date` (`YYYY-MM-DD`).
    pub(crate) fn new(date: &str, title: &str, nonce: &str) -> Self {
        let mut slug = String::new();
        for word in
            title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
        {
            if slug.len() + word.len() > 28 {
                break;
            }
            slug += &word.to_ascii_lowercase();
            slug.push('-');
        }
        Self(format!("{date}-{}{nonce}", if slug.is_empty() { "task-" } else { &slug }))
    }

    /// Makes an id that contains only a digest of `source`.
    pub(crate) fn from_digest(source: &str) -> Self {
        Self(format!("0000-00-00-task-{:.12}", hex::encode(Sha256::digest(source))))
    }

    /// Returns whether the id contains no word of a title.
    pub(crate) fn is_opaque(&self) -> bool {
        self.0[10..].strip_prefix("-task-").is_some_and(|nonce| !nonce.contains('-'))
    }

    /// Returns the id as a string slice.
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the `YYYY-MM-DD` prefix.
    pub(crate) fn date(&self) -> &str {
        &self.0[..10]
    }

    /// Returns the `YYYY-MM` prefix.
    pub(crate) fn month(&self) -> &str {
        &self.0[..7]
    }
}

impl TryFrom<String> for TaskId {
    type Error = ParseIdError;

    fn try_from(text: String) -> Result<Self, ParseIdError> {
        let has_valid_chars =
            text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
        let has_valid_shape =
            text.bytes().take(4).all(|b| b.is_ascii_digit()) && (12..=128).contains(&text.len());
        if has_valid_chars && has_valid_shape { Ok(Self(text)) } else { Err(ParseIdError(text)) }
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Returns whether `name` is a valid gate or artifact name, which is safe in a path and a shell
/// command.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// A change from one tree to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Change {
    /// The tree before the change.
    pub base: TreeId,
    /// The tree after the change.
    pub tree: TreeId,
}
