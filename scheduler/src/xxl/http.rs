//! One request, and what its failure says about whether it arrived.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use onbeat_model::Address;
use onbeat_protocol::xxl::{APP_NAME_HEADER, DRAINING, Reply, TOKEN_HEADER};
use reqwest::{Response, StatusCode, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::record::Target;

/// For what an executor answers from memory.
pub(super) const QUICK: Duration = Duration::from_secs(3);
/// For what may involve compiling a script or reading a file.
pub(super) const SLOW: Duration = Duration::from_secs(10);
/// Shorter than either of those, so that a connection that never opens is known not to have.
const CONNECT: Duration = Duration::from_secs(2);
/// Java executors close a connection after 90 s without use, and a request that crosses the close is in doubt.
const IDLE: Duration = Duration::from_secs(45);
pub(super) const MAX_REPLY: usize = 32 << 20;
/// After a restart every open attempt is asked about at once, and Java executors answer on one thread.
const INQUIRIES: usize = 8;

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    inquiries: Arc<Mutex<HashMap<Address, Weak<Semaphore>>>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("no connection ({0})")]
    NoConnection(String),
    #[error("it is shutting down")]
    Draining,
    /// Turned away before anything was done.
    #[error("HTTP {status} {text}")]
    Rejected { status: StatusCode, text: String },
    #[error("the reply is larger than {} MB", MAX_REPLY >> 20)]
    TooLarge,
    /// The request may or may not have been acted on.
    #[error("{0}")]
    Broken(String),
}

impl Client {
    /// It follows no redirect and takes no proxy from the environment: a token goes only to its own address.
    pub fn new() -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("onbeat/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .connect_timeout(CONNECT)
            .pool_idle_timeout(IDLE)
            .build()?;
        Ok(Self { http, inquiries: Arc::default() })
    }

    pub(super) async fn turn_to_inquire(&self, target: &Target) -> Option<OwnedSemaphorePermit> {
        let turns = {
            let mut all = self.inquiries.lock().unwrap_or_else(PoisonError::into_inner);
            all.get(&target.address).and_then(Weak::upgrade).unwrap_or_else(|| {
                let turns = Arc::new(Semaphore::new(INQUIRIES));
                all.retain(|_, turns| turns.strong_count() > 0);
                all.insert(target.address.clone(), Arc::downgrade(&turns));
                turns
            })
        };
        turns.acquire_owned().await.ok()
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        target: &Target,
        path: &str,
        body: &impl Serialize,
        timeout: Duration,
    ) -> Result<Reply<T>, Failure> {
        let request = self.http.post(target.address.url(path)).timeout(timeout).json(body);
        // As bytes, because a header given as text must be ASCII.
        let request = request
            .header(TOKEN_HEADER, target.token.as_bytes())
            .header(APP_NAME_HEADER, target.group_name.as_bytes());
        let response = request.send().await.map_err(|error| match cause(&error) {
            cause if error.is_connect() || error.is_builder() => Failure::NoConnection(cause),
            cause => Failure::Broken(cause),
        })?;
        let status = response.status();
        let body = read(response).await?;
        // Java labels its JSON as HTML, so the content type is not looked at.
        match serde_json::from_slice::<Reply<T>>(&body) {
            Ok(reply) if status == StatusCode::OK => Ok(reply),
            Ok(reply) if reply.message.as_deref().is_some_and(|message| message.starts_with(DRAINING)) => {
                Err(Failure::Draining)
            }
            Ok(reply) if status.is_client_error() && !reply.is_success() => Ok(reply),
            _ if status.is_client_error() || status.is_redirection() => Err(Failure::Rejected {
                status,
                text: String::from_utf8_lossy(&body).trim().chars().take(200).collect(),
            }),
            _ => Err(Failure::Broken(format!("HTTP {status}, with no reply in XXL-JOB's form"))),
        }
    }
}

async fn read(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Failure::Broken(cause(&error)))? {
        if body.len() + chunk.len() > MAX_REPLY {
            return Err(Failure::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
