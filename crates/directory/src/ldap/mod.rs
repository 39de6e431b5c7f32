//! Finds people in an LDAP directory and checks their passwords, always over TLS.

mod entry;
mod filter;
mod settings;

use std::sync::Arc;
use std::time::SystemTime;

use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, Scope, SearchEntry};
use onbeat_model::{SignInFailure, name_key};
use rustls::ClientConfig;

use crate::error::with_causes;
use crate::{DirectoryError, Person, SettingsError};
use entry::Entry;
pub use settings::{GroupSearch, Settings};

const MAX_NAME_LENGTH: usize = 256;
const MAX_PASSWORD_LENGTH: usize = 1024;
/// The result codes by which servers refuse a person's bind: `constraintViolation`,
/// `inappropriateAuthentication`, `invalidCredentials` and `unwillingToPerform`.
const BIND_REFUSED: [u32; 4] = [19, 48, 49, 53];
/// The result codes `busy` and `unavailable`.
const SERVER_AWAY: [u32; 2] = [51, 52];
/// This stands in a list of attributes for none at all.
const NO_ATTRIBUTES: &str = "1.1";

pub struct Client {
    settings: Settings,
    tls: Arc<ClientConfig>,
}

/// A connection that searches with the rights of the bind DN. Dropping it closes it.
pub struct Connection<'a> {
    settings: &'a Settings,
    ldap: Ldap,
}

impl Client {
    pub fn new(settings: Settings, tls: ClientConfig) -> Result<Self, SettingsError> {
        settings.check()?;
        Ok(Self {
            settings,
            tls: Arc::new(tls),
        })
    }

    pub fn address(&self) -> String {
        Vec::from_iter(self.settings.urls.iter().map(url::Url::as_str)).join(", ")
    }

    /// Gives `None` for an unknown name, a disabled person and a wrong password alike.
    pub async fn authenticate(
        &self,
        name: &str,
        password: &str,
    ) -> Result<Option<Person>, DirectoryError> {
        // A bind without a password is an anonymous one, which succeeds under any name (RFC 4513, 5.1.2).
        if password.is_empty() {
            return Err(SignInFailure::EmptyPassword.into());
        }
        let name = checked_name(name)?;
        // A server that is written in C may take a NUL for the password's end.
        if password.contains('\0') || password.chars().count() > MAX_PASSWORD_LENGTH {
            return Ok(None);
        }
        let mut connection = self.connect().await?;
        let filter = filter::by_name(&self.settings.user_filter, &name);
        let Some((dn, person)) = connection.find(&filter).await? else {
            return Ok(None);
        };
        match connection.bind(&dn, password).await {
            Ok(()) => Ok(Some(person)),
            Err(LdapError::LdapResult { result }) if BIND_REFUSED.contains(&result.rc) => Ok(None),
            Err(error) => Err(failed("The person's bind", &error)),
        }
    }

    pub async fn find_by_name(&self, name: &str) -> Result<Option<Person>, DirectoryError> {
        let filter = filter::by_name(&self.settings.user_filter, &checked_name(name)?);
        let found = self.connect().await?.find(&filter).await?;
        Ok(found.map(|(_, person)| person))
    }

    /// Connects to the first server that answers.
    pub async fn connect(&self) -> Result<Connection<'_>, DirectoryError> {
        let mut failures = Vec::new();
        for url in &self.settings.urls {
            // The library leaves StartTLS out for `ldaps`, and fails if a server declines it.
            let options = LdapConnSettings::new()
                .set_starttls(true)
                .set_config(self.tls.clone())
                .set_conn_timeout(self.settings.timeout);
            let (socket, ldap) = match LdapConnAsync::from_url_with_settings(options, url).await {
                Ok(connected) => connected,
                Err(error) => {
                    failures.push(format!(
                        "No TLS connection to {url} was made ({}).",
                        with_causes(&error)
                    ));
                    continue;
                }
            };
            // The task ends when `ldap` is dropped, and its errors reach the requests under way.
            tokio::spawn(socket.drive());
            let mut connection = Connection {
                settings: &self.settings,
                ldap,
            };
            if let Some((dn, password)) = &self.settings.bind {
                match connection
                    .bind(dn, password)
                    .await
                    .map_err(|error| failed("The bind as ONBEAT_LDAP_BIND_DN", &error))
                {
                    Ok(()) => {}
                    Err(error) if error.failure == SignInFailure::DirectoryDown => {
                        failures.push(error.detail);
                        continue;
                    }
                    Err(error) => return Err(error),
                }
            }
            return Ok(connection);
        }
        Err(DirectoryError::down(failures.join(" ")))
    }
}

