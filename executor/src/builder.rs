use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::handler::{self, Handler, Handlers};
use crate::logs::Logs;
use crate::outbox::Outbox;
use crate::runner::Runner;
use crate::xxl::{self, Credentials, Listening};
use crate::{Executor, Failure, Message, Run, StartError};

/// The settings and handlers of an [`Executor`]. They are checked by [`start`](Self::start).
#[must_use = "nothing runs until `start` is awaited"]
pub struct Builder {
    group: String,
    servers: Vec<String>,
    token: Option<String>,
    token_optional: bool,
    listen: Option<SocketAddr>,
    advertise: Option<String>,
    log_dir: Option<PathBuf>,
    keep_logs_days: u32,
    queue_limit: usize,
    cancel_grace: Duration,
    shutdown_grace: Duration,
    handlers: Vec<(String, Handler)>,
}

impl Builder {
    pub(crate) fn new(group: String) -> Self {
        Self {
            group,
            servers: Vec::new(),
            token: None,
            token_optional: false,
            listen: None,
            advertise: None,
            log_dir: None,
            keep_logs_days: 30,
            queue_limit: 1000,
            cancel_grace: Duration::from_secs(2),
            shutdown_grace: Duration::from_secs(30),
            handlers: Vec::new(),
        }
    }

    /// Adds a server's URL, or several with commas between them. They are tried in order, and must share one
    /// database.
    ///
    /// Include the context path of an XXL-JOB admin, usually `/xxl-job-admin`. A trailing `/` or `/api/` is ignored.
    pub fn server(mut self, urls: impl Into<String>) -> Self {
        self.servers.push(urls.into());
        self
    }

    /// The group's token. It is sent to the servers, and required of every caller.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Starts even if the token is missing or blank, for an XXL-JOB admin that has none.
    ///
    /// Without a token, **anyone who can reach the port can run the handlers and read their logs.**
    pub fn allow_no_token(mut self) -> Self {
        self.token_optional = true;
        self
    }

    /// Takes runs on this address, over XXL-JOB's protocol. Port 0 picks a free port.
    pub fn listen(mut self, address: impl Into<SocketAddr>) -> Self {
        self.listen = Some(address.into());
        self
    }

    /// The URL at which the servers reach this executor, for use behind NAT, a port mapping or a proxy.
    ///
    /// The default is the [`listen`](Self::listen) address, with `0.0.0.0` or `::` replaced by the address of
    /// the interface that leads to the server.
    pub fn advertise(mut self, url: impl Into<String>) -> Self {
        self.advertise = Some(url.into());
        self
    }

    /// The folder for logs and undelivered results, which should be on a local disk.
    ///
    /// The default is `onbeat-executor/<group>` in the platform's local data folder.
    pub fn log_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.log_dir = Some(path.into());
        self
    }

    /// How many days logs are kept: at least 1, and 30 by default.
    pub fn keep_logs_days(mut self, days: u32) -> Self {
        self.keep_logs_days = days;
        self
    }

    /// How many runs of one job may wait behind its running one before more are refused. The default is 1,000.
    pub fn queue_limit(mut self, runs: usize) -> Self {
        self.queue_limit = runs;
        self
    }

    /// How long a handler has between [`Run::cancelled`] and being dropped. The default is 2 seconds.
    pub fn cancel_grace(mut self, grace: Duration) -> Self {
        self.cancel_grace = grace;
        self
    }

    /// How long [`Executor::shutdown`] lets accepted runs go on before it cancels them. The default is 30 seconds.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.shutdown_grace = grace;
        self
    }

    /// Registers an async function or closure under the name that jobs call it by.
    ///
    /// It returns `Ok(())`, or `Ok` with a [`Message`] for the console. An error or a panic fails the run.
    ///
    /// ```
    /// # use onbeat_executor::{Executor, Failure, Run};
    /// async fn count(run: Run) -> Result<String, Failure> {
    ///     let text = tokio::fs::read_to_string(run.params()).await?;
    ///     Ok(format!("{} lines", text.lines().count()))
    /// }
    ///
    /// let builder = Executor::builder("billing")
    ///     .handler("count", count)
    ///     .handler("ping", |_| async { Ok("pong") });
    /// ```
    pub fn handler<F, Fut, T>(mut self, name: impl Into<String>, handler: F) -> Self
    where
        F: Fn(Run) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, Failure>> + Send + 'static,
        T: Into<Message>,
    {
        self.handlers.push((name.into(), handler::erase(handler)));
        self
    }

    /// Starts the executor on the current tokio runtime. It does not wait for a server to answer.
    ///
    /// # Errors
    ///
    /// If a setting is missing or invalid, the port cannot be opened, or the log folder cannot be written.
    pub async fn start(self) -> Result<Executor, StartError> {
        let group = trim(&self.group);
        if group.is_empty() {
            return Err(StartError::setting("group", "is empty; name it in `Executor::builder`"));
        }
        let token = self.token.as_deref().map(trim).filter(|token| !token.is_empty());
        if token.is_none() && !self.token_optional {
            let problem =
                "is missing; give the group's token, or call `allow_no_token` if the server has none";
            return Err(StartError::setting("token", problem));
        }
        if self.keep_logs_days == 0 {
            return Err(StartError::setting("keep_logs_days", "must be at least 1"));
        }
        let settings = xxl::Settings {
            credentials: Credentials::new(group, token)?,
            servers: &self.servers,
            listen: self.listen.ok_or_else(|| {
                StartError::setting("listen", "is missing; give the address on which to take runs")
            })?,
            advertise: self.advertise.as_deref().map(trim).filter(|url| !url.is_empty()),
        };
        let handlers = Handlers::new(self.handlers)?;
        let transport = Listening::bind(settings).await?;

        let log_dir = self.log_dir.map_or_else(|| default_log_dir(group), Ok)?;
        let outbox = Outbox::open(log_dir.join("outbox").join(folder_name(group)))
            .map_err(|source| StartError::LogDir { path: log_dir.clone(), source })?;
        let logs = Logs::new(log_dir, self.keep_logs_days);
        let runner = Runner::new(handlers, logs, Arc::new(outbox), self.queue_limit, self.cancel_grace);
        Ok(Executor::spawn(transport, runner, self.shutdown_grace))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("group", &self.group)
            .field("listen", &self.listen)
            .finish_non_exhaustive()
    }
}

/// A value read from a file often brings a line end or a byte-order mark along.
fn trim(setting: &str) -> &str {
    setting.trim_start_matches('\u{feff}').trim()
}

fn default_log_dir(group: &str) -> Result<PathBuf, StartError> {
    let data = dirs::data_local_dir()
        .ok_or_else(|| StartError::setting("log_dir", "is needed, because this user has no home folder"))?;
    Ok(data.join("onbeat-executor").join(folder_name(group)))
}

/// Escapes a group's name so that it is one ordinary path component on every platform.
fn folder_name(group: &str) -> String {
    let escaped: String = url::form_urlencoded::byte_serialize(group.as_bytes()).collect();
    escaped.replace('.', "%2E").replace('*', "%2A")
}
