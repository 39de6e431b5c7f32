//! Asks an OpenID provider or an LDAP directory who a person is.
//!
//! Nothing here knows of accounts or roles. Setting up a client makes no call, so a directory that is
//! down stops no start.

mod error;
pub mod ldap;
pub mod oidc;

use onbeat_model::DirectoryKind;

pub use error::{DirectoryError, SettingsError};

/// A person in more groups than this is refused, because all of them are stored.
const MAX_GROUPS: usize = 1000;

pub enum Directory {
    Oidc(Box<oidc::Provider>),
    Ldap(Box<ldap::Client>),
}

impl Directory {
    pub fn kind(&self) -> DirectoryKind {
        match self {
            Self::Oidc(_) => DirectoryKind::Oidc,
            Self::Ldap(_) => DirectoryKind::Ldap,
        }
    }

    /// Gives the name within which this directory's subjects are unique.
    pub fn issuer(&self) -> &str {
        match self {
            Self::Oidc(provider) => provider.issuer(),
            // An entry's id is unique in the world, and the same on each replica at any address.
            Self::Ldap(_) => "ldap",
        }
    }
}

/// Someone for whom the directory vouches.
#[derive(Clone, Debug, PartialEq)]
pub struct Person {
    /// The id that stays the same when the person is renamed, and that nobody else ever gets.
    pub subject: String,
    pub name: String,
    pub groups: Vec<String>,
}

impl Person {
    fn new(subject: String, name: String, mut groups: Vec<String>) -> Result<Self, DirectoryError> {
        groups.sort();
        groups.dedup();
        if groups.len() > MAX_GROUPS {
            return Err(DirectoryError::too_many_groups(&name));
        }
        Ok(Self {
            subject,
            name,
            groups,
        })
    }
}
