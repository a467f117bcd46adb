//! Naming content by its hash.

use sha2::{Digest, Sha256};

/// The SHA-256 of `parts`, in hex. Lengths are mixed in, so moving a boundary changes it.
pub fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}
