//! The program's command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use clap::builder::BoolishValueParser;
use tracing::Level;

use super::call_options::CallOptions;
use crate::text::trim;

/// Runs Onbeat's scripts, commands and HTTP calls on this machine.
#[derive(Parser)]
#[command(
    name = "onbeat-executor",
    version,
    after_help = "The group's token is read from ONBEAT_EXECUTOR_TOKEN, or from the file that ONBEAT_EXECUTOR_TOKEN_FILE names."
)]
pub(super) struct Options {
    /// The server's URL; several, with commas between them, are tried in order
    #[arg(
        long,
        env = "ONBEAT_SERVER",
        hide_env_values = true,
        value_name = "URL",
        required = true
    )]
    pub server: Vec<String>,

    /// The group to work for
    #[arg(long, env = "ONBEAT_GROUP", value_name = "NAME")]
    pub group: String,

    /// Run scripts and commands: whoever may edit them can then run any code as this user
    #[arg(long, env = "ONBEAT_EXECUTOR_ALLOW_SCRIPTS", value_parser = BoolishValueParser::new())]
    pub allow_scripts: bool,

    /// The encoding of what scripts and commands print, such as GBK [default: the locale's, or else UTF-8]
    #[arg(long, env = "ONBEAT_EXECUTOR_OUTPUT_ENCODING", value_name = "NAME")]
    pub output_encoding: Option<String>,

    #[command(flatten)]
    pub calls: CallOptions,

    /// What the console shows this executor as [default: the host's name]
    #[arg(long, env = "ONBEAT_EXECUTOR_NAME")]
    pub name: Option<String>,

    /// How many attempts to take at once
    #[arg(
        long,
        env = "ONBEAT_EXECUTOR_CAPACITY",
        value_name = "N",
        default_value_t = 256
    )]
    pub capacity: u32,

    /// A label that jobs can ask for, such as zone=sh. Repeat it, or put commas between several
    #[arg(long, env = "ONBEAT_EXECUTOR_LABELS", value_name = "NAME=VALUE")]
    pub label: Vec<String>,

    /// Take only the runs that ask for this executor, or for one of its labels
    #[arg(long, env = "ONBEAT_EXECUTOR_RESERVED", value_parser = BoolishValueParser::new())]
    pub reserved: bool,

    /// Where undelivered results outlast a restart, and with --listen the logs too
    #[arg(long, env = "ONBEAT_EXECUTOR_STATE_DIR", value_name = "FOLDER")]
    pub state_dir: Option<PathBuf>,

    /// How long runs may go on after SIGTERM or Ctrl-C, in seconds or as in "5m"
    #[arg(long, env = "ONBEAT_EXECUTOR_SHUTDOWN_GRACE", value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    pub shutdown_grace: Duration,

    /// For an XXL-JOB admin: take runs on this address, such as 0.0.0.0:9999
    #[arg(long, env = "ONBEAT_EXECUTOR_LISTEN", value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,

    /// With --listen: the URL at which the admin reaches this executor
    #[arg(long, env = "ONBEAT_EXECUTOR_ADVERTISE", value_name = "URL")]
    pub advertise: Option<String>,

    /// Start without a token: with --listen, anyone who reaches the port can then run jobs
    #[arg(long, env = "ONBEAT_EXECUTOR_ALLOW_NO_TOKEN", value_parser = BoolishValueParser::new())]
    pub allow_no_token: bool,

    /// How much the program says of itself: error, warn, info or debug
    #[arg(
        long,
        env = "ONBEAT_EXECUTOR_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    pub log_level: Level,
}

/// Splits lists such as `zone=sh, disk=ssd`. A label without `=` gets an empty value, which the start refuses.
pub(super) fn split_labels(lists: &[String]) -> Vec<(String, String)> {
    let joined = lists.join(",");
    let tight = Vec::from_iter(joined.split('=').map(trim)).join("=");
    tight
        .split(|c: char| c.is_whitespace() || matches!(c, ',' | '，'))
        .filter(|label| !label.is_empty())
        .map(|label| label.split_once('=').unwrap_or((label, "")))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let text = text.trim().to_lowercase();
    text.parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(&text))
}
