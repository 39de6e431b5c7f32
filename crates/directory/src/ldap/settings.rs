//! Where the LDAP directory is, and how people and groups are found in it.

use std::time::Duration;

use url::Url;

use super::filter;
use crate::SettingsError;

pub struct Settings {
    /// Replicas, which are tried in order.
    pub urls: Vec<Url>,
    /// The DN and the password with which to search. Without them, searches are anonymous.
    pub bind: Option<(String, String)>,
    pub user_base: String,
    /// A filter in which `{name}` stands for the typed name.
    pub user_filter: String,
    /// The first of these attributes that an entry has is the person's name.
    pub name_attributes: Vec<String>,
    /// The first of these attributes that an entry has is the person's subject.
    pub id_attributes: Vec<String>,
    /// Without this, a person's groups are the values of `memberOf`.
    pub group_search: Option<GroupSearch>,
    /// The limit on connecting to one server, and on each request.
    pub timeout: Duration,
}

pub struct GroupSearch {
    pub base: String,
    /// A filter in which `{dn}` and `{name}` stand for the person's.
    pub filter: String,
}

impl Settings {
    pub const DEFAULT_USER_FILTER: &str =
        "(&(objectClass=person)(|(uid={name})(sAMAccountName={name})(userPrincipalName={name})))";
    pub const DEFAULT_GROUP_FILTER: &str = "(|(member={dn})(uniqueMember={dn})(memberUid={name}))";
    pub const DEFAULT_NAME_ATTRIBUTES: [&str; 2] = ["sAMAccountName", "uid"];
    pub const DEFAULT_ID_ATTRIBUTES: [&str; 3] = ["objectGUID", "entryUUID", "nsUniqueId"];

    pub(super) fn check(&self) -> Result<(), SettingsError> {
        let refuse = |text: &str| Err(SettingsError(text.to_owned()));
        let is_a_server = |url: &Url| {
            matches!(url.scheme(), "ldap" | "ldaps")
                && url.host_str().is_some_and(|host| !host.is_empty())
                && url.username().is_empty()
                && matches!(&url[url::Position::BeforePath..], "" | "/")
        };
        if self.urls.is_empty() || !self.urls.iter().all(is_a_server) {
            return refuse(
                "ONBEAT_LDAP_URL must name only servers, such as ldaps://ldap.example.com, or ldap://ldap.example.com for StartTLS.",
            );
        }
        if !filter::is_template(&self.user_filter, &["{name}"]) {
            return refuse(
                "ONBEAT_LDAP_USER_FILTER must be a filter in parentheses that holds {name}, such as (uid={name}).",
            );
        }
        if let Some(search) = &self.group_search
            && !filter::is_template(&search.filter, &["{dn}", "{name}"])
        {
            return refuse(
                "ONBEAT_LDAP_GROUP_FILTER must be a filter in parentheses that holds {dn} or {name}, such as (member={dn}).",
            );
        }
        Ok(())
    }
}
