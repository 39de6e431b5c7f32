//! The server's own log, on standard error.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, IsTerminal, Write};
use std::str::FromStr;

use chrono::{SecondsFormat, Utc};
use serde_json::json;
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The TLS verifier and the database's pools are silenced because they would log every connection that fails. The
/// code that connects reports that once.
const DEFAULT_FILTER: &str =
    "warn,onbeat=info,rrule=error,rustls_platform_verifier=off,sqlx=error,sqlx_core::pool=off";

#[derive(Clone, Copy)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// Installs the process's logger. In JSON form, a panic is printed as a JSON line too.
    pub fn start_logging(self, filter: Option<&str>) -> anyhow::Result<()> {
        let given = filter.filter(|filter| !filter.trim().is_empty());
        let filter =
            EnvFilter::try_new(given.unwrap_or(DEFAULT_FILTER).trim()).map_err(|error| {
                anyhow::anyhow!("ONBEAT_LOG must be a filter such as warn,onbeat=debug ({error}).")
            })?;
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr);
        // At the level `trace`, libraries log what they send, and an order to an executor holds secrets.
        let ceiling = Targets::new()
            .with_default(Level::DEBUG)
            .with_target("onbeat", Level::TRACE);
        match self {
            Self::Text => {
                let log = log.with_ansi(io::stderr().is_terminal());
                log.finish().with(ceiling).init();
            }
            Self::Json => {
                log.json().flatten_event(true).finish().with(ceiling).init();
                std::panic::set_hook(Box::new(move |panic| {
                    let backtrace = Backtrace::capture();
                    let message = match backtrace.status() {
                        BacktraceStatus::Captured => format!("{panic}\n{backtrace}"),
                        _ => panic.to_string(),
                    };
                    _ = writeln!(io::stderr().lock(), "{}", self.line(Level::ERROR, &message));
                }));
            }
        }
        Ok(())
    }

    /// Formats a message that is printed whatever the filter says. A container merges such output with the log, so
    /// both have the same form.
    pub fn line(self, level: Level, message: &str) -> String {
        match self {
            Self::Text => message.to_owned(),
            Self::Json => {
                let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
                json!({"timestamp": now, "level": level.as_str(), "message": message, "target": "onbeat"})
                    .to_string()
            }
        }
    }
}

impl FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "" | "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("give text or json"),
        }
    }
}
