//! An executor's settings and handlers, before they are checked.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::handler::Handler;
use crate::hooks::Hook;

/// The methods of [`Builder`](crate::Builder) describe these fields.
pub(crate) struct Config {
    pub group: String,
    pub servers: Vec<String>,
    pub token: Option<String>,
    pub allow_no_token: bool,
    pub name: Option<String>,
    pub capacity: u32,
    pub labels: Vec<(String, String)>,
    pub reserved: bool,
    pub state_dir: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub advertise: Option<String>,
    pub log_dir: Option<PathBuf>,
    pub keep_logs_days: u32,
    pub queue_limit: usize,
    pub cancel_grace: Duration,
    pub shutdown_grace: Duration,
    pub handlers: Vec<(String, Handler)>,
    pub allow_scripts: bool,
    pub output_encoding: Option<String>,
    /// The handler for `http` tasks. Only the standalone program has one.
    pub http_handler: Option<Handler>,
    pub on_start: Vec<Hook>,
    pub on_stop: Vec<Hook>,
}

impl Config {
    pub fn new(group: String) -> Self {
        Self {
            group,
            servers: Vec::new(),
            token: None,
            allow_no_token: false,
            name: None,
            capacity: 256,
            labels: Vec::new(),
            reserved: false,
            state_dir: None,
            listen: None,
            advertise: None,
            log_dir: None,
            keep_logs_days: 30,
            queue_limit: 1000,
            cancel_grace: Duration::from_secs(2),
            shutdown_grace: Duration::from_secs(30),
            handlers: Vec::new(),
            allow_scripts: false,
            output_encoding: None,
            http_handler: None,
            on_start: Vec::new(),
            on_stop: Vec::new(),
        }
    }
}
