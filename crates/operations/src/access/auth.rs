//! Turns a password, a session or a token into a [`Caller`].

use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::TimeDelta;
use onbeat_model::{
    Action, AuditEvent, Conflict, Door, InputError, OperationError, PasswordChange,
    SecondFactorDraft, SecondFactorRemoval, SecondFactorSeed, SignInFailure, UserId,
    check_password,
};
use onbeat_records::{AccountRecord, Clock, CodeTries, SecondFactorRecord, TokenRecord};
use onbeat_store::{self as store, Db, SignInStore, Store};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::company::CompanySignIn;
use super::passwords::{self, PasswordHasher};
use super::second_factor::Seed;
use super::throttle::Throttle;
use super::users::remove_second_factor;
use crate::batching::BatchReader;
use crate::caller::Caller;
use crate::edit::Edits;
use crate::workload::{Party, identify, pause_for_call};
use crate::{audit, secret};

/// What a session remembers of a sign-in. It is valid while the account's `epoch` stays the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignIn {
    account: UserId,
    epoch: i64,
}

impl SignIn {
    pub(super) fn of(account: &AccountRecord) -> Self {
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
    pub(crate) company: CompanySignIn,
}

impl Auth {
    /// Gives the store in which the doors keep their sessions.
    pub fn session_store(&self) -> SignInStore {
        SignInStore(self.store.clone())
    }

    /// Signs in a local user or, with LDAP, someone from the directory. `code` is that of the second
    /// factor: blank if none has been typed, and `None` at a door that cannot ask for one.
    pub async fn sign_in(
        &self,
        name: &str,
        password: &str,
        code: Option<&str>,
        door: Door,
        from: IpAddr,
    ) -> Result<SignIn, OperationError> {
        let mut account = store::accounts::by_name(self.store.readers(), name).await?;
        let mut name = name.to_owned();
        // A directory takes full-width letters for ASCII ones, so a local user's name must match them too.
        if account.is_none() && !name.is_ascii() {
            let narrow = onbeat_model::normalize(&name);
            account = store::accounts::by_name(self.store.readers(), &narrow).await?;
            if account.is_some() {
                name = narrow;
            }
        }
        let name = name.as_str();
        let local = account
            .as_ref()
            .filter(|account| account.directory.is_none());
        // What was typed as the name is audited only if a user has that name. It may be a password
        // in the wrong box.
        let known_name = account.as_ref().map_or("", |account| &account.name);
        let caller = Caller::without_rights(known_name, door, from);

        let enabled = local.filter(|account| account.enabled);
        if self.try_password(name, enabled, password, from).await?
            && let Some(account) = enabled
        {
            let outcome = self.admit_local(account, code).await;
            self.audit_sign_in(&caller, outcome.as_ref().err()).await?;
            return outcome.map(|()| SignIn::of(account));
        }
        // A local administrator never waits for the directory, which never sees their password.
        if let Some(ldap) = self.company.settings.ldap()
            && !local.is_some_and(|account| account.admin)
        {
            match pause_for_call(ldap.authenticate(name, password)).await? {
                Ok(Some(person)) => {
                    // This proves nothing about a local user of the same name, whose tries still count.
                    if local.is_none() {
                        self.throttle().succeeded(from, name);
                    }
                    return self.company.admit(person, None, door, from).await;
                }
                Err(error) if local.is_none() => {
                    // An outage must not use up the tries of an office, where an administrator may sit.
                    if error.failure == SignInFailure::DirectoryDown {
                        self.throttle().withdraw(from, name);
                    }
                    return Err(self
                        .company
                        .refuse_stranger(known_name, door, from, error)
                        .await);
                }
                Ok(None) | Err(_) => {}
            }
        }
        self.audit_sign_in(&caller, Some(&OperationError::WrongPassword))
            .await?;
        Err(OperationError::WrongPassword)
    }

    /// Decides about a local user whose password is right.
    async fn admit_local(
        &self,
        account: &AccountRecord,
        code: Option<&str>,
    ) -> Result<(), OperationError> {
        if !self.company.settings.lets_sign_in(account) {
            return Err(SignInFailure::PasswordsOff.into());
        }
        if account.second_factor.is_none() {
            return Ok(());
        }
        let code = code.ok_or(SignInFailure::CodeImpossible)?;
        if code.trim().is_empty() {
            return Err(SignInFailure::CodeNeeded.into());
        }
        // The lock lets only one of two requests with the same code succeed, on any server.
        let db = self.store.write_with_edit_lock().await?;
        let mut account = unchanged_account(&db, account).await?;
        let seed = store::accounts::open_second_factor_seed(&db, &account)?;
        let Some((factor, seed)) = account.second_factor.as_mut().zip(seed) else {
            return Ok(());
        };
        let seed = Seed::parse(&seed).ok_or(SignInFailure::WrongCode)?;
        let is_right = seed
            .try_code(&mut factor.tries, code, self.clock.now())
            .map_err(throttled)?;
        store::accounts::update(&db, &account).await?;
        store::commit(db).await?;
        is_right
            .then_some(())
            .ok_or(SignInFailure::WrongCode.into())
    }

