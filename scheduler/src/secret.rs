//! Tokens and passwords.

use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use argon2::{Algorithm, Argon2, Params, Version};
use rand::distr::{Alphanumeric, SampleString};
use rand::rand_core::UnwrapErr;
use rand::rngs::SysRng;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// One of OWASP's settings for Argon2id. Being above 32 MiB, the memory goes back to the system
/// after each use, where glibc would keep a smaller block.
const ARGON2_MEMORY_KIB: u32 = 46 * 1024;

pub(crate) const PASSWORD_LENGTH: usize = 20;

/// Letters and digits from the operating system's random source, at almost six bits each.
pub(crate) fn generate(length: usize) -> String {
    Alphanumeric.sample_string(&mut UnwrapErr(SysRng), length)
}

pub(crate) fn fingerprint(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// Takes the same time wherever the two differ. An unset token matches nothing.
pub(crate) fn matches(expected: Option<&str>, given: &str) -> bool {
    expected.is_some_and(|expected| Sha256::digest(expected).ct_eq(&Sha256::digest(given)).into())
}

fn argon2() -> Argon2<'static> {
    let params = Params::new(ARGON2_MEMORY_KIB, 1, 1, None)
        .expect("the parameters are constants within Argon2's bounds");
    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
}

/// Slow by design: call it off the async threads.
pub(crate) fn hash_password(password: &str) -> Result<String, argon2::password_hash::Error> {
    Ok(argon2().hash_password(password.as_bytes())?.to_string())
}

/// Slow by design, and as slow without a hash, so that the time does not tell which users exist.
pub(crate) fn verify_password(password: &str, hash: Option<&str>) -> bool {
    match hash {
        Some(hash) => argon2().verify_password(password.as_bytes(), hash).is_ok(),
        None => {
            _ = std::hint::black_box(hash_password(password));
            false
        }
    }
}
