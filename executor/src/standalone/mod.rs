//! The `onbeat-executor` program, which runs scripts, commands and HTTP calls.

mod call_options;
mod command;
mod http;
mod http_params;
mod options;
mod signals;
mod token;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;
use onbeat_outbound::HttpClient;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use self::options::Options;
use self::signals::Signals;
use self::token::TOKEN_VARIABLE;
use crate::config::Config;
use crate::error::StartError;
use crate::handler::Failure;
use crate::scripts::{self, Environment};
use crate::start::start;
use crate::text::trim;

/// Runs the program, with the process's arguments and environment, until it is told to stop.
///
/// It starts a runtime and a `tracing` subscriber of its own, so call it from a plain `main`.
pub fn main() -> ExitCode {
    let options = Options::parse();
    // Installing the subscriber fails if the caller has a subscriber already, which then gets the events.
    let _ = tracing_subscriber::fmt()
        .with_max_level(options.log_level)
        .with_target(false)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .finish()
        // The verifier would log every dial that meets a bad certificate, which the dialer reports once.
        .with(
            Targets::new()
                .with_default(options.log_level)
                .with_target("rustls_platform_verifier", LevelFilter::OFF)
                // At the level `trace` the WebSocket library would log whole orders, with their secrets.
                .with_target("tungstenite", options.log_level.min(Level::DEBUG)),
        )
        .try_init();
    // A script runs as the same user, and could otherwise read the token in `/proc/$PPID/environ`.
    #[cfg(target_os = "linux")]
    if options.allow_scripts {
        let _ =
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    }
    let served = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map(|runtime| {
            let served = runtime.block_on(serve(options));
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            served
        });
    match served.unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(options: Options) -> Result<(), Failure> {
    let mut signals = Signals::new()?;
    let grace = options.shutdown_grace;
    let executor = start(to_config(options)?)
        .await
        .map_err(in_terms_of_flags)?;
    tracing::info!("started as {}", executor.address());
    signals.next().await;
    tracing::info!(
        "draining for up to {}; a second signal stops at once",
        humantime::format_duration(grace)
    );
    tokio::select! {
        () = executor.shutdown() => Ok(()),
        () = signals.next() => Err("stopped by a second signal, before the runs had ended".into()),
    }
}

fn to_config(options: Options) -> Result<Config, Failure> {
    let Options {
        server,
        group,
        allow_scripts,
        output_encoding,
        calls,
        name,
        capacity,
        label,
        reserved,
        state_dir,
        shutdown_grace,
        listen,
        advertise,
        allow_no_token,
        log_level: _,
    } = options;
    let token = token::read()?;
    if trim(&token).is_empty() && !allow_no_token {
        return Err(format!("set {TOKEN_VARIABLE} to the group's token").into());
    }
    let http_client = HttpClient::new(calls.read()?)?;

    let mut config = Config::new(group);
    config.servers = server;
    config.allow_no_token = allow_no_token;
    config.name = name;
    config.capacity = capacity;
    config.labels = options::split_labels(&label);
    config.reserved = reserved;
    config.state_dir = state_dir;
    config.listen = listen;
    config.advertise = advertise;
    config.shutdown_grace = shutdown_grace;
    config.allow_scripts = allow_scripts;
    config.http_handler = Some(http::for_tasks(http_client.clone()));
    config
        .handlers
        .push(("httpJobHandler".to_owned(), http::for_params(http_client)));
    if allow_scripts {
        let encoding = scripts::output_encoding::choose(output_encoding.as_deref())
            .map_err(in_terms_of_flags)?;
        config.output_encoding = Some(encoding.name().to_owned());
        let handler = command::handler(Environment::without_token(Some(&token)), encoding);
        config
            .handlers
            .push(("commandJobHandler".to_owned(), handler));
    }
    config.token = Some(token);
    Ok(config)
}

/// Rewords an error that names the builder's methods, so that it names the program's flags.
fn in_terms_of_flags(error: StartError) -> Failure {
    match error {
        StartError::Setting {
            name: "token",
            problem,
        } => format!("{TOKEN_VARIABLE} {problem}").into(),
        StartError::Setting { name: "group", .. } => "--group is empty".into(),
        StartError::Setting { name, problem } => {
            let setting = if name == "log_dir" { "state_dir" } else { name };
            let flag = setting.replace('_', "-");
            format!("--{flag} {}", problem.replace("`listen`", "--listen")).into()
        }
        StartError::Listen { address, source } => {
            format!("cannot listen on {address}: {source}").into()
        }
        StartError::LogDir { path, source } | StartError::StateDir { path, source } => format!(
            "cannot write to {}: {source}; choose another folder with --state-dir",
            path.display()
        )
        .into(),
        error => error.into(),
    }
}
