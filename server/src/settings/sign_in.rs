//! The settings of company sign-in.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueHint;
use onbeat_directory::{Directory, ldap, oidc};
use onbeat_model::{Passwords, Span, list_entries};
use onbeat_operations::SignInSettings;
use onbeat_outbound::Trust;
use url::Url;

use super::blank::{given, given_path};
use super::{parse_span, parse_web_url};
use crate::console::{CALLBACK_PATH, START_PATH};

const DEFAULT_TIMEOUT: Span = Span::seconds(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Company sign-in")]
pub struct SignInOptions {
    /// Which local users may sign in with a password: all or administrators [default: all]
    #[arg(long, env = "ONBEAT_PASSWORDS", value_name = "WHO")]
    passwords: Option<String>,

    /// How often the directory is asked whether each person is still there [default: 10m]
    #[arg(long, env = "ONBEAT_DIRECTORY_RECHECK", value_name = "DURATION")]
    directory_recheck: Option<String>,

    /// How long a person's access lasts while the directory cannot confirm them [default: 24h]
    #[arg(long, env = "ONBEAT_DIRECTORY_GRACE", value_name = "DURATION")]
    directory_grace: Option<String>,

    /// How long each request to the directory may take [default: 10s]
    #[arg(long, env = "ONBEAT_DIRECTORY_TIMEOUT", value_name = "DURATION")]
    directory_timeout: Option<String>,

    /// A PEM file of the directory's private authority or self-signed certificate [default: ONBEAT_TRUSTED_CERTS]
    #[arg(long, env = "ONBEAT_DIRECTORY_CERTS", value_name = "FILE", value_hint = ValueHint::FilePath)]
    directory_certs: Option<OsString>,

    #[command(flatten)]
    oidc: OidcOptions,

    #[command(flatten)]
    ldap: LdapOptions,
}

#[derive(clap::Args)]
struct OidcOptions {
    /// The OpenID provider's issuer, such as https://id.example.com/realms/staff
    #[arg(long, env = "ONBEAT_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,

    /// Onbeat's client id at that provider
    #[arg(long, env = "ONBEAT_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,

    /// That client's secret, unless it is a public client
    #[arg(
        long,
        env = "ONBEAT_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    oidc_client_secret: Option<String>,

    /// The scopes to ask for [default: those of profile, email, groups and offline_access that the provider lists]
    #[arg(long, env = "ONBEAT_OIDC_SCOPES", value_name = "SCOPES")]
    oidc_scopes: Option<String>,

    /// Further parameters of the authorization request, such as prompt=consent&access_type=offline
    #[arg(long, env = "ONBEAT_OIDC_PARAMETERS", value_name = "QUERY")]
    oidc_parameters: Option<String>,

    /// The claim that holds the user name [default: preferred_username, or else email, or else sub]
    #[arg(long, env = "ONBEAT_OIDC_NAME_CLAIM", value_name = "CLAIM")]
    oidc_name_claim: Option<String>,

    /// The claim that holds the groups, such as realm_access.roles [default: groups]
    #[arg(long, env = "ONBEAT_OIDC_GROUPS_CLAIM", value_name = "CLAIM")]
    oidc_groups_claim: Option<String>,

    /// The HTTP proxy through which the server reaches the provider
    #[arg(
        long,
        env = "ONBEAT_OIDC_PROXY",
        value_name = "URL",
        hide_env_values = true
    )]
    oidc_proxy: Option<String>,
}

#[derive(clap::Args)]
struct LdapOptions {
    /// The LDAP server, or replicas to try in order, such as ldaps://ldap.example.com. With ldap:// it must offer StartTLS
    #[arg(long, env = "ONBEAT_LDAP_URL", value_name = "URLS")]
    ldap_url: Option<String>,

    /// The account that searches the directory [default: anonymous]
    #[arg(long, env = "ONBEAT_LDAP_BIND_DN", value_name = "DN")]
    ldap_bind_dn: Option<String>,