impl Connection<'_> {
    /// Gives `None` only if the search has succeeded, and the person is gone, disabled, or no longer
    /// within the user filter.
    pub async fn find_by_subject(
        &mut self,
        subject: &str,
    ) -> Result<Option<Person>, DirectoryError> {
        let found = self
            .find(&filter::by_subject(&self.settings.user_filter, subject))
            .await?;
        Ok(found.map(|(_, person)| person))
    }

    /// Gives the one enabled person whom the filter finds, with their DN.
    async fn find(&mut self, filter: &str) -> Result<Option<(String, Person)>, DirectoryError> {
        let Settings {
            user_base,
            name_attributes,
            id_attributes,
            ..
        } = self.settings;
        let attributes = name_attributes
            .iter()
            .chain(id_attributes)
            .map(String::as_str);
        let attributes = attributes.chain(entry::ATTRIBUTES).collect();
        let found = self.search(user_base, filter, attributes).await;
        let mut entries =
            found.map_err(|error| failed("The search under ONBEAT_LDAP_USER_BASE", &error))?;
        entries.retain(|entry| !entry.is_disabled(SystemTime::now()));
        let entry = match entries.as_slice() {
            [] => return Ok(None),
            [entry] => entry,
            [one, other, ..] => {
                let detail = format!(
                    "ONBEAT_LDAP_USER_FILTER finds both {} and {}.",
                    one.dn, other.dn
                );
                return Err(DirectoryError::unusable(detail));
            }
        };
        let lacks = |attributes: &[String]| {
            DirectoryError::unusable(format!(
                "{} shows no {}.",
                entry.dn,
                attributes.join(" or ")
            ))
        };
        let subject = id_attributes
            .iter()
            .find_map(|attribute| Some(filter::subject(attribute, entry.bytes(attribute)?)))
            .ok_or_else(|| lacks(id_attributes))?;
        let name = name_attributes
            .iter()
            .find_map(|attribute| entry.text(attribute))
            .ok_or_else(|| lacks(name_attributes))?;
        let groups = self.groups_of(entry, name).await?;
        Ok(Some((
            entry.dn.clone(),
            Person::new(subject, name.to_owned(), groups)?,
        )))
    }

    async fn groups_of(
        &mut self,
        entry: &Entry,
        name: &str,
    ) -> Result<Vec<String>, DirectoryError> {
        let Some(search) = &self.settings.group_search else {
            return entry
                .member_of()
                .ok_or_else(|| DirectoryError::too_many_groups(name));
        };
        let filter = filter::groups_of(&search.filter, &entry.dn, name);
        let found = self
            .search(&search.base, &filter, vec![NO_ATTRIBUTES])
            .await;
        let groups =
            found.map_err(|error| failed("The search under ONBEAT_LDAP_GROUP_BASE", &error))?;
        Ok(groups.into_iter().map(|group| group.dn).collect())
    }

    /// No referral is followed, since that would take the bind password to a server which the
    /// settings do not name. The library drops those among the entries. One in place of a result is
    /// an error, as is a result that a limit has cut short.
    async fn search(
        &mut self,
        base: &str,
        filter: &str,
        attributes: Vec<&str>,
    ) -> Result<Vec<Entry>, LdapError> {
        let ldap = self.ldap.with_timeout(self.settings.timeout);
        let (entries, _) = ldap
            .search(base, Scope::Subtree, filter, attributes)
            .await?
            .success()?;
        Ok(entries
            .into_iter()
            .map(SearchEntry::construct)
            .map(Entry::from)
            .collect())
    }

    async fn bind(&mut self, dn: &str, password: &str) -> Result<(), LdapError> {
        let ldap = self.ldap.with_timeout(self.settings.timeout);
        ldap.simple_bind(dn, password).await?.success().map(drop)
    }
}

/// Such a name would be harmless once escaped. It is refused so that the person learns why `*` or
/// `CORP\ann` finds nobody.
fn checked_name(typed: &str) -> Result<String, DirectoryError> {
    let name = name_key(typed);
    let is_special = |c: char| c.is_control() || matches!(c, '*' | '(' | ')' | '\\');
    if name.is_empty() || name.contains(is_special) || name.chars().count() > MAX_NAME_LENGTH {
        return Err(SignInFailure::BadName.into());
    }
    Ok(name)
}

fn failed(request: &str, error: &LdapError) -> DirectoryError {
    let detail = format!("{request} failed ({}).", with_causes(error));
    match error {
        LdapError::LdapResult { result } if !SERVER_AWAY.contains(&result.rc) => {
            DirectoryError::unusable(detail)
        }
        _ => DirectoryError::down(detail),
    }
}
