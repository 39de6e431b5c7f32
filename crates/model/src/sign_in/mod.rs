//! Company sign-in, the rules that turn a directory's groups into roles, and the second factor.

mod failure;
mod rules;
mod second_factor;

use serde::{Deserialize, Serialize};

use crate::keyword::keyword;
use crate::{Span, Time};

pub use failure::SignInFailure;
pub use rules::{RolePreview, RolePreviewRequest, SignInRule, SignInRules, SignInRulesDraft};
pub use second_factor::{SecondFactorDraft, SecondFactorRemoval, SecondFactorSeed};

keyword! {
    pub enum DirectoryKind { Oidc, Ldap }
}

keyword! {
    /// Which local users may sign in with their passwords.
    #[derive(Default)]
    pub enum Passwords {
        #[default]
        All,
        Administrators,
    }
}

/// What the sign-in page offers. Anyone may know this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SignInMethods {
    pub directory: Option<DirectoryKind>,
    /// The address at which a sign-in through the OpenID provider begins.
    pub start_url: Option<String>,
    pub passwords: Passwords,
}

/// How the server's settings let people sign in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SignInSetup {
    /// Null if there are only local users.
    pub directory: Option<DirectoryKind>,
    /// The OpenID provider's issuer, or the LDAP servers.
    pub address: Option<String>,
    /// The redirect URI to register with the OpenID provider.
    pub redirect_uri: Option<String>,
    pub passwords: Passwords,
    /// How often the directory is asked about each person.
    pub recheck: Span,
    /// How long access lasts while the directory cannot confirm a person.
    pub grace: Span,
}

/// What the company's directory last said of a user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DirectoryStanding {
    pub kind: DirectoryKind,
    pub groups: Vec<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub confirmed_at: Time,
    /// The user's sign-ins and tokens stop working then, unless the directory confirms the user
    /// again. It is null once the directory has disowned the user.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub valid_until: Option<Time>,
}
