//! Users, their passwords and personal tokens, and how a caller proves who they are.

mod auth;
mod company;
mod directory_account;
pub(crate) mod passwords;
mod recheck;
pub(crate) mod rules;
mod second_factor;
mod settings;
mod throttle;
pub(crate) mod tokens;
mod users;

pub(crate) use auth::Auth;
pub use auth::SignIn;
pub(crate) use company::CompanySignIn;
pub(crate) use passwords::PasswordHasher;
pub use recheck::DirectoryRecheck;
pub(crate) use rules::Rules;
pub use settings::SignInSettings;
pub(crate) use tokens::PersonalTokens;
pub(crate) use users::{Users, audited_user, remove_second_factor};