    /// That account's password
    #[arg(
        long,
        env = "ONBEAT_LDAP_BIND_PASSWORD",
        value_name = "PASSWORD",
        hide_env_values = true
    )]
    ldap_bind_password: Option<String>,

    /// Where people are searched, such as ou=people,dc=example,dc=com
    #[arg(long, env = "ONBEAT_LDAP_USER_BASE", value_name = "DN")]
    ldap_user_base: Option<String>,

    /// The filter that finds a person by the typed {name} [default: a person by uid, sAMAccountName or userPrincipalName]
    #[arg(long, env = "ONBEAT_LDAP_USER_FILTER", value_name = "FILTER")]
    ldap_user_filter: Option<String>,

    /// The attribute that holds the user name [default: sAMAccountName, or else uid]
    #[arg(long, env = "ONBEAT_LDAP_NAME_ATTRIBUTE", value_name = "ATTRIBUTE")]
    ldap_name_attribute: Option<String>,

    /// The attribute that identifies a person for good [default: objectGUID, entryUUID or nsUniqueId]
    #[arg(long, env = "ONBEAT_LDAP_ID_ATTRIBUTE", value_name = "ATTRIBUTE")]
    ldap_id_attribute: Option<String>,

    /// Where groups are searched [default: none are searched, and the person's memberOf is read]
    #[arg(long, env = "ONBEAT_LDAP_GROUP_BASE", value_name = "DN")]
    ldap_group_base: Option<String>,

    /// The filter that finds the groups of a person's {dn} or {name} [default: by member, uniqueMember or memberUid]
    #[arg(long, env = "ONBEAT_LDAP_GROUP_FILTER", value_name = "FILTER")]
    ldap_group_filter: Option<String>,
}

impl SignInOptions {
    /// `public_url` is where people reach the console, without a final slash. This makes no call to
    /// the directory.
    pub fn read(&self, public_url: &str, trusted: &Trust) -> anyhow::Result<SignInSettings> {
        let defaults = SignInSettings::default();
        let passwords = given(&self.passwords)
            .map_or(Ok(Passwords::All), |who| who.parse())
            .ok()
            .context("ONBEAT_PASSWORDS must be all or administrators.")?;
        let span = |text, name| parse_span(&given(text), name, Span::seconds(1));
        let recheck =
            span(&self.directory_recheck, "ONBEAT_DIRECTORY_RECHECK")?.unwrap_or(defaults.recheck);
        let grace =
            span(&self.directory_grace, "ONBEAT_DIRECTORY_GRACE")?.unwrap_or(defaults.grace);
        ensure!(
            grace.millis() / 2 >= recheck.millis(),
            "ONBEAT_DIRECTORY_GRACE must be at least twice ONBEAT_DIRECTORY_RECHECK, or access would lapse between two checks."
        );
        let timeout =
            span(&self.directory_timeout, "ONBEAT_DIRECTORY_TIMEOUT")?.unwrap_or(DEFAULT_TIMEOUT);
        let timeout = timeout.delta().to_std()?;

        let directory = match (
            self.oidc.read(public_url, timeout)?,
            self.ldap.read(timeout)?,
        ) {
            (None, None) => None,
            (Some(settings), None) => {
                let provider = oidc::Provider::new(settings, self.tls(trusted)?)?;
                tracing::info!(
                    issuer = provider.issuer(),
                    redirect_uri = provider.redirect_uri(),
                    "people sign in through an OpenID provider"
                );
                Some(Directory::Oidc(Box::new(provider)))
            }
            (None, Some(settings)) => {
                let client = ldap::Client::new(settings, self.tls(trusted)?)?;
                Some(Directory::Ldap(Box::new(client)))
            }
            (Some(_), Some(_)) => {
                bail!("Both ONBEAT_OIDC_ISSUER and ONBEAT_LDAP_URL are set. Keep one.")
            }
        };
        Ok(SignInSettings {
            directory: directory.map(Arc::new),
            passwords,
            recheck,
            grace,
        })
    }

    fn tls(&self, trusted: &Trust) -> anyhow::Result<rustls::ClientConfig> {
        let trust = match given_path(&self.directory_certs) {
            Some(file) => {
                Trust::read(&file).map_err(|error| anyhow!("ONBEAT_DIRECTORY_CERTS: {error}."))?
            }
            None => trusted.clone(),
        };
        trust.client_config().map_err(|error| {
            anyhow!("No certificate of the directory could be checked ({error}). Install the system's CA certificates, or set ONBEAT_DIRECTORY_CERTS.")
        })
    }
}

