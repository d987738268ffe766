//! What the control plane's key is for. A copy of the database alone gives no credential away.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;

use crate::{Error, Result, ids};

pub const KEY_BYTES: usize = 32;

pub fn new_key() -> Result<[u8; KEY_BYTES]> {
    ids::random_bytes()
}

/// The kinds of rows that hold a sealed value. A change of the key must reach each. The words are part of every seal.
#[derive(Clone, Copy, strum::Display)]
pub enum Sealed {
    #[strum(to_string = "secret")]
    Secret,
    #[strum(to_string = "account")]
    Account,
    #[strum(to_string = "repositories")]
    Repository,
    #[strum(to_string = "trackers")]
    Tracker,
    #[strum(to_string = "triggers")]
    Trigger,
    #[strum(to_string = "notifiers")]
    Notifier,
}

impl Sealed {
    pub fn place(self, project: &str, name: &str) -> String {
        format!("{self}/{project}/{name}")
    }
}

pub struct Vault {
    sealing: LessSafeKey,
    deriving: hmac::Key,
}

impl Vault {
    pub fn new(key: &[u8; KEY_BYTES]) -> Result<Self> {
        let subkey = |purpose: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), purpose.as_bytes());
        let sealing = UnboundKey::new(&AES_256_GCM, subkey("sealing").as_ref()).map_err(|_| cipher_failed())?;
        let deriving = hmac::Key::new(hmac::HMAC_SHA256, subkey("deriving").as_ref());
        Ok(Self { sealing: LessSafeKey::new(sealing), deriving })
    }

    /// `place` names the row, so that a sealed value cannot be moved to another.
    pub fn seal(&self, place: &str, secret: &str) -> Result<Vec<u8>> {
        let nonce = ids::random_bytes::<NONCE_LEN>()?;
        let mut sealed = secret.as_bytes().to_vec();
        self.sealing
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(place), &mut sealed)
            .map_err(|_| cipher_failed())?;
        Ok([&nonce[..], &sealed].concat())
    }

    /// `None` if it was sealed with another key or for another place.
    pub fn open(&self, place: &str, sealed: &[u8]) -> Option<String> {
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut buffer = ciphertext.to_vec();
        let plain = self.sealing.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), &mut buffer);
        String::from_utf8(plain.ok()?.to_vec()).ok()
    }

    /// A secret that is the same for the same seed, and that only this control plane can make.
    pub fn derive(&self, seed: &str) -> String {
        ids::spell(hmac::sign(&self.deriving, seed.as_bytes()).as_ref())
    }
}

fn cipher_failed() -> Error {
    Error::Internal("the cipher refused its input".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_with_its_key_and_in_its_place() {
        let vault = Vault::new(&[1; KEY_BYTES]).unwrap();
        let sealed = vault.seal("web/main", "dummy-key").unwrap();
        assert_eq!(vault.open("web/main", &sealed).as_deref(), Some("dummy-key"));
        assert_eq!(vault.open("other/main", &sealed), None);
        assert_eq!(Vault::new(&[2; KEY_BYTES]).unwrap().open("web/main", &sealed), None);
    }
}
