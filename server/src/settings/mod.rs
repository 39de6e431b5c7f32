//! The settings of `onbeat serve`. Each can be given as a flag, as an environment variable or as a key in a file.
//!
//! The doc comment of a field is its text in `--help`.

mod blank;
mod calls;
mod database;
mod encryption;
mod listen;
mod sign_in;
pub mod sources;
mod traces;

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;

use anyhow::{Context, bail};
use clap::ValueHint;
use onbeat_channels::MailServer;
use onbeat_model::xxl::WEAK_TOKENS;
use onbeat_model::{Language, Span, SpanDraft};
use onbeat_operations::ServerTokens;
use onbeat_runtime::{AlarmSettings, Identity, Retention, Settings};
use onbeat_store::Database;
use url::Url;

use crate::log::LogFormat;
use crate::proxies::TrustedProxies;
use crate::tls::{self, Certificate, CertificateFiles};
use blank::{given, given_path};

pub use database::{DataFolder, DatabaseSettings, parse_database_url};
pub use listen::{DEFAULT_ADDRESS, ListenSettings};

/// A secret with fewer bytes than this draws a warning.
const MIN_SECRET_LENGTH: usize = 8;

#[derive(clap::Args)]
#[command(
    after_help = "A secret may be kept in a file, which its variable names with _FILE added: ONBEAT_API_TOKEN_FILE."
)]
pub struct ServeSettings {
    #[command(flatten)]
    pub listen: ListenSettings,

    /// A PEM file with that certificate's private key
    #[arg(long, env = "ONBEAT_TLS_KEY", value_name = "FILE", value_hint = ValueHint::FilePath)]
    tls_key: Option<OsString>,

    /// A filter for the server's own log [default: warn,onbeat=info]
    #[arg(long, env = "ONBEAT_LOG", value_name = "FILTER")]
    pub log: Option<String>,

    /// The form of the server's own log: text or json
    #[arg(
        long,
        env = "ONBEAT_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub log_format: LogFormat,

    /// The path prefix under which a reverse proxy serves all of it, such as /onbeat
    #[arg(long, env = "ONBEAT_BASE_PATH", value_name = "PATH")]
    base_path: Option<String>,

    /// The reverse proxies whose X-Forwarded-For is believed, such as 127.0.0.1,10.0.0.0/8
    #[arg(long, env = "ONBEAT_TRUSTED_PROXIES", value_name = "ADDRESSES")]
    trusted_proxies: Option<String>,

    #[command(flatten)]
    data: DatabaseSettings,
    #[command(flatten)]
    keys: encryption::KeyOptions,

    /// Where the other servers of a cluster reach this one [default: the address listened on]
    #[arg(long, env = "ONBEAT_ADVERTISE_URL", value_name = "URL")]
    advertise_url: Option<String>,

    /// The first password of the user "admin" [default: generated, and printed once]
    #[arg(
        long,
        env = "ONBEAT_ADMIN_PASSWORD",
        value_name = "PASSWORD",
        hide_env_values = true
    )]
    admin_password: Option<String>,

    /// An administrator's bearer token for REST
    #[arg(
        long,
        env = "ONBEAT_API_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    api_token: Option<String>,

    /// A token that executors of every group may use, beside each group's own
    #[arg(
        long,
        env = "ONBEAT_EXECUTOR_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    executor_token: Option<String>,

    /// How long ended runs are kept, unless their job says otherwise [default: 30d]
    #[arg(long, env = "ONBEAT_RETENTION", value_name = "DURATION")]
    retention: Option<String>,

    /// A longer time for runs that failed, timed out, were lost or were missed
    #[arg(long, env = "ONBEAT_FAILURE_RETENTION", value_name = "DURATION")]
    failure_retention: Option<String>,

    /// How long the audit's entries are kept [default: 365d]
    #[arg(long, env = "ONBEAT_AUDIT_RETENTION", value_name = "DURATION")]
    audit_retention: Option<String>,

    /// Where people reach the console, for the links in alarms and the way back from an OpenID provider [default: the address listened on]
    #[arg(long, env = "ONBEAT_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,

    /// The mail server for alarms, such as smtps://user:password@smtp.example.com
    #[arg(
        long,
        env = "ONBEAT_SMTP_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    smtp_url: Option<String>,

    /// The sender of alarm mail, such as "Onbeat <onbeat@example.com>"
    #[arg(long, env = "ONBEAT_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,

    /// The language of mail to the addresses that jobs name: en, zh-CN or zh-TW [default: en]
    #[arg(long, env = "ONBEAT_MAIL_LANGUAGE", value_name = "LANGUAGE")]
    mail_language: Option<String>,

    /// The zone of the schedules and times in calls to XXL-JOB's management endpoints [default: that of the latest import, or else this machine's]
    #[arg(long, env = "ONBEAT_XXL_JOB_ZONE", value_name = "ZONE")]
    xxl_job_zone: Option<String>,

    #[command(flatten)]
    calls: calls::CallOptions,
    #[command(flatten)]
    traces: traces::TraceOptions,

    #[command(flatten)]
    sign_in: sign_in::SignInOptions,
}

