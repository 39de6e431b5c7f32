//! The keys with which secrets and tokens are encrypted in the database.

use anyhow::{anyhow, bail};
use onbeat_store::{SecretKey, SecretKeys};

use super::blank::given;

#[derive(clap::Args)]
pub struct KeyOptions {
    /// Encrypts secrets and tokens in the database: 64 hexadecimal digits, as from `openssl rand -hex 32`
    #[arg(
        long,
        env = "ONBEAT_SECRET_KEY",
        value_name = "KEY",
        hide_env_values = true
    )]
    secret_key: Option<String>,
    /// The former key, while keys are being changed
    #[arg(
        long,
        env = "ONBEAT_OLD_SECRET_KEY",
        value_name = "KEY",
        hide_env_values = true
    )]
    old_secret_key: Option<String>,
}

impl KeyOptions {
    pub fn read(&self) -> anyhow::Result<SecretKeys> {
        let keys = SecretKeys {
            current: parse(&self.secret_key, "ONBEAT_SECRET_KEY")?,
            old: parse(&self.old_secret_key, "ONBEAT_OLD_SECRET_KEY")?,
        };
        if keys.old.is_some() && keys.current.is_none() {
            bail!("ONBEAT_OLD_SECRET_KEY needs ONBEAT_SECRET_KEY, the key that replaces it.");
        }
        Ok(keys)
    }
}

/// The parser's own error would quote a character of the key.
fn parse(digits: &Option<String>, setting: &str) -> anyhow::Result<Option<SecretKey>> {
    let key = given(digits).map(|digits| digits.parse()).transpose();
    key.map_err(|_| {
        anyhow!("{setting} must be 64 hexadecimal digits, as `openssl rand -hex 32` prints them.")
    })
}
