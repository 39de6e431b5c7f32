//! Turns a password, a session or a token into a [`Caller`].

use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use onbeat_model::{
    Action, AuditEvent, Door, InputError, OperationError, PasswordChange, UserId, check_password,
};
use onbeat_records::{AccountRecord, Clock, TokenRecord};
use onbeat_store::{self as store, SignInStore, Store};
use serde::{Deserialize, Serialize};

use super::passwords::{self, PasswordHasher};
use super::throttle::Throttle;
use crate::batching::BatchReader;
use crate::caller::Caller;
use crate::edit::Edits;
use crate::workload::{Party, identify};
use crate::{audit, secret};

/// What a session remembers of a sign-in. It is valid while the account's `epoch` stays the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignIn {
    account: UserId,
    epoch: i64,
}

impl SignIn {
    fn of(account: &AccountRecord) -> Self {
        Self {
            account: account.id,
            epoch: account.epoch,
        }
    }
}

pub struct Auth {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) edits: Edits,
    pub(crate) hasher: PasswordHasher,
    /// The administrator's token in the server's settings.
    pub(crate) api_token: Option<String>,
    /// Finds a personal token by its value, together with its owner.
    pub(crate) personal_tokens: BatchReader<String, (TokenRecord, AccountRecord)>,
    pub(crate) throttle: Mutex<Throttle>,
}

impl Auth {
    /// Gives the store in which the doors keep their sessions.
    pub fn session_store(&self) -> SignInStore {
        SignInStore(self.store.clone())
    }

    pub async fn sign_in(
        &self,
        name: &str,
        password: &str,
        door: Door,
        from: IpAddr,
    ) -> Result<SignIn, OperationError> {
        let account = store::accounts::by_name(self.store.readers(), name).await?;
        let enabled = account.as_ref().filter(|account| account.enabled);
        let is_correct = self.try_password(name, enabled, password, from).await?;

        // What was typed as the name is audited only if a user has that name. It may be a password
        // in the wrong box.
        let name = account.as_ref().map_or("", |account| &account.name);
        let caller = Caller::without_rights(name, door, from);
        let action = if is_correct {
            Action::SignIn
        } else {
            Action::FailedSignIn
        };
        let entry = audit::entry(self.clock.now(), &caller, action, name);
        audit::record(&self.store, entry).await?;
        match &account {
            Some(account) if is_correct => Ok(SignIn::of(account)),
            _ => Err(OperationError::WrongPassword),
        }
    }

    /// Checks that a sign-in is still valid. The doors call this for each request.
    pub async fn resume(&self, sign_in: &SignIn, from: IpAddr) -> Result<Caller, OperationError> {
        let account = store::accounts::get(self.store.readers(), sign_in.account)
            .await?
            .filter(|account| account.enabled && account.epoch == sign_in.epoch)
            .ok_or(OperationError::Unauthenticated)?;
        identify(Party::SignIns(account.id)).await?;
        Ok(Caller::signed_in(&account, from))
    }

    /// Accepts the server's API token, or a personal token that has not expired.
    pub async fn accept_token(&self, token: &str, from: IpAddr) -> Result<Caller, OperationError> {
        if secret::matches(self.api_token.as_deref(), token) {
            identify(Party::ServerToken).await?;
            return Ok(Caller::administrator(
                AuditEvent::SERVER_TOKEN,
                Door::Rest,
                from,
            ));
        }
        let (token, account) = self
            .personal_tokens
            .get(token.to_owned())
            .await?
            .filter(|(token, account)| token.expires_at > self.clock.now() && account.enabled)
            .ok_or(OperationError::Unauthenticated)?;
        identify(Party::Tokens(account.id)).await?;
        Ok(Caller::with_token(&account, &token, from))
    }

    /// Ends all of the user's sign-ins, and returns a new one to carry on with.
    pub async fn change_password(
        &self,
        caller: &Caller,
        change: &PasswordChange,
    ) -> Result<SignIn, OperationError> {
        let PasswordChange {
            current,
            new,
            revoke_tokens,
        } = change;
        let id = caller.acts_as.ok_or(OperationError::Forbidden)?;
        check_password(new).map_err(|error| error.at("new"))?;
        let before = store::accounts::get(self.store.readers(), id)
            .await?
            .ok_or(OperationError::Unauthenticated)?;
        let is_correct = self
            .try_password(&before.name, Some(&before), current, caller.origin)
            .await?;
        if !is_correct {
            return Err(InputError::WrongPassword.at("current").into());
        }
        let hash = self.hasher.hash(new).await?;

        let edit = self.edits.begin().await?;
        let mut account = store::accounts::get(&edit.db, id)
            .await?
            .filter(|account| account.epoch == before.epoch)
            .ok_or(OperationError::Unauthenticated)?;
        account.set_password(hash);
        store::accounts::update(&edit.db, &account).await?;
        let entry = audit::entry(edit.now(), caller, Action::ChangePassword, &account.name);
        edit.audit(entry).await?;
        if *revoke_tokens {
            super::tokens::revoke_all(&edit.db, edit.now(), caller, &account).await?;
        }
        edit.commit().await?;
        Ok(SignIn::of(&account))
    }

    /// Counts the try against the throttle, and returns whether the password is correct.
    async fn try_password(
        &self,
        name: &str,
        account: Option<&AccountRecord>,
        password: &str,
        from: IpAddr,
    ) -> Result<bool, OperationError> {
        let admitted = self.throttle().admit(from, name, self.clock.now());
        admitted.map_err(|wait| OperationError::Throttled {
            seconds: wait.as_seconds_f32().ceil() as u32,
        })?;
        let hash = account.map(|account| account.password_hash.clone());
        if !self.hasher.verify(password, hash).await {
            return Ok(false);
        }
        self.throttle().succeeded(from, name);
        if let Some(account) = account
            && passwords::is_imported(&account.password_hash)
        {
            self.rehash(account, password).await?;
        }
        Ok(true)
    }

    /// Replaces the hash of a digest from XXL-JOB with a hash of the password itself. No sign-in
    /// ends.
    async fn rehash(&self, before: &AccountRecord, password: &str) -> Result<(), OperationError> {
        let hash = self.hasher.hash(password).await?;
        let edit = self.edits.begin().await?;
        if let Some(mut account) = store::accounts::get(&edit.db, before.id).await?
            && account.password_hash == before.password_hash
        {
            account.password_hash = hash;
            store::accounts::update(&edit.db, &account).await?;
        }
        edit.commit().await
    }

    fn throttle(&self) -> MutexGuard<'_, Throttle> {
        self.throttle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
