//! Signs in the people for whom the company's directory vouches.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use onbeat_directory::oidc::{Callback, Pending, SignedIn};
use onbeat_directory::{Directory, DirectoryError, Person};
use onbeat_model::{Action, Door, OperationError, SignInFailure, SignInMethods};
use onbeat_records::{AccountRecord, Clock};
use onbeat_store::{self as store, Db, Store};
use serde_json::json;

use super::auth::SignIn;
use super::directory_account::{self, Confirmation, RuleIndex};
use super::settings::SignInSettings;
use super::throttle::Throttle;
use super::users::audited_user;
use crate::audit;
use crate::caller::Caller;
use crate::workload::pause_for_call;

#[derive(Clone)]
pub struct CompanySignIn {
    store: Store,
    clock: Clock,
    pub(super) settings: SignInSettings,
    /// Anyone can bring about a failure at no cost, so this bounds how often each kind is audited.
    audited_failures: Arc<Mutex<Throttle>>,
}

impl CompanySignIn {
    pub(crate) fn new(store: Store, clock: Clock, settings: SignInSettings) -> Self {
        Self {
            store,
            clock,
            settings,
            audited_failures: Arc::default(),
        }
    }

    pub fn methods(&self) -> SignInMethods {
        self.settings.methods()
    }

    /// Gives the OpenID provider's address for a browser, and what the browser has to bring back.
    pub async fn begin(&self, from: IpAddr) -> Result<(String, Pending), OperationError> {
        let provider = self
            .settings
            .oidc()
            .ok_or(OperationError::Unauthenticated)?;
        match pause_for_call(provider.discover()).await? {
            Ok(client) => Ok(client.begin()),
            Err(error) => Err(self.refuse_stranger("", Door::Console, from, error).await),
        }
    }

    /// Signs in a browser that has come back from the OpenID provider.
    pub async fn finish(
        &self,
        pending: Option<Pending>,
        callback: &Callback,
        from: IpAddr,
    ) -> Result<SignIn, OperationError> {
        let provider = self
            .settings
            .oidc()
            .ok_or(OperationError::Unauthenticated)?;
        let SignedIn {
            person,
            refresh_token,
        } = match pause_for_call(provider.finish(pending, callback)).await? {
            Ok(signed_in) => signed_in,
            Err(error) => return Err(self.refuse_stranger("", Door::Console, from, error).await),
        };
        if refresh_token.is_none() {
            tracing::warn!(
                user = person.name,
                "the OpenID provider gave no refresh token, so this person cannot be rechecked, and their access ends after ONBEAT_DIRECTORY_GRACE"
            );
        }
        self.admit(person, refresh_token, Door::Console, from).await
    }

    /// Makes or renews the account of someone who has just proved to the directory who they are.
    pub(super) async fn admit(
        &self,
        person: Person,
        refresh_token: Option<String>,
        door: Door,
        from: IpAddr,
    ) -> Result<SignIn, OperationError> {
        let directory: &Directory = self
            .settings
            .directory
            .as_deref()
            .ok_or(OperationError::Unauthenticated)?;
        let now = self.clock.now();
        let confirmation = match Confirmation::new(directory, person, now, self.settings.grace) {
            Ok(confirmation) => confirmation,
            Err(error) => return Err(self.refuse_stranger("", door, from, error).await),
        };

        let db = self.store.write_with_edit_lock().await?;
        let sealed_token = refresh_token.map(|token| db.cipher().seal(&token));
        let known = confirmation.find_account(&db).await?;
        let name = known
            .as_ref()
            .map_or(confirmation.name(), |account| &account.name);
        let caller = Caller::without_rights(name, door, from);
        let outcome = match &known {
            Some(before) => {
                self.renew(&db, &caller, &confirmation, before, sealed_token)
                    .await?
            }
            None => {
                self.create(&db, &caller, &confirmation, sealed_token)
                    .await?
            }
        };
        let entry = match outcome {
            Ok(_) => audit::entry(now, &caller, Action::SignIn, name),
            Err(failure) => audit::entry(now, &caller, Action::FailedSignIn, name)
                .after(&json!({"cause": failure, "directory_groups": confirmation.groups()})),
        };
        store::audit::add(&db, entry).await?;
        store::commit(db).await?;
        Ok(outcome?)
    }

    /// Someone whom no rule admits gets no account, so that they cannot even occupy a name.
    async fn create(
        &self,
        db: &impl Db,
        caller: &Caller,
        confirmation: &Confirmation,
        sealed_token: Option<String>,
    ) -> store::Result<Result<SignIn, SignInFailure>> {
        let mut account = confirmation.new_account(&RuleIndex::read(db).await?);
        if !account.has_a_role() {
            return Ok(Err(SignInFailure::NoRule));
        }
        if !confirmation.has_free_name(db).await? {
            return Ok(Err(SignInFailure::NameTaken));
        }
        account.sealed_refresh_token = sealed_token;
        store::accounts::insert(db, &mut account).await?;
        let user = account.view(&store::groups::all(db).await?);
        let entry = audit::entry(self.clock.now(), caller, Action::CreateUser, &user.name);
        store::audit::add(db, entry.after(&audited_user(&user))).await?;
        Ok(Ok(SignIn::of(&account)))
    }

    /// What the directory has said is stored even if the sign-in is refused, so that the person's
    /// tokens lose the same roles.
    async fn renew(
        &self,
        db: &impl Db,
        caller: &Caller,
        confirmation: &Confirmation,
        before: &AccountRecord,
        sealed_token: Option<String>,
    ) -> store::Result<Result<SignIn, SignInFailure>> {
        let mut account = confirmation.renewed(db, before).await?;
        // Some providers give a refresh token only at the first consent.
        account.sealed_refresh_token = sealed_token.or(account.sealed_refresh_token.take());
        directory_account::save(db, self.clock.now(), caller, before, &mut account).await?;
        Ok(if !account.enabled {
            Err(SignInFailure::Disabled)
        } else if !account.has_a_role() {
            Err(SignInFailure::NoRule)
        } else {
            Ok(SignIn::of(&account))
        })
    }

    /// Audits a failure of someone who has not proved who they are, and gives the error for them.
    /// `name` is that of an account, or empty.
    pub(super) async fn refuse_stranger(
        &self,
        name: &str,
        door: Door,
        from: IpAddr,
        error: DirectoryError,
    ) -> OperationError {
        let DirectoryError { failure, detail } = error;
        let now = self.clock.now();
        let admitted = self
            .audited_failures
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .admit(from, failure.as_str(), now);
        if admitted.is_ok() {
            tracing::warn!(%failure, detail, %from, "a company sign-in failed");
            let caller = Caller::without_rights(name, door, from);
            let entry = audit::entry(now, &caller, Action::FailedSignIn, name)
                .after(&json!({"cause": failure, "detail": detail}));
            if let Err(error) = audit::record(&self.store, entry).await {
                return error;
            }
        }
        failure.into()
    }
}
