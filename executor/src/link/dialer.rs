//! Keeps one link open, to the first server that accepts it, and warns the owner while there is none.

use std::sync::Arc;
use std::time::Duration;

use onbeat_protocol::link::{Hello, IDLE_TIMEOUT, MAX_FRAME, PATH};
use reqwest::header::{self, HeaderMap};
use reqwest::{Client, Response, StatusCode};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::error::LinkError;
use super::intake::Intake;
use super::patience::Patience;
use super::session::{Session, Socket};
use crate::client;
use crate::error::StartError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The limit from the start of a dial to the `welcome`.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// A link that lasted this long does not count as a failed dial.
const MIN_STABLE_LINK_TIME: Duration = Duration::from_secs(1);
const MAX_REASON_CHARS: usize = 200;

pub(super) struct Dialer {
    client: Client,
    urls: Vec<Url>,
}

impl Dialer {
    pub fn new(urls: Vec<Url>, token: Option<&str>) -> Result<Self, StartError> {
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut bearer = client::header_value("token", &format!("Bearer {token}"))?;
            bearer.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, bearer);
        }
        let client = Client::builder()
            .default_headers(headers)
            .http1_only()
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT);
        Ok(Self {
            client: client::for_servers(&urls, client)?,
            urls,
        })
    }

    /// Dials and redials until `close`. A session is dropped, with all that it had not read, before the next dial.
    pub async fn stay_linked(
        &self,
        hello: &Hello,
        intake: &Arc<Intake>,
        close: &CancellationToken,
    ) {
        let mut last_warnings: Vec<Option<LinkError>> = self.urls.iter().map(|_| None).collect();
        let mut patience = Patience::new(None);
        loop {
            for (url, last_warning) in self.urls.iter().zip(&mut last_warnings) {
                let mut hello = hello.clone();
                hello.draining = intake.tracker.lock().is_draining();
                let dial = self.dial(url, hello, &mut patience);
                let Some(dialed) = close.run_until_cancelled(dial).await else {
                    return;
                };
                let error = match dialed {
                    Ok(mut session) => {
                        tracing::info!("the executor is linked to {url}");
                        let linked_at = Instant::now();
                        let Err(error) = session.run(intake, close).await else {
                            return;
                        };
                        // A server that welcomes and at once closes, again and again, gets one warning and a growing
                        // back-off.
                        let link_time = linked_at.elapsed();
                        if link_time > IDLE_TIMEOUT {
                            *last_warning = None;
                        }
                        let broke_before = matches!(last_warning, Some(LinkError::Broken(_)));
                        if link_time > MIN_STABLE_LINK_TIME || !broke_before {
                            patience = Patience::new(session.is_clustered().then(Instant::now));
                        }
                        error
                    }
                    Err(error) => error,
                };
                let is_repeat = last_warning
                    .as_ref()
                    .is_some_and(|earlier| error.has_same_cause(earlier));
                if !is_repeat {
                    tracing::warn!("the executor has no link to {url}, and keeps trying: {error}");
                    *last_warning = Some(error);
                }
            }
            let pause = patience.next_pause(Instant::now());
            close.run_until_cancelled(sleep(pause)).await;
        }
    }

    async fn dial(
        &self,
        url: &Url,
        hello: Hello,
        patience: &mut Patience,
    ) -> Result<Session, LinkError> {
        let deadline = Instant::now() + HANDSHAKE_TIMEOUT;
        let timed_out = |_| LinkError::Unreachable("timed out".into());
        let upgrade_timeout = patience
            .short_timeout(Instant::now())
            .unwrap_or(HANDSHAKE_TIMEOUT);
        let socket = timeout(upgrade_timeout, self.upgrade(url))
            .await
            .inspect_err(|_| patience.note_timeout())
            .map_err(timed_out)??;
        timeout_at(deadline, Session::handshake(socket, hello))
            .await
            .map_err(timed_out)?
    }

    /// Makes the HTTP request that opens the WebSocket.
    async fn upgrade(&self, url: &Url) -> Result<Socket, LinkError> {
        let unreachable =
            |error: reqwest::Error| LinkError::Unreachable(error.without_url().into());
        let key = generate_key();
        let link_url = format!("{}{PATH}", url.as_str().trim_end_matches('/'));
        let request = self
            .client
            .get(link_url)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, 13)
            .header(header::SEC_WEBSOCKET_KEY, &key);
        let response = request.send().await.map_err(unreachable)?;
        let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        if response.status() != StatusCode::SWITCHING_PROTOCOLS
            || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes()))
        {
            return Err(upgrade_error(response).await);
        }
        let config = WebSocketConfig::default()
            .read_buffer_size(16 << 10)
            .max_frame_size(Some(MAX_FRAME))
            .max_message_size(Some(MAX_FRAME));
        let stream = response.upgrade().await.map_err(unreachable)?;
        Ok(Socket::from_raw_socket(stream, Role::Client, Some(config)).await)
    }
}

/// Explains a response that did not open a WebSocket.
async fn upgrade_error(mut response: Response) -> LinkError {
    let status = response.status();
    let mut reason = format!("HTTP {}", status.as_u16());
    // The server gives its reason as plain text. A proxy's page of HTML says nothing more than its status.
    if response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"))
        && let Ok(Some(body)) = response.chunk().await
        && let Some(line) = String::from_utf8_lossy(&body).lines().next()
    {
        reason.extend(": ".chars().chain(line.chars().take(MAX_REASON_CHARS)));
    }
    match status {
        StatusCode::UNAUTHORIZED => LinkError::Unauthorized(reason),
        _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            LinkError::Unavailable(reason)
        }
        _ => LinkError::NoLinkEndpoint(reason),
    }
}
