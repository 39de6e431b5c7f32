//! How a caller proves who they are.

use std::net::IpAddr;
use std::sync::{MutexGuard, PoisonError};

use onbeat_model::Refusal;
use serde::{Deserialize, Serialize};

use super::Scheduler;
use crate::secret;
use crate::store::accounts;
use crate::throttle::Throttle;

/// Someone who has proved who they are.
#[derive(Clone, Debug)]
pub struct Caller {
    name: String,
    origin: IpAddr,
}

/// What a browser's session remembers of a sign-in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignIn {
    account: i32,
    /// Changes with the password, which ends the sign-in.
    stamp: String,
}

impl Caller {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn origin(&self) -> IpAddr {
        self.origin
    }

    pub(super) fn executor(origin: IpAddr) -> Self {
        Self { name: "executor".to_owned(), origin }
    }
}

impl Scheduler {
    pub async fn sign_in(&self, name: &str, password: &str, from: IpAddr) -> Result<SignIn, Refusal> {
        let admitted = self.throttle().admit(from, self.now());
        admitted.map_err(|wait| Refusal::Throttled { seconds: wait.as_seconds_f32().ceil() as u32 })?;

        let account = accounts::by_name(self.0.store.readers(), name).await?;
        let (password, hash) =
            (password.to_owned(), account.as_ref().map(|account| account.password_hash.clone()));
        let turn = self.0.password_checks.clone().acquire_owned().await;
        let check = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            secret::verify_password(&password, hash.as_deref())
        });
        let is_right = check.await.unwrap_or(false);

        // What was typed as a name is recorded only if it is one: it may be a password in the wrong box.
        let caller = Caller {
            name: account.as_ref().map(|account| account.name.clone()).unwrap_or_default(),
            origin: from,
        };
        self.record(self.audit(&caller, if is_right { "sign_in" } else { "sign_in.failed" }, &caller.name))
            .await?;
        let account = account.filter(|_| is_right).ok_or(Refusal::WrongPassword)?;
        self.throttle().succeeded(from);
        Ok(SignIn { account: account.id, stamp: secret::fingerprint(&account.password_hash) })
    }

    /// Checks, for each request, that a sign-in still holds.
    pub async fn resume(&self, sign_in: &SignIn, from: IpAddr) -> Result<Caller, Refusal> {
        let account = accounts::get(self.0.store.readers(), sign_in.account).await?;
        let account = account.filter(|account| secret::fingerprint(&account.password_hash) == sign_in.stamp);
        Ok(Caller { name: account.ok_or(Refusal::Unauthenticated)?.name, origin: from })
    }

    pub fn accept_token(&self, token: &str, from: IpAddr) -> Result<Caller, Refusal> {
        let caller = Caller { name: "API token".to_owned(), origin: from };
        secret::matches(self.0.api_token.as_deref(), token).then_some(caller).ok_or(Refusal::Unauthenticated)
    }

    fn throttle(&self) -> MutexGuard<'_, Throttle> {
        self.0.throttle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