impl OidcOptions {
    fn read(&self, public_url: &str, timeout: Duration) -> anyhow::Result<Option<oidc::Settings>> {
        let (issuer, client_id) = match (given(&self.oidc_issuer), given(&self.oidc_client_id)) {
            (Some(issuer), Some(client_id)) => (issuer, client_id),
            (None, None) => return Ok(None),
            _ => bail!("OpenID Connect needs both ONBEAT_OIDC_ISSUER and ONBEAT_OIDC_CLIENT_ID."),
        };
        let proxy = given(&self.oidc_proxy).map(|url| {
            let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.context("ONBEAT_OIDC_PROXY must be an HTTP proxy's address, such as http://proxy.example.com:3128.")
        });
        let parameters = given(&self.oidc_parameters).unwrap_or_default();
        Ok(Some(oidc::Settings {
            issuer,
            client_id,
            client_secret: given(&self.oidc_client_secret),
            start_url: format!("{public_url}{START_PATH}"),
            redirect_uri: parse_web_url(&format!("{public_url}{CALLBACK_PATH}"))
                .context("ONBEAT_PUBLIC_URL makes no redirect URI.")?,
            scopes: given(&self.oidc_scopes)
                .map(|scopes| list_entries(&scopes).map(str::to_owned).collect()),
            parameters: url::form_urlencoded::parse(parameters.as_bytes())
                .into_owned()
                .collect(),
            name_claims: given_or(&self.oidc_name_claim, &oidc::Settings::DEFAULT_NAME_CLAIMS),
            groups_claim: given(&self.oidc_groups_claim)
                .unwrap_or_else(|| oidc::Settings::DEFAULT_GROUPS_CLAIM.to_owned()),
            proxy: proxy.transpose()?,
            timeout,
        }))
    }
}

impl LdapOptions {
    fn read(&self, timeout: Duration) -> anyhow::Result<Option<ldap::Settings>> {
        let (urls, user_base) = match (given(&self.ldap_url), given(&self.ldap_user_base)) {
            (Some(urls), Some(user_base)) => (urls, user_base),
            (None, None) => return Ok(None),
            _ => bail!("LDAP needs both ONBEAT_LDAP_URL and ONBEAT_LDAP_USER_BASE."),
        };
        let urls: Result<_, _> = list_entries(&urls).map(Url::parse).collect();
        let bind = match (given(&self.ldap_bind_dn), given(&self.ldap_bind_password)) {
            (Some(dn), Some(password)) => Some((dn, password)),
            (None, None) => None,
            _ => bail!("Set both ONBEAT_LDAP_BIND_DN and ONBEAT_LDAP_BIND_PASSWORD, or neither."),
        };
        let group_search = match (given(&self.ldap_group_base), given(&self.ldap_group_filter)) {
            (Some(base), filter) => Some(ldap::GroupSearch {
                base,
                filter: filter.unwrap_or_else(|| ldap::Settings::DEFAULT_GROUP_FILTER.to_owned()),
            }),
            (None, None) => None,
            (None, Some(_)) => bail!("ONBEAT_LDAP_GROUP_FILTER needs ONBEAT_LDAP_GROUP_BASE."),
        };
        Ok(Some(ldap::Settings {
            urls: urls
                .ok()
                .context("ONBEAT_LDAP_URL must be an address such as ldaps://ldap.example.com.")?,
            bind,
            user_base,
            user_filter: given(&self.ldap_user_filter)
                .unwrap_or_else(|| ldap::Settings::DEFAULT_USER_FILTER.to_owned()),
            name_attributes: given_or(
                &self.ldap_name_attribute,
                &ldap::Settings::DEFAULT_NAME_ATTRIBUTES,
            ),
            id_attributes: given_or(
                &self.ldap_id_attribute,
                &ldap::Settings::DEFAULT_ID_ATTRIBUTES,
            ),
            group_search,
            timeout,
        }))
    }
}

/// Gives the one name that was chosen, or else the usual ones.
fn given_or(chosen: &Option<String>, usual: &[&str]) -> Vec<String> {
    match given(chosen) {
        Some(name) => vec![name],
        None => usual.iter().copied().map(str::to_owned).collect(),
    }
}
