//! The environment variables of a script or a command.

use std::env;
use std::ffi::OsStr;
use std::sync::Arc;

use chrono::SecondsFormat;
use tokio::process::Command;

use crate::run::Run;
use crate::text::trim;

/// A shorter token could be part of any value by chance, so only a value that equals it counts as holding it.
const MIN_DISTINCTIVE_TOKEN_BYTES: usize = 8;
const PYTHON_UNBUFFERED: &str = "PYTHONUNBUFFERED";

/// What a script or command inherits: the executor's variables without the token, and those of its run.
#[derive(Clone)]
pub(crate) struct Environment {
    token: Option<Arc<str>>,
}

impl Environment {
    pub fn without_token(token: Option<&str>) -> Self {
        Self {
            token: token
                .map(trim)
                .filter(|token| !token.is_empty())
                .map(Arc::from),
        }
    }

    pub fn command(&self, program: impl AsRef<OsStr>, run: &Run) -> Command {
        let mut command = Command::new(program);
        command
            // The proxy's URL may hold a password.
            .env_remove("ONBEAT_EXECUTOR_OUTBOUND_PROXY")
            .env_remove("ONBEAT_EXECUTOR_TOKEN")
            .env_remove("ONBEAT_EXECUTOR_TOKEN_FILE");
        for (name, _) in
            env::vars_os().filter(|(_, value)| self.holds_token(&value.to_string_lossy()))
        {
            command.env_remove(name);
        }
        // Python buffers what it prints to a pipe, and loses that when it is stopped.
        if env::var_os(PYTHON_UNBUFFERED).is_none() {
            command.env(PYTHON_UNBUFFERED, "1");
        }
        // The secrets come before the run's own variables, so that none can replace one of those.
        command.envs(run.attempt.secrets.iter());
        if let Some(traceparent) = run.traceparent() {
            // An inherited `TRACESTATE` belongs to the trace in which the executor was started.
            command
                .env("TRACEPARENT", traceparent)
                .env_remove("TRACESTATE");
        }
        let (index, total) = run.shard();
        command
            .env("ONBEAT_PARAMS", run.params())
            .env("ONBEAT_SHARD_INDEX", index.to_string())
            .env("ONBEAT_SHARD_TOTAL", total.to_string())
            .env("ONBEAT_RUN_KEY", run.key())
            .env("ONBEAT_WORK_KEY", run.work_key().unwrap_or_default())
            .env("ONBEAT_ATTEMPT_NUMBER", run.attempt_number().to_string())
            .env(
                "ONBEAT_SCHEDULED_AT",
                run.scheduled_at()
                    .to_rfc3339_opts(SecondsFormat::AutoSi, true),
            );
        command
    }

    fn holds_token(&self, value: &str) -> bool {
        self.token.as_deref().is_some_and(|token| {
            if token.len() < MIN_DISTINCTIVE_TOKEN_BYTES {
                trim(value) == token
            } else {
                value.contains(token)
            }
        })
    }
}
