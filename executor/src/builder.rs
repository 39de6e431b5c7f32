//! The builder through which a service configures and starts an executor.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::Config;
use crate::error::StartError;
use crate::executor::Executor;
use crate::handler::{Failure, Handler, Message, WorkKind};
use crate::run::Run;
use crate::{hooks, start};

/// The settings and handlers of an [`Executor`]. They are checked by [`start`](Self::start).
///
/// The executor dials out to an Onbeat server and opens no port, unless [`listen`](Self::listen) is called.
#[must_use = "nothing runs until `start` is awaited"]
pub struct Builder {
    config: Config,
}

impl Executor {
    /// Begins to describe an executor of this group, which XXL-JOB calls the app name.
    pub fn builder(group: impl Into<String>) -> Builder {
        Builder {
            config: Config::new(group.into()),
        }
    }
}

impl Builder {
    /// Adds a server's URL, or several with commas between them. They are tried in order, and must share one
    /// database.
    ///
    /// Include the context path of an XXL-JOB admin, usually `/xxl-job-admin`. A trailing `/` or `/api/` is ignored.
    pub fn server(mut self, urls: impl Into<String>) -> Self {
        self.config.servers.push(urls.into());
        self
    }

    /// The group's token. It is sent to the servers, and in listening mode required of every caller.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.config.token = Some(token.into());
        self
    }

    /// Starts even if the token is missing or blank, for an XXL-JOB admin that has none.
    ///
    /// In listening mode without a token, **anyone who can reach the port can run the handlers and read their logs.**
    pub fn allow_no_token(mut self) -> Self {
        self.config.allow_no_token = true;
        self
    }

    /// What people know this executor by: up to 64 characters, without `/`. The default is the host's name.
    ///
    /// The name need not be unique. The listening mode does not use it.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.name = Some(name.into());
        self
    }

    /// How many attempts the executor takes at once: at least 1, and 256 by default.
    ///
    /// An attempt counts until a server has stored its result. The listening mode does not use it.
    pub fn capacity(mut self, attempts: u32) -> Self {
        self.config.capacity = attempts;
        self
    }

    /// Adds a label, such as `zone` with the value `sh`. A job that has `labels` runs only on executors that have them
    /// all.
    ///
    /// It cannot go with [`listen`](Self::listen): an administrator labels a listening executor on the server.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.config.labels.push((name.into(), value.into()));
        self
    }

    /// Takes only the runs that ask for this executor by [`name`](Self::name), or for one of its
    /// [`label`](Self::label)s, as a canary or a developer's machine should.
    ///
    /// It cannot go with [`listen`](Self::listen): an administrator reserves a listening executor on the server.
    pub fn reserved(mut self) -> Self {
        self.config.reserved = true;
        self
    }

    /// A folder in which results wait until a server has stored them, so that a later process can deliver them.
    /// Without one they wait in memory.
    ///
    /// In listening mode it is the default for [`log_dir`](Self::log_dir).
    pub fn state_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.state_dir = Some(path.into());
        self
    }

    /// Runs the shell, Python, Node.js, PHP and PowerShell scripts that the server sends, in those languages whose
    /// interpreter is on `PATH`.
    ///
    /// **Whoever may edit the group's scripts can then run any code as this process's user.**
    pub fn allow_scripts(mut self) -> Self {
        self.config.allow_scripts = true;
        self
    }

    /// The encoding of what scripts print, by its name on the web, such as `GBK` or `Big5`.
    ///
    /// The default is the one that the locale names in `LC_ALL`, `LC_CTYPE` or `LANG`, and otherwise UTF-8.
    pub fn output_encoding(mut self, name: impl Into<String>) -> Self {
        self.config.output_encoding = Some(name.into());
        self
    }

    /// Chooses the listening mode: takes runs on this address, over XXL-JOB's protocol. Port 0 picks a free port.
    pub fn listen(mut self, address: impl Into<SocketAddr>) -> Self {
        self.config.listen = Some(address.into());
        self
    }

    /// In listening mode, the URL at which the servers reach this executor, for use behind NAT, a port mapping or a
    /// proxy.
    ///
    /// The default is the [`listen`](Self::listen) address, with `0.0.0.0` or `::` replaced by the address of
    /// the interface that leads to the server.
    pub fn advertise(mut self, url: impl Into<String>) -> Self {
        self.config.advertise = Some(url.into());
        self
    }

    /// In listening mode, the folder for logs and undelivered results, which should be on a local disk.
    ///
    /// The default is `onbeat-executor/<group>` in the platform's local data folder.
    pub fn log_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.log_dir = Some(path.into());
        self
    }

    /// In listening mode, how many days logs are kept: at least 1, and 30 by default.
    pub fn keep_logs_days(mut self, days: u32) -> Self {
        self.config.keep_logs_days = days;
        self
    }

    /// In listening mode, how many runs of one job may wait behind its running one. The default is 1,000.
    pub fn queue_limit(mut self, runs: usize) -> Self {
        self.config.queue_limit = runs;
        self
    }

    /// How long a handler has between [`Run::cancelled`] and being dropped. The default is 2 seconds.
    pub fn cancel_grace(mut self, grace: Duration) -> Self {
        self.config.cancel_grace = grace;
        self
    }

    /// How long [`Executor::shutdown`] lets accepted runs go on before it cancels them. The default is 30 seconds.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.config.shutdown_grace = grace;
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
        self.config
            .handlers
            .push((name.into(), Handler::from_async(WorkKind::Future, handler)));
        self
    }

    /// Registers a [`handler`](Self::handler) that is given a clone of `state` for each run.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use std::sync::atomic::{AtomicU64, Ordering};
    /// # use onbeat_executor::{Executor, Failure, Run};
    /// async fn count(runs: Arc<AtomicU64>, _: Run) -> Result<String, Failure> {
    ///     Ok(format!("{} earlier runs", runs.fetch_add(1, Ordering::Relaxed)))
    /// }
    ///
    /// let builder = Executor::builder("billing").handler_with("count", Arc::default(), count);
    /// ```
    pub fn handler_with<S, F, Fut, T>(self, name: impl Into<String>, state: S, handler: F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Fn(S, Run) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, Failure>> + Send + 'static,
        T: Into<Message>,
    {
        self.handler(name, move |run| handler(state.clone(), run))
    }

    /// Registers a handler that may block or compute at length. It runs on tokio's blocking pool.
    ///
    /// Nothing can stop such a handler from outside, so it should check [`Run::is_cancelled`] now and then.
    ///
    /// ```
    /// # use onbeat_executor::Executor;
    /// let builder = Executor::builder("billing").blocking_handler("size", |run| {
    ///     Ok(format!("{} bytes", std::fs::metadata(run.params())?.len()))
    /// });
    /// ```
    pub fn blocking_handler<F, T>(mut self, name: impl Into<String>, handler: F) -> Self
    where
        F: Fn(Run) -> Result<T, Failure> + Send + Sync + 'static,
        T: Into<Message>,
    {
        self.config
            .handlers
            .push((name.into(), Handler::blocking(handler)));
        self
    }

    /// Adds a hook that [`start`](Self::start) awaits before any server hears of the executor. Hooks run in the
    /// order of adding, and an error ends the start.
    pub fn on_start<F, Fut>(mut self, hook: F) -> Self
    where
        F: FnOnce() -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.config.on_start.push(hooks::boxed(hook));
        self
    }

    /// Adds a hook that runs at the end of a [shutdown](Executor::shutdown), after the last run. Hooks run in the
    /// reverse order of adding, and an error is logged.
    pub fn on_stop<F, Fut>(mut self, hook: F) -> Self
    where
        F: FnOnce() -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.config.on_stop.push(hooks::boxed(hook));
        self
    }

    /// Starts the executor on the current tokio runtime. It does not wait for a server to answer.
    ///
    /// # Errors
    ///
    /// If a setting is missing or invalid, the port cannot be opened, a folder cannot be written or a hook fails.
    pub async fn start(self) -> Result<Executor, StartError> {
        start::start(self.config).await
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("group", &self.config.group)
            .field("listen", &self.config.listen)
            .finish_non_exhaustive()
    }
}
