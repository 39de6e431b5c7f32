//! Executors that do nothing but note each run. The same listening executor serves every scheduler that speaks its protocol.

use std::time::Duration;

use anyhow::Context;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use onbeat_executor::{Builder, Executor, Failure, Run};
use rand::distr::{Alphanumeric, SampleString};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::arrivals::Arrivals;
use crate::thread::Thread;

pub const HANDLER: &str = "note";

/// Where executors find a scheduler.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    pub token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunRequest {
    job_id: i64,
    log_id: i64,
    log_date_time: Option<i64>,
    /// The due instant, where that is not a whole second.
    executor_params: Option<String>,
}

impl Endpoint {
    /// Makes up a token, which the scheduler on that port is to be given.
    pub fn on_loopback(port: u16) -> Self {
        Self {
            url: format!("http://127.0.0.1:{port}"),
            token: Alphanumeric.sample_string(&mut rand::rng(), 24),
        }
    }

    pub fn builder(&self, group: &str) -> Builder {
        Executor::builder(group)
            .server(&self.url)
            .token(&self.token)
    }

    /// Starts an executor of the Rust library, as a service would.
    pub async fn link(&self, group: &str, arrivals: &Arrivals) -> anyhow::Result<Executor> {
        Ok(self
            .builder(group)
            .handler_with(HANDLER, arrivals.clone(), note)
            .start()
            .await?)
    }

    /// Starts an executor that speaks XXL-JOB's protocol. Without `arrivals` it registers, and then answers no run.
    pub async fn listen(&self, group: &str, arrivals: Option<&Arrivals>) -> anyhow::Result<Thread> {
        let endpoint = self.clone();
        let group = group.to_owned();
        let arrivals = arrivals.cloned();
        Thread::start(async move || {
            let (runs, to_report) = mpsc::unbounded_channel();
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let address = format!("http://{}/", listener.local_addr()?);
            let registration =
                json!({"registryGroup": "EXECUTOR", "registryKey": group, "registryValue": address});
            let http = reqwest::Client::builder().no_proxy().build()?;
            tokio::spawn(serve(listener, arrivals, runs));
            tokio::spawn(endpoint.clone().report(http.clone(), to_report));
            endpoint.post(&http, "registry", registration.to_string()).await?;
            Ok(tokio::spawn(async move {
                loop {
                    tokio::time::sleep(Duration::from_secs(30)).await;
                    _ = endpoint.post(&http, "registry", registration.to_string()).await;
                }
            }))
        })
        .await
    }

    /// Reports as the Java executor does: one request at a time, with all the results that are waiting.
    async fn report(
        self,
        http: reqwest::Client,
        mut runs: mpsc::UnboundedReceiver<RunRequest>,
    ) -> anyhow::Result<()> {
        let mut waiting = Vec::new();
        while runs.recv_many(&mut waiting, usize::MAX).await > 0 {
            let result = |run: RunRequest| {
                let id = run.log_id;
                let time = run.log_date_time.unwrap_or(0);
                format!(r#"{{"logId":{id},"logDateTim":{time},"handleCode":200}}"#)
            };
            let body = format!(
                "[{}]",
                waiting.drain(..).map(result).collect::<Vec<_>>().join(",")
            );
            self.post(&http, "callback", body)
                .await
                .inspect_err(|error| eprintln!("{error:#}"))?;
        }
        Ok(())
    }

    async fn post(&self, http: &reqwest::Client, action: &str, body: String) -> anyhow::Result<()> {
        let request = http.post(format!("{}/xxl-job-admin/api/{action}", self.url));
        let request = request
            .header("XXL-JOB-ACCESS-TOKEN", &self.token)
            .header("content-type", "application/json");
        let reply: serde_json::Value = request.body(body).send().await?.json().await?;
        (reply["code"] == 200)
            .then_some(())
            .with_context(|| format!("{action}: {reply}"))
    }
}

/// The handler of a linked executor.
pub async fn note(arrivals: Arrivals, run: Run) -> Result<(), Failure> {
    let due = run.scheduled_at().timestamp_millis();
    arrivals.note(run.job_id().into(), run.shard().0, Some(due));
    Ok(())
}

/// Starts the listening executor with no scheduler to report to, and gives its port too.
pub async fn listen_alone(arrivals: &Arrivals) -> anyhow::Result<(Thread, u16)> {
    let port = onbeat_rig::free_port();
    let arrivals = Some(arrivals.clone());
    let start = async move || {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        Ok(tokio::spawn(serve(
            listener,
            arrivals,
            mpsc::unbounded_channel().0,
        )))
    };
    Ok((Thread::start(start).await?, port))
}

async fn serve(
    listener: TcpListener,
    arrivals: Option<Arrivals>,
    runs: mpsc::UnboundedSender<RunRequest>,
) -> anyhow::Result<()> {
    let service = service_fn(move |request| answer(request, arrivals.clone(), runs.clone()));
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(socket), service.clone()),
        );
    }
}

async fn answer(
    request: Request<Incoming>,
    arrivals: Option<Arrivals>,
    runs: mpsc::UnboundedSender<RunRequest>,
) -> anyhow::Result<Response<Full<Bytes>>> {
    let is_run = request.uri().path().ends_with("/run");
    let body = request.collect().await?.to_bytes();
    if is_run {
        let Some(arrivals) = arrivals else {
            return std::future::pending().await;
        };
        let run: RunRequest = serde_json::from_slice(&body)?;
        arrivals.note(
            run.job_id,
            0,
            run.executor_params
                .as_ref()
                .and_then(|due| due.parse().ok()),
        );
        _ = runs.send(run);
    }
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(r#"{"code":200,"msg":null}"#.into())?)
}
