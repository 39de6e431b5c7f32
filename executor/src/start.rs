//! Checks an executor's settings, and starts the transport that they choose.

use std::mem;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::Config;
use crate::error::StartError;
use crate::executor::Executor;
use crate::handler_registry::HandlerRegistry;
use crate::link::{self, Link};
use crate::logs::LogStore;
use crate::outbox::Outbox;
use crate::runner::Runner;
use crate::scripts::{Environment, Interpreters, output_encoding};
use crate::text::trim;
use crate::xxl::{self, Credentials, Listener};
use crate::{address, hooks, labels};

pub(crate) async fn start(mut config: Config) -> Result<Executor, StartError> {
    config.group = trim(&config.group).to_owned();
    if config.group.is_empty() {
        return Err(StartError::setting(
            "group",
            "is empty; name it in `Executor::builder`",
        ));
    }
    config.token = non_blank(&config.token).map(str::to_owned);
    if config.token.is_none() && !config.allow_no_token {
        let problem =
            "is missing; give the group's token, or call `allow_no_token` if the server has none";
        return Err(StartError::setting("token", problem));
    }
    let scripts = config
        .allow_scripts
        .then(|| find_interpreters(&config))
        .transpose()?;
    let handlers = HandlerRegistry::new(
        mem::take(&mut config.handlers),
        scripts,
        config.http_handler.take(),
    )?;
    match config.listen {
        Some(address) => start_listening(config, address, handlers).await,
        None => start_link(config, handlers).await,
    }
}

fn find_interpreters(config: &Config) -> Result<Interpreters, StartError> {
    let environment = Environment::without_token(config.token.as_deref());
    let encoding = output_encoding::choose(config.output_encoding.as_deref())?;
    Ok(Interpreters::find(environment, encoding))
}

async fn start_link(config: Config, handlers: HandlerRegistry) -> Result<Executor, StartError> {
    if non_blank(&config.advertise).is_some() {
        return Err(StartError::setting(
            "advertise",
            "needs `listen`; an executor that dials out has no address",
        ));
    }
    if config.capacity == 0 {
        return Err(StartError::setting("capacity", "must be at least 1"));
    }
    let settings = link::Settings {
        urls: address::parse_servers(&config.servers)?,
        group: &config.group,
        token: config.token.as_deref(),
        name: non_blank(&config.name),
        capacity: config.capacity,
        labels: labels::check(&config.labels)?,
        reserved: config.reserved,
        results_dir: config
            .state_dir
            .map(|folder| folder.join("results").join(folder_name(&config.group))),
        cancel_grace: config.cancel_grace,
    };
    let link = Link::prepare(settings, handlers)?;
    hooks::run_start_hooks(config.on_start).await?;
    let no_port = (Ipv4Addr::UNSPECIFIED, 0).into();
    Ok(Executor::spawn(
        link.address(),
        no_port,
        Some(link.requests()),
        config.on_stop,
        |shutdown_signal| link.run(shutdown_signal, config.shutdown_grace),
    ))
}

async fn start_listening(
    config: Config,
    listen: SocketAddr,
    handlers: HandlerRegistry,
) -> Result<Executor, StartError> {
    labels::refuse_when_listening(!config.labels.is_empty(), config.reserved)?;
    if config.keep_logs_days == 0 {
        return Err(StartError::setting("keep_logs_days", "must be at least 1"));
    }
    let settings = xxl::Settings {
        credentials: Credentials::new(&config.group, config.token.as_deref())?,
        urls: address::parse_servers(&config.servers)?,
        listen,
        advertise: non_blank(&config.advertise),
    };
    let listener = Listener::bind(settings).await?;

    let log_dir = config
        .log_dir
        .or(config.state_dir)
        .map_or_else(|| default_log_dir(&config.group), Ok)?;
    let outbox_dir = log_dir.join("outbox").join(folder_name(&config.group));
    let outbox = Outbox::open(outbox_dir).map_err(|source| StartError::LogDir {
        path: log_dir.clone(),
        source,
    })?;
    let logs = LogStore::new(log_dir, config.keep_logs_days);
    let runner = Runner::new(
        handlers,
        logs,
        Arc::new(outbox),
        config.queue_limit,
        config.cancel_grace,
    );
    hooks::run_start_hooks(config.on_start).await?;
    Ok(Executor::spawn(
        listener.address().to_owned(),
        listener.local_addr(),
        None,
        config.on_stop,
        |shutdown_signal| listener.run(runner, shutdown_signal, config.shutdown_grace),
    ))
}

fn non_blank(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(trim).filter(|text| !text.is_empty())
}

fn default_log_dir(group: &str) -> Result<PathBuf, StartError> {
    let data = dirs::data_local_dir().ok_or_else(|| {
        StartError::setting("log_dir", "is needed, because this user has no home folder")
    })?;
    Ok(data.join("onbeat-executor").join(folder_name(group)))
}

/// Escapes a group's name so that it is one ordinary path component on every platform.
fn folder_name(group: &str) -> String {
    let escaped: String = url::form_urlencoded::byte_serialize(group.as_bytes()).collect();
    escaped.replace('.', "%2E").replace('*', "%2A")
}
