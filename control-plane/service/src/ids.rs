//! Random names.

use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Caller, Error, Result};

/// Crockford's alphabet: nothing in it looks like anything else.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::Internal("the system has no random numbers".into()))?;
    Ok(bytes)
}

/// Short enough to type: 60 bits.
pub fn short() -> Result<String> {
    Ok(spell(&random_bytes::<12>()?))
}

/// 160 bits, enough for a secret.
pub fn long() -> Result<String> {
    Ok(spell(&random_bytes::<32>()?))
}

/// Each person has their own, so that nobody is given what another's request made. `given` is empty for none.
pub fn of_request(caller: &Caller, given: &str) -> Result<String> {
    Ok(format!("user/{}/{}", caller.name(), if given.is_empty() { short()? } else { given.to_owned() }))
}

/// As long as [`long`], and the same whenever the caller repeats their request about `subject`.
pub fn made_by_request(caller: &Caller, subject: &str, given: &str) -> Result<String> {
    let request = format!("{subject}/{}", of_request(caller, given)?);
    Ok(spell(digest(&SHA256, request.as_bytes()).as_ref()))
}

/// One letter for each byte.
pub fn spell(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()])).collect()
}
