//! Asks the directory whether the people who have accounts are still there, and in which groups.

use std::net::Ipv4Addr;

use futures_util::{StreamExt, stream};
use onbeat_directory::oidc::{self, Renewal};
use onbeat_directory::{Directory, DirectoryError, Person, ldap};
use onbeat_model::{Action, DirectoryKind, Door, SignInFailure, Span};
use onbeat_records::{AccountRecord, Clock, DirectoryRecord};
use onbeat_store::{self as store, Db, Store, StoreError};

use super::directory_account::{self, Confirmation};
use super::settings::SignInSettings;
use super::tokens::revoke_all;
use crate::audit;
use crate::caller::Caller;

const CONCURRENT_RENEWALS: usize = 4;

/// One server of a cluster does this, since a refresh token may be good for only one use.
pub struct DirectoryRecheck {
    pub store: Store,
    pub clock: Clock,
    pub settings: SignInSettings,
}

#[derive(Debug, thiserror::Error)]
enum RecheckError {
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// An account, with its entry as it was when the round began.
struct Due {
    account: AccountRecord,
    entry: DirectoryRecord,
}

enum Finding {
    Present(Person),
    Disowned,
    /// The person's access stops now, and comes back if a later round finds them.
    Doubted,
    Unknown(DirectoryError),
}

impl DirectoryRecheck {
    /// Gives the time from one round to the next, or `None` if there is no directory.
    pub fn interval(&self) -> Option<Span> {
        self.settings
            .directory
            .as_ref()
            .map(|_| self.settings.recheck)
    }

    /// Checks everyone once. Whoever cannot be checked stays as they are, until their last
    /// confirmation runs out.
    pub async fn run_round(&self) {
        let Some(directory) = self.settings.directory.as_deref() else {
            return;
        };
        let errors = self
            .check_all(directory)
            .await
            .unwrap_or_else(|error| vec![error]);
        if let Some(error) = errors.first() {
            tracing::warn!(
                %error,
                failures = errors.len(),
                "the directory could not confirm everyone; their access is suspended once ONBEAT_DIRECTORY_GRACE has passed"
            );
        }
    }

    /// Gives the errors that concern single people.
    async fn check_all(&self, directory: &Directory) -> Result<Vec<RecheckError>, RecheckError> {
        let accounts = store::accounts::all(self.store.readers()).await?;
        let due = accounts.into_iter().filter_map(|account| {
            let entry = account.directory.clone()?;
            let is_due = entry.issuer == directory.issuer() && entry.valid_until.is_some();
            is_due.then_some(Due { account, entry })
        });
        let mut due: Vec<_> = due.collect();
        if due.is_empty() {
            return Ok(Vec::new());
        }
        // A round that is cut short must not leave out the same people each time.
        due.sort_by_key(|due| due.entry.confirmed_at);
        match directory {
            Directory::Ldap(client) => self.search_all(directory, client, due).await,
            Directory::Oidc(provider) => {
                let client = provider.discover().await?;
                let renewals: Vec<_> = due
                    .into_iter()
                    .map(|due| self.renew(directory, &client, due))
                    .collect();
                let outcomes: Vec<_> = stream::iter(renewals)
                    .buffer_unordered(CONCURRENT_RENEWALS)
                    .collect()
                    .await;
                Ok(outcomes.into_iter().filter_map(Result::err).collect())
            }
        }
    }

    async fn search_all(
        &self,
        directory: &Directory,
        client: &ldap::Client,
        due: Vec<Due>,
    ) -> Result<Vec<RecheckError>, RecheckError> {
        let mut connection = client.connect().await?;
        let everyone = due.len();
        let mut errors = Vec::new();
        let mut missing = Vec::new();
        for due in due {
            let finding = match connection.find_by_subject(&due.entry.subject).await {
                Ok(Some(person)) => Finding::Present(person),
                Ok(None) => {
                    missing.push(due);
                    continue;
                }
                Err(error) if error.failure == SignInFailure::DirectoryDown => {
                    errors.insert(0, error.into());
                    break;
                }
                Err(error) => Finding::Unknown(error),
            };
            errors.extend(self.record(directory, &due, finding, None).await.err());
        }
        // When everyone goes at once, a setting is wrong. Revoked tokens would not come back once it is corrected.
        let is_doubtful = everyone > 1 && missing.len() == everyone;
        if is_doubtful {
            tracing::warn!(
                accounts = everyone,
                "the directory knows none of the accounts, so their access is suspended; check ONBEAT_LDAP_USER_BASE and ONBEAT_LDAP_USER_FILTER"
            );
        }
        for due in missing {
            let finding = if is_doubtful {
                Finding::Doubted
            } else {
                Finding::Disowned
            };
            errors.extend(self.record(directory, &due, finding, None).await.err());
        }
        Ok(errors)
    }