    async fn audit_sign_in(
        &self,
        caller: &Caller,
        error: Option<&OperationError>,
    ) -> Result<(), OperationError> {
        let entry = |action| audit::entry(self.clock.now(), caller, action, caller.name());
        let entry = match error {
            None => entry(Action::SignIn),
            Some(OperationError::WrongPassword) => entry(Action::FailedSignIn),
            // Being asked for the code is a step of every such sign-in, and no failure.
            Some(OperationError::SignIn(failure)) if *failure != SignInFailure::CodeNeeded => {
                entry(Action::FailedSignIn).after(&json!({"cause": failure}))
            }
            Some(_) => return Ok(()),
        };
        audit::record(&self.store, entry).await
    }

    /// Checks that a sign-in is still valid. The doors call this for each request.
    pub async fn resume(&self, sign_in: &SignIn, from: IpAddr) -> Result<Caller, OperationError> {
        let account = store::accounts::get(self.store.readers(), sign_in.account)
            .await?
            .filter(|account| account.epoch == sign_in.epoch && account.is_usable(self.clock.now()))
            .filter(|account| self.company.settings.lets_sign_in(account))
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
        let now = self.clock.now();
        let (token, account) = self
            .personal_tokens
            .get(token.to_owned())
            .await?
            .filter(|(token, account)| token.expires_at > now && account.is_usable(now))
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
        let before = self.own_local_account(caller).await?;
        check_password(new).map_err(|error| error.at("new"))?;
        self.require_password(caller, &before, current, "current")
            .await?;
        let hash = self.hasher.hash(new).await?;

        let edit = self.edits.begin().await?;
        let mut account = unchanged_account(&edit.db, &before).await?;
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

    pub async fn offer_second_factor(
        &self,
        caller: &Caller,
    ) -> Result<SecondFactorSeed, OperationError> {
        Seed::offer(&self.own_local_account(caller).await?.name)
    }

    /// Sets or replaces the caller's second factor. That ends all of their sign-ins, which were made
    /// without it, and returns a new one to carry on with.
    pub async fn set_second_factor(
        &self,
        caller: &Caller,
        draft: &SecondFactorDraft,
    ) -> Result<SignIn, OperationError> {
        let SecondFactorDraft {
            password,
            seed,
            code,
        } = draft;
        let before = self.own_local_account(caller).await?;
        let seed = Seed::parse(seed).ok_or(InputError::BadSeed.at("seed"))?;
        let now = self.clock.now();
        let last_step = seed
            .step_of(code, now)
            .ok_or(InputError::WrongCode.at("code"))?;
        self.require_password(caller, &before, password, "password")
            .await?;

        let edit = self.edits.begin().await?;
        let mut account = unchanged_account(&edit.db, &before).await?;
        account.second_factor = Some(SecondFactorRecord {
            sealed_seed: edit.db.cipher().seal(&seed.to_base32()),
            tries: CodeTries {
                last_step,
                wrong: 0,
                last_try_at: now,
            },
        });
        account.epoch += 1;
        store::accounts::update(&edit.db, &account).await?;
        edit.audit(audit::entry(
            now,
            caller,
            Action::SetSecondFactor,
            &account.name,
        ))
        .await?;
        edit.commit().await?;
        Ok(SignIn::of(&account))
    }

    pub async fn remove_second_factor(
        &self,
        caller: &Caller,
        removal: &SecondFactorRemoval,
    ) -> Result<(), OperationError> {
        let before = self.own_local_account(caller).await?;
        self.require_password(caller, &before, &removal.password, "password")
            .await?;
        let edit = self.edits.begin().await?;
        let mut account = unchanged_account(&edit.db, &before).await?;
        remove_second_factor(&edit.db, edit.now(), caller, &mut account).await?;
        edit.commit().await
    }

    async fn own_local_account(&self, caller: &Caller) -> Result<AccountRecord, OperationError> {
        let id = caller.acts_as.ok_or(OperationError::Forbidden)?;
        let account = store::accounts::get(self.store.readers(), id)
            .await?
            .ok_or(OperationError::Unauthenticated)?;
        match account.directory {
            Some(_) => Err(Conflict::DirectoryAccount.into()),
            None => Ok(account),
        }
    }

    async fn require_password(
        &self,
        caller: &Caller,
        account: &AccountRecord,
        password: &str,
        field: &str,
    ) -> Result<(), OperationError> {
        let is_correct = self
            .try_password(&account.name, Some(account), password, caller.origin)
            .await?;
        is_correct
            .then_some(())
            .ok_or_else(|| InputError::WrongPassword.at(field).into())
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
        admitted.map_err(throttled)?;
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

/// Reads an account again, and fails if the password that was checked no longer counts.
async fn unchanged_account(
    db: &impl Db,
    before: &AccountRecord,
) -> Result<AccountRecord, OperationError> {
    store::accounts::get(db, before.id)
        .await?
        .filter(|account| account.epoch == before.epoch)
        .ok_or(OperationError::Unauthenticated)
}

fn throttled(wait: TimeDelta) -> OperationError {
    OperationError::Throttled {
        seconds: wait.as_seconds_f32().ceil() as u32,
    }
}
