//! Exports the spans of ended runs and attempts to an OTLP endpoint.
//!
//! Spans are a copy of what the database has. So a collector that is slow or away loses some, and delays no run.

mod otlp;

use std::collections::BTreeMap;
use std::time::Duration;

use onbeat_outbound::{CallSettings, HttpClient, Loopback, SetupError};
use onbeat_protocol::link::HttpCall;
use onbeat_records::EndedSpan;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// This is a burst of 30,000 runs, and takes about 15 MB.
const MAX_WAITING: usize = 65_536;
const MAX_PER_REQUEST: usize = 1024;
/// How long a span waits for others to share its request.
const GATHER_DELAY: Duration = Duration::from_millis(500);
const REQUEST_TIMEOUT_MILLIS: u64 = 10_000;
const RETRY_DELAYS: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(4),
    Duration::from_secs(15),
];
/// A collector may ask for a longer pause, but spans would pile up meanwhile.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// OTLP allows a request to be repeated only after these statuses.
const RETRYABLE_STATUSES: [u16; 4] = [429, 502, 503, 504];
/// How long the last spans may take to leave when the server shuts down.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct OtlpSettings {
    /// The whole URL, which usually ends in `/v1/traces`.
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) struct SpanQueue(mpsc::Sender<EndedSpan>);

impl SpanQueue {
    /// Drops the spans for which there is no room.
    pub fn offer(&self, spans: Vec<EndedSpan>) {
        for span in spans {
            _ = self.0.try_send(span);
        }
    }
}

pub(crate) struct SpanExporter {
    settings: OtlpSettings,
    http: HttpClient,
    spans: mpsc::Receiver<EndedSpan>,
    is_failing: bool,
}

struct ExportError {
    cause: String,
    is_retryable: bool,
    retry_after: Option<Duration>,
}

impl SpanExporter {
    /// The endpoint is the operator's own setting, and often a collector on the same machine, so loopback is allowed.
    pub fn new(
        settings: OtlpSettings,
        calls: &CallSettings,
    ) -> Result<(SpanQueue, Self), SetupError> {
        let http = HttpClient::new(CallSettings {
            loopback: Loopback::All,
            ..calls.clone()
        })?;
        let (queue, spans) = mpsc::channel(MAX_WAITING);
        Ok((
            SpanQueue(queue),
            Self {
                settings,
                http,
                spans,
                is_failing: false,
            },
        ))
    }

    /// Returns soon after `drain`.
    pub async fn run(mut self, drain: CancellationToken) {
        let exporting = async {
            let mut spans = Vec::new();
            while self.take_next(&mut spans, &drain).await {
                self.export(&spans).await;
                spans.clear();
            }
        };
        let deadline = async {
            drain.cancelled().await;
            sleep(SHUTDOWN_GRACE).await;
        };
        tokio::select! {
            () = exporting => {}
            () = deadline => {}
        }
    }

    /// Returns false once the server is shutting down and no span is left.
    async fn take_next(&mut self, spans: &mut Vec<EndedSpan>, drain: &CancellationToken) -> bool {
        if self.spans.is_empty() {
            spans.extend(drain.run_until_cancelled(self.spans.recv()).await.flatten());
            drain.run_until_cancelled(sleep(GATHER_DELAY)).await;
        }
        let waiting = std::iter::from_fn(|| self.spans.try_recv().ok());
        spans.extend(waiting.take(MAX_PER_REQUEST));
        !spans.is_empty()
    }

    async fn export(&mut self, spans: &[EndedSpan]) {
        let call = HttpCall {
            method: "POST".to_owned(),
            url: self.settings.url.clone(),
            headers: [("Content-Type".to_owned(), "application/json".to_owned())].into(),
            secret_headers: self.settings.headers.clone(),
            body: otlp::request_body(spans),
            expect_status: Vec::new(),
            timeout_ms: REQUEST_TIMEOUT_MILLIS,
        };
        let mut delays = RETRY_DELAYS.into_iter();
        while let Err(error) = self.send(&call).await {
            if !std::mem::replace(&mut self.is_failing, true) {
                tracing::warn!(cause = %error.cause, "the OTLP endpoint does not take spans; some may be lost until it does");
            }
            match delays.next().filter(|_| error.is_retryable) {
                Some(delay) => sleep(error.retry_after.unwrap_or(delay).min(MAX_RETRY_AFTER)).await,
                None => return,
            }
        }
        if std::mem::take(&mut self.is_failing) {
            tracing::info!("the OTLP endpoint takes spans again");
        }
    }

    async fn send(&self, call: &HttpCall) -> Result<(), ExportError> {
        match self.http.fetch(call).await {
            Ok(reply) if (200..300).contains(&reply.status) => Ok(()),
            Ok(reply) => Err(ExportError {
                is_retryable: RETRYABLE_STATUSES.contains(&reply.status),
                retry_after: reply
                    .retry_after
                    .and_then(|seconds| seconds.parse().ok())
                    .map(Duration::from_secs),
                cause: reply.status_text,
            }),
            Err(error) => Err(ExportError {
                cause: error.to_string(),
                is_retryable: true,
                retry_after: None,
            }),
        }
    }
}
