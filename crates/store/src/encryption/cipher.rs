//! Seals and opens the texts that the database must be able to give back.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::{OnceLock, PoisonError, RwLock};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use onbeat_records::fingerprint;

use crate::stored::{Cause, Decoded};

/// A sealed text is this, its key's id, a colon, and in Base64 the nonce, the ciphertext and the tag.
const PREFIX: &str = "onbeat-aes256gcm:";
const ID_LENGTH: usize = 16;

/// A value of `ONBEAT_SECRET_KEY`. It is read from 64 hexadecimal digits.
#[derive(Clone)]
pub struct SecretKey([u8; 32]);

impl SecretKey {
    /// Names the key without giving it away.
    pub fn id(&self) -> String {
        let mut id = fingerprint(&format!("Onbeat's secret key {}", hex::encode(self.0)));
        id.truncate(ID_LENGTH);
        id
    }
}

impl FromStr for SecretKey {
    type Err = hex::FromHexError;

    fn from_str(digits: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(digits).map(Self)
    }
}

/// The keys that a server is started with.
#[derive(Clone, Default)]
pub struct SecretKeys {
    pub current: Option<SecretKey>,
    /// The key that `current` replaces.
    pub old: Option<SecretKey>,
}

/// A process that has not been given keys, such as a command that visits the database, seals and opens nothing.
#[derive(Default)]
pub struct Cipher {
    keys: OnceLock<Keys>,
    /// The id of the key with which the installation seals, as it was last read.
    in_use: RwLock<Option<String>>,
}

struct Keys {
    current_id: Option<String>,
    by_id: Vec<(String, RandomizedNonceKey)>,
}

impl Cipher {
    pub(super) fn set_keys(&self, keys: &SecretKeys) {
        let prepare = |key: &SecretKey| {
            let prepared = RandomizedNonceKey::new(&AES_256_GCM, &key.0);
            (key.id(), prepared.expect("AES-256 takes any 32 bytes"))
        };
        self.keys.get_or_init(|| Keys {
            current_id: keys.current.as_ref().map(SecretKey::id),
            by_id: keys.current.iter().chain(&keys.old).map(prepare).collect(),
        });
    }

    pub(super) fn is_set_up(&self) -> bool {
        self.keys.get().is_some()
    }

    /// The id of the key that this server wants the installation to use.
    pub fn current_key_id(&self) -> Option<&str> {
        self.keys.get()?.current_id.as_deref()
    }

    pub(super) fn has_key(&self, id: &str) -> bool {
        self.key(id).is_some()
    }

    fn key(&self, id: &str) -> Option<&RandomizedNonceKey> {
        let (_, key) = self.keys.get()?.by_id.iter().find(|(own, _)| own == id)?;
        Some(key)
    }

    pub(super) fn seal_with(&self, id: Option<String>) {
        *self.in_use.write().unwrap_or_else(PoisonError::into_inner) = id;
    }

    /// An empty list or object stays as it is, since it holds nothing and queries look for it.
    pub fn seal(&self, text: &str) -> String {
        let in_use = self.in_use.read().unwrap_or_else(PoisonError::into_inner);
        let key = in_use.as_ref().and_then(|id| Some((id, self.key(id)?)));
        let Some((id, key)) = key.filter(|_| !is_blank(text)) else {
            return text.to_owned();
        };
        let mut bytes = text.as_bytes().to_vec();
        let nonce = key
            .seal_in_place_append_tag(Aad::empty(), &mut bytes)
            .expect("AES-GCM seals any text that a row can hold");
        let sealed = BASE64_STANDARD.encode([nonce.as_ref(), &bytes[..]].concat());
        format!("{PREFIX}{id}:{sealed}")
    }

    /// A text that is not sealed passes through.
    pub(crate) fn open<'a>(&self, column: &str, stored: &'a str) -> Decoded<Cow<'a, str>> {
        let Some((id, sealed)) = split(stored) else {
            return Ok(stored.into());
        };
        let open = || {
            let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
            let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let text = self
                .key(id)?
                .open_in_place(nonce, Aad::empty(), rest)
                .ok()?;
            String::from_utf8(text.to_vec()).ok()
        };
        open()
            .map(Cow::Owned)
            .ok_or_else(|| Cause::undecryptable(column))
    }
}

/// Whether a stored text needs no sealing with the key of this id.
pub(super) fn is_sealed_with(id: &str, stored: &str) -> bool {
    is_blank(stored) || split(stored).is_some_and(|(own, _)| own == id)
}

fn is_blank(text: &str) -> bool {
    matches!(text, "" | "[]" | "{}")
}

fn split(stored: &str) -> Option<(&str, &str)> {
    stored.strip_prefix(PREFIX)?.split_once(':')
}

impl fmt::Debug for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cipher")
    }
}
