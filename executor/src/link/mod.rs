//! The native link: the executor dials a server and keeps a WebSocket to it. `docs/link-protocol.md` has the rules.

mod dialer;
mod error;
mod intake;
mod log_buffer;
mod order_queue;
mod patience;
mod result_files;
mod session;
mod tracker;
mod waker;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use onbeat_protocol::link::{Hello, VERSION};
use rand::distr::{Alphanumeric, SampleString};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use self::dialer::Dialer;
use self::intake::Intake;
use self::result_files::ResultFileStore;
use crate::error::StartError;
use crate::handler_registry::{Capabilities, HandlerRegistry};
use crate::requests::Requests;

const MAX_NAME_CHARS: usize = 64;
/// The time that results have to reach a server once the last attempt has ended.
const RESULT_FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// The link outlives `draining` by at least this long, so that a `run` which crossed it on the wire is declined, not
/// lost.
const MIN_DRAIN_TIME: Duration = Duration::from_millis(500);
/// The time that the WebSocket's closing handshake may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Settings<'a> {
    pub urls: Vec<Url>,
    pub group: &'a str,
    pub token: Option<&'a str>,
    pub name: Option<&'a str>,
    pub capacity: u32,
    pub labels: BTreeMap<String, String>,
    pub reserved: bool,
    pub results_dir: Option<PathBuf>,
    pub cancel_grace: Duration,
}

/// A link that has not been dialed yet.
pub(crate) struct Link {
    dialer: Dialer,
    hello: Hello,
    intake: Arc<Intake>,
}

impl Link {
    pub fn prepare(settings: Settings<'_>, handlers: HandlerRegistry) -> Result<Self, StartError> {
        let Capabilities {
            handlers: handler_names,
            scripts,
            http,
        } = handlers.capabilities();
        let hello = Hello {
            protocol: VERSION,
            group: settings.group.to_owned(),
            name: executor_name(settings.name)?,
            instance: Alphanumeric.sample_string(&mut rand::rng(), 12),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            capacity: settings.capacity,
            handlers: handler_names,
            scripts,
            http,
            queues: true,
            items: true,
            secrets: true,
            labels: settings.labels,
            reserved: settings.reserved,
            draining: false,
        };
        let dialer = Dialer::new(settings.urls, settings.token)?;
        let open = |path: PathBuf| {
            ResultFileStore::open(&path).map_err(|source| StartError::StateDir { path, source })
        };
        let result_files = settings.results_dir.map(open).transpose()?;
        let intake = Intake::new(
            handlers,
            settings.capacity,
            result_files,
            settings.cancel_grace,
        );
        Ok(Self {
            dialer,
            hello,
            intake,
        })
    }

    pub fn address(&self) -> String {
        format!("link://{}/{}", self.hello.name, self.hello.instance)
    }

    pub fn requests(&self) -> Arc<Requests> {
        self.intake.requests.clone()
    }

    /// Takes runs until `shutdown_signal`, and then shuts down.
    pub async fn run(self, shutdown_signal: impl Future, shutdown_grace: Duration) {
        let Self {
            dialer,
            hello,
            intake,
        } = self;
        let close = CancellationToken::new();
        let _requests = CloseOnDrop(intake.requests.clone());
        let _timer = AbortOnDropHandle::new(tokio::spawn(intake.clone().start_orders_on_time()));
        let shut_down = async {
            shutdown_signal.await;
            let earliest_close = Instant::now() + MIN_DRAIN_TIME;
            intake.drain(shutdown_grace).await;
            if timeout(RESULT_FLUSH_TIMEOUT, intake.wait_until_results_stored())
                .await
                .is_err()
            {
                intake.warn_of_undelivered();
            }
            sleep_until(earliest_close).await;
            close.cancel();
            tokio::time::sleep(CLOSE_TIMEOUT).await;
        };
        tokio::select! {
            () = dialer.stay_linked(&hello, &intake, &close) => {}
            () = shut_down => {}
        }
    }
}

/// Ends the calls also when the link's runtime is shut down under it, since their callers may be on another.
struct CloseOnDrop(Arc<Requests>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Checks the configured name, or derives one from the host's name.
fn executor_name(configured: Option<&str>) -> Result<String, StartError> {
    let is_allowed = |c: &char| *c != '/' && !c.is_control();
    match configured {
        Some(name)
            if name.chars().count() <= MAX_NAME_CHARS && name.chars().all(|c| is_allowed(&c)) =>
        {
            Ok(name.to_owned())
        }
        Some(_) => Err(StartError::setting(
            "name",
            "must be one line of up to 64 characters, without `/`",
        )),
        None => Ok(gethostname::gethostname()
            .to_string_lossy()
            .chars()
            .filter(is_allowed)
            .take(MAX_NAME_CHARS)
            .collect()),
    }
}