impl ServeSettings {
    /// Returns the path prefix, which is empty or has a slash before each segment. The prefix needs no escaping in a
    /// URL, a cookie or a script.
    pub fn base_path(&self) -> anyhow::Result<String> {
        let given = self.base_path.as_deref().unwrap_or_default().trim();
        let is_plain = |segment: &str| {
            !segment.starts_with('.')
                && segment
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !given.split('/').all(is_plain) {
            bail!(
                "ONBEAT_BASE_PATH must be a path such as /onbeat, of letters, digits, hyphens, underscores and inner dots."
            );
        }
        Ok(given
            .split('/')
            .filter(|segment| !segment.is_empty())
            .flat_map(|segment| ["/", segment])
            .collect())
    }

    pub fn trusted_proxies(&self) -> anyhow::Result<TrustedProxies> {
        let list = self.trusted_proxies.as_deref().unwrap_or_default();
        list.parse()
            .map_err(|error| anyhow::anyhow!("ONBEAT_TRUSTED_PROXIES: {error}"))
    }

    pub fn xxl_job_zone(&self) -> anyhow::Result<Option<onbeat_model::Zone>> {
        let zone = given(&self.xxl_job_zone)
            .map(|name| onbeat_model::parse_zone(&name))
            .transpose();
        zone.map_err(|error| anyhow::anyhow!("ONBEAT_XXL_JOB_ZONE: {error}"))
    }

    pub async fn certificate(&self) -> anyhow::Result<Option<Arc<Certificate>>> {
        match (self.listen.certificate_file(), given_path(&self.tls_key)) {
            (Some(chain), Some(key)) => Certificate::load(CertificateFiles { chain, key })
                .await
                .map(Some),
            (None, None) => Ok(None),
            _ => bail!(
                "TLS needs both ONBEAT_TLS_CERT and ONBEAT_TLS_KEY. They may name the same file."
            ),
        }
    }

    /// Builds the scheduler's settings. `own_url` is where the server listens, with its path prefix.
    pub fn for_scheduler(
        &self,
        own_url: &str,
        listening: SocketAddr,
        certificate: Option<Arc<Certificate>>,
    ) -> anyhow::Result<Settings> {
        let database = self.data.database()?;
        let runs = parse_span(&self.retention, "ONBEAT_RETENTION", Span::seconds(1))?
            .unwrap_or(Retention::default().runs);
        let calls = self.calls.read()?;
        let alarms = self.alarms(own_url)?;
        let settings = Settings {
            identity: self.identity(listening, &database, certificate)?,
            database,
            admin_password: given(&self.admin_password),
            tokens: ServerTokens {
                api: given(&self.api_token),
                executor: given(&self.executor_token),
            },
            sign_in: self.sign_in.read(&alarms.public_url, &calls.trust)?,
            calls,
            secret_keys: self.keys.read()?,
            otlp: self.traces.read()?,
            alarms,
            retention: Retention {
                runs,
                failures: parse_span(&self.failure_retention, "ONBEAT_FAILURE_RETENTION", runs)?,
                audit: parse_span(
                    &self.audit_retention,
                    "ONBEAT_AUDIT_RETENTION",
                    Span::days(1),
                )?
                .unwrap_or(Retention::default().audit),
            },
        };
        warn_if_weak("ONBEAT_ADMIN_PASSWORD", settings.admin_password.as_deref());
        warn_if_weak("ONBEAT_API_TOKEN", settings.tokens.api.as_deref());
        warn_if_weak("ONBEAT_EXECUTOR_TOKEN", settings.tokens.executor.as_deref());
        Ok(settings)
    }

    /// Works out how the other servers of a cluster know and reach this one.
    fn identity(
        &self,
        mut listening: SocketAddr,
        database: &Database,
        certificate: Option<Arc<Certificate>>,
    ) -> anyhow::Result<Identity> {
        if let Database::Url(url) = database
            && listening.ip().is_unspecified()
        {
            listening.set_ip(address_towards(url.host(), listening.ip()).unwrap_or(listening.ip()));
        }
        let url = given(&self.advertise_url).unwrap_or_else(|| listening.to_string());
        let url = if url.contains("://") {
            url
        } else {
            format!("{}://{url}", self.listen.scheme())
        };
        let url = parse_web_url(&url).context(
            "ONBEAT_ADVERTISE_URL must be this server's own address, such as http://10.0.0.5:8080.",
        )?;
        let public_url = given(&self.public_url).and_then(|url| parse_web_url(&url));
        let public_host = public_url.as_ref().and_then(Url::host_str);
        Ok(Identity {
            name: gethostname::gethostname().to_string_lossy().into_owned(),
            url: url[..url::Position::AfterPath]
                .trim_end_matches('/')
                .to_owned(),
            tls: certificate
                .map(|own| tls::peer_client_config(own, public_host))
                .transpose()?,
        })
    }

    fn alarms(&self, own_url: &str) -> anyhow::Result<AlarmSettings> {
        let mail = match (given(&self.smtp_url), given(&self.mail_from)) {
            (Some(url), Some(from)) => Some(MailServer::new(&url, &from)?),
            (Some(_), None) => {
                bail!("ONBEAT_SMTP_URL needs ONBEAT_MAIL_FROM, the address that alarms come from.")
            }
            (None, _) => None,
        };
        let language =
            given(&self.mail_language).map_or(Ok(Language::English), |name| name.parse());
        let url = parse_web_url(&given(&self.public_url).unwrap_or_else(|| own_url.to_owned())).context(
            "ONBEAT_PUBLIC_URL must be the console's whole address, such as https://jobs.example.com.",
        )?;
        let language = language
            .ok()
            .context("ONBEAT_MAIL_LANGUAGE must be en, zh-CN or zh-TW.")?;
        // A public URL without a path gets the server's prefix, so that the prefix need not be given twice.
        let path = match url.path().trim_end_matches('/') {
            "" => self.base_path()?,
            path => path.to_owned(),
        };
        Ok(AlarmSettings {
            mail,
            language,
            public_url: url.origin().ascii_serialization() + &path,
        })
    }
}

fn warn_if_weak(setting: &str, secret: Option<&str>) {
    if secret
        .is_some_and(|secret| secret.len() < MIN_SECRET_LENGTH || WEAK_TOKENS.contains(&secret))
    {
        tracing::warn!("{setting} is short or well known, and protects little");
    }
}

/// Parses an HTTP or HTTPS URL that has no user or password.
fn parse_web_url(text: &str) -> Option<Url> {
    let has_no_credentials = |url: &Url| url.username().is_empty() && url.password().is_none();
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && has_no_credentials(url))
}

/// Returns this machine's address on the interface that leads to `host`. The other servers are most likely on the
/// database's network too. Connecting a UDP socket sends nothing.
fn address_towards(host: (&str, u16), unspecified: IpAddr) -> std::io::Result<IpAddr> {
    let socket = UdpSocket::bind((unspecified, 0))?;
    socket.connect(host)?;
    Ok(socket.local_addr()?.ip().to_canonical())
}

fn parse_span(text: &Option<String>, name: &str, shortest: Span) -> anyhow::Result<Option<Span>> {
    let draft = text.clone().map(SpanDraft::Text);
    Span::within(&draft, shortest..=Span::MAX).map_err(|error| anyhow::anyhow!("{name}: {error}"))
}
