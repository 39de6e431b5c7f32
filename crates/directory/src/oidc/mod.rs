//! Signs people in through an OpenID provider, by the code flow with PKCE.

mod claims;
mod client;
mod http;
mod settings;

use onbeat_model::SignInFailure;
use openidconnect::core::CoreProviderMetadata;
use openidconnect::{DiscoveryError, IssuerUrl};
use rustls::ClientConfig;
use serde::{Deserialize, Serialize};

use crate::error::with_causes;
use crate::{DirectoryError, Person, SettingsError};
pub use client::Client;
use http::{Http, is_private_channel};
pub use settings::Settings;

/// The parameters on which the flow's safety rests, and those that would change the flow.
const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

pub struct Provider {
    settings: Settings,
    issuer: IssuerUrl,
    http: Http,
}

/// What the browser keeps while it is away at the provider. No server remembers it, so the browser
/// may come back to any of them.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// The query with which the provider sends the browser back.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    pub state: String,
    code: String,
    error: Option<String>,
    error_description: String,
}

pub struct SignedIn {
    pub person: Person,
    pub refresh_token: Option<String>,
}

/// What came of using a refresh token.
pub enum Renewal {
    /// The provider has taken the token. Its replacement must be kept even if `person` is an error,
    /// since the old token may be spent.
    Accepted {
        replacement: Option<String>,
        person: Result<Person, DirectoryError>,
    },
    /// The person has left, or their session at the provider has ended. It does not say which.
    Refused,
}

impl Provider {
    pub fn new(settings: Settings, tls: ClientConfig) -> Result<Self, SettingsError> {
        let issuer = IssuerUrl::new(settings.issuer.clone())
            .ok()
            .filter(|issuer| is_private_channel(issuer.url()));
        let issuer = issuer.ok_or_else(|| {
            SettingsError("ONBEAT_OIDC_ISSUER must be an https:// address, such as https://id.example.com/realms/staff.".to_owned())
        })?;
        let mut names = settings.parameters.iter().map(|(name, _)| name.as_str());
        if let Some(name) = names.find(|name| OWN_PARAMETERS.contains(name)) {
            return Err(SettingsError(format!(
                "ONBEAT_OIDC_PARAMETERS may not hold {name}, which Onbeat decides itself."
            )));
        }
        let http = Http::new(&settings, tls)?;
        Ok(Self {
            settings,
            issuer,
            http,
        })
    }

    pub fn issuer(&self) -> &str {
        self.issuer.as_str()
    }

    pub fn start_url(&self) -> &str {
        &self.settings.start_url
    }

    pub fn redirect_uri(&self) -> &str {
        self.settings.redirect_uri.as_str()
    }

    /// Reads the provider's endpoints and keys. They are not cached: sign-ins are rare, a new key
    /// then counts at once, and a provider that is down is noticed before the browser is sent there.
    pub async fn discover(&self) -> Result<Client<'_>, DirectoryError> {
        match CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http).await {
            Ok(metadata) => Ok(Client::new(&self.settings, &self.http, metadata)),
            Err(DiscoveryError::Request(error)) => Err(error),
            Err(error) => Err(DirectoryError::unusable(format!(
                "Discovery at ONBEAT_OIDC_ISSUER failed ({}).",
                with_causes(&error)
            ))),
        }
    }

    /// Ends the sign-in that `pending` began, if this browser began one.
    pub async fn finish(
        &self,
        pending: Option<Pending>,
        callback: &Callback,
    ) -> Result<SignedIn, DirectoryError> {
        let pending = pending
            .filter(|pending| pending.state == callback.state)
            .ok_or(SignInFailure::WrongState)?;
        if let Some(error) = &callback.error {
            let failure = match error.as_str() {
                "access_denied" => SignInFailure::Declined,
                "server_error" | "temporarily_unavailable" => SignInFailure::DirectoryDown,
                _ => SignInFailure::UnusableAnswer,
            };
            return Err(DirectoryError::new(
                failure,
                format!("{error}: {}", callback.error_description),
            ));
        }
        self.discover().await?.redeem(pending, &callback.code).await
    }
}
