//! What the server's settings say about signing in.

use std::sync::Arc;

use onbeat_directory::{Directory, ldap, oidc};
use onbeat_model::{Passwords, SignInMethods, SignInSetup, Span};
use onbeat_records::AccountRecord;

#[derive(Clone)]
pub struct SignInSettings {
    pub directory: Option<Arc<Directory>>,
    pub passwords: Passwords,
    /// How often the directory is asked about each person.
    pub recheck: Span,
    /// How long a person's access lasts after the directory last confirmed them.
    pub grace: Span,
}

impl Default for SignInSettings {
    fn default() -> Self {
        Self {
            directory: None,
            passwords: Passwords::All,
            recheck: Span::seconds(600),
            grace: Span::days(1),
        }
    }
}

impl SignInSettings {
    pub(super) fn oidc(&self) -> Option<&oidc::Provider> {
        match self.directory.as_deref()? {
            Directory::Oidc(provider) => Some(provider),
            Directory::Ldap(_) => None,
        }
    }

    pub(super) fn ldap(&self) -> Option<&ldap::Client> {
        match self.directory.as_deref()? {
            Directory::Ldap(client) => Some(client),
            Directory::Oidc(_) => None,
        }
    }

    /// Whether the account may have sign-ins. Its tokens do not depend on this.
    pub(super) fn lets_sign_in(&self, account: &AccountRecord) -> bool {
        self.passwords == Passwords::All || account.admin || account.directory.is_some()
    }

    pub(super) fn methods(&self) -> SignInMethods {
        SignInMethods {
            directory: self.directory.as_deref().map(Directory::kind),
            start_url: self.oidc().map(|provider| provider.start_url().to_owned()),
            passwords: self.passwords,
        }
    }

    pub(super) fn setup(&self) -> SignInSetup {
        let address = |directory: &Directory| match directory {
            Directory::Oidc(provider) => provider.issuer().to_owned(),
            Directory::Ldap(client) => client.address(),
        };
        SignInSetup {
            directory: self.directory.as_deref().map(Directory::kind),
            address: self.directory.as_deref().map(address),
            redirect_uri: self
                .oidc()
                .map(|provider| provider.redirect_uri().to_owned()),
            passwords: self.passwords,
            recheck: self.recheck,
            grace: self.grace,
        }
    }
}