    async fn renew(
        &self,
        directory: &Directory,
        client: &oidc::Client<'_>,
        due: Due,
    ) -> Result<(), RecheckError> {
        let Some(token) = store::accounts::open_refresh_token(self.store.readers(), &due.account)?
        else {
            return Ok(());
        };
        match client.renew(&due.entry.subject, token).await? {
            Renewal::Refused => self.record(directory, &due, Finding::Disowned, None).await,
            Renewal::Accepted {
                replacement,
                person,
            } => {
                let finding = person.map_or_else(Finding::Unknown, Finding::Present);
                self.record(directory, &due, finding, replacement).await
            }
        }
    }

    async fn record(
        &self,
        directory: &Directory,
        due: &Due,
        finding: Finding,
        new_refresh_token: Option<String>,
    ) -> Result<(), RecheckError> {
        let db = self.store.write_with_edit_lock().await?;
        // A sign-in since the round began knows better than this finding.
        let is_as_it_was = |account: &AccountRecord| account.directory.as_ref() == Some(&due.entry);
        let Some(before) = store::accounts::get(&db, due.account.id)
            .await?
            .filter(is_as_it_was)
        else {
            return Ok(());
        };
        let now = self.clock.now();
        let caller =
            Caller::without_rights(&before.name, Door::Directory, Ipv4Addr::LOCALHOST.into());
        let confirmation = match finding {
            Finding::Present(person) => {
                Confirmation::new(directory, person, now, self.settings.grace)
            }
            Finding::Unknown(error) => Err(error),
            Finding::Doubted => {
                let valid_until = due.entry.valid_until.min(Some(now));
                let directory = Some(DirectoryRecord {
                    valid_until,
                    ..due.entry.clone()
                });
                store::accounts::update(
                    &db,
                    &AccountRecord {
                        directory,
                        ..before
                    },
                )
                .await?;
                return Ok(store::commit(db).await?);
            }
            Finding::Disowned => {
                self.disown(&db, &caller, before, &due.entry).await?;
                return Ok(store::commit(db).await?);
            }
        };
        let mut account = match &confirmation {
            Ok(confirmation) => confirmation.renewed(&db, &before).await?,
            Err(_) => before.clone(),
        };
        if let Some(token) = new_refresh_token {
            account.sealed_refresh_token = Some(db.cipher().seal(&token));
        }
        directory_account::save(&db, now, &caller, &before, &mut account).await?;
        store::commit(db).await?;
        Ok(confirmation.map(drop)?)
    }

    /// Ends the person's sign-ins and stops their tokens. An OpenID provider also refuses a refresh
    /// token that has merely expired, so there the tokens are kept, and work again after a sign-in.
    async fn disown(
        &self,
        db: &impl Db,
        caller: &Caller,
        mut account: AccountRecord,
        entry: &DirectoryRecord,
    ) -> store::Result<()> {
        let now = self.clock.now();
        account.epoch += 1;
        account.sealed_refresh_token = None;
        account.directory = Some(DirectoryRecord {
            valid_until: None,
            ..entry.clone()
        });
        store::accounts::update(db, &account).await?;
        store::audit::add(
            db,
            audit::entry(now, caller, Action::EndAccess, &account.name),
        )
        .await?;
        match entry.kind {
            DirectoryKind::Ldap => revoke_all(db, now, caller, &account).await,
            DirectoryKind::Oidc => Ok(()),
        }
    }
}
