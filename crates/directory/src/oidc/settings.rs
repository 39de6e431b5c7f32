//! Where the OpenID provider is, and what Onbeat asks of it.

use std::time::Duration;

use url::Url;

pub struct Settings {
    pub issuer: String,
    pub client_id: String,
    /// A public client has none, and relies on PKCE alone.
    pub client_secret: Option<String>,
    /// Where a browser begins a sign-in. It is on the host of `redirect_uri`, which needs its cookie.
    pub start_url: String,
    pub redirect_uri: Url,
    /// Without these, the usual scopes are asked for, as far as the provider lists them.
    pub scopes: Option<Vec<String>>,
    /// Further parameters of the authorization request.
    pub parameters: Vec<(String, String)>,
    /// The first of these claims that the provider gives is the person's name.
    pub name_claims: Vec<String>,
    pub groups_claim: String,
    pub proxy: Option<Url>,
    /// The limit on each request.
    pub timeout: Duration,
}

impl Settings {
    pub const DEFAULT_NAME_CLAIMS: [&str; 3] = ["preferred_username", "email", "sub"];
    pub const DEFAULT_GROUPS_CLAIM: &str = "groups";
}
