//! Executors that do nothing but note each run. The same listening one serves both schedulers.

use std::time::Duration;

use anyhow::Context;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use onbeat_executor::{Builder, Executor, Run};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::arrivals::Arrivals;

pub const HANDLER: &str = "note";
/// Room for a whole burst, since a run counts until its result is stored.
pub const AMPLE: u32 = 200_000;

/// Where executors find a scheduler.
#[derive(Clone)]
pub struct Door {
    pub url: String,
    pub token: String,
}

/// It speaks XXL-JOB's protocol, and stops when it is dropped.
pub struct Listening {
    pub port: u16,
    tasks: JoinSet<anyhow::Result<()>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    job_id: i64,
    log_id: i64,
    log_date_time: Option<i64>,
    /// The due instant, where that is not a whole second.
    executor_params: Option<String>,
}

impl Door {
    pub fn builder(&self, group: &str) -> Builder {
        Executor::builder(group).server(&self.url).token(&self.token)
    }

    /// The Rust library, as a service would use it.
    pub async fn link(&self, group: &str, capacity: u32, arrivals: &Arrivals) -> anyhow::Result<Executor> {
        let note = async |arrivals: Arrivals, run: Run| {
            arrivals.note(run.job_id().into(), run.shard().0, Some(run.scheduled_at().timestamp_millis()));
            Ok(())
        };
        Ok(self
            .builder(group)
            .capacity(capacity)
            .handler_with(HANDLER, arrivals.clone(), note)
            .start()
            .await?)
    }

    /// With None it registers, and then answers no request.
    pub async fn listen(&self, group: &str, arrivals: Option<&Arrivals>) -> anyhow::Result<Listening> {
        let (orders, to_report) = mpsc::unbounded_channel();
        let mut listening = Listening::start(arrivals.cloned(), orders).await?;
        let address = format!("http://127.0.0.1:{}/", listening.port);
        let registration =
            json!({"registryGroup": "EXECUTOR", "registryKey": group, "registryValue": address});
        let (door, http) = (self.clone(), reqwest::Client::builder().no_proxy().build()?);
        door.post(&http, "registry", registration.to_string()).await?;
        listening.tasks.spawn(door.clone().report(http.clone(), to_report));
        listening.tasks.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(30)).await;
                door.post(&http, "registry", registration.to_string()).await?;
            }
        });
        Ok(listening)
    }

    /// As the Java executor does: one request at a time, with all the results that are waiting.
    async fn report(
        self,
        http: reqwest::Client,
        mut orders: mpsc::UnboundedReceiver<Order>,
    ) -> anyhow::Result<()> {
        let mut waiting = Vec::new();
        while orders.recv_many(&mut waiting, usize::MAX).await > 0 {
            let result = |Order { log_id, log_date_time, .. }| {
                format!(
                    r#"{{"logId":{log_id},"logDateTim":{},"handleCode":200}}"#,
                    log_date_time.unwrap_or(0)
                )
            };
            let body = format!("[{}]", waiting.drain(..).map(result).collect::<Vec<_>>().join(","));
            self.post(&http, "callback", body).await.inspect_err(|error| eprintln!("{error:#}"))?;
        }
        Ok(())
    }

    async fn post(&self, http: &reqwest::Client, action: &str, body: String) -> anyhow::Result<()> {
        let request = http.post(format!("{}/xxl-job-admin/api/{action}", self.url));
        let request =
            request.header("XXL-JOB-ACCESS-TOKEN", &self.token).header("content-type", "application/json");
        let reply: serde_json::Value = request.body(body).send().await?.json().await?;
        (reply["code"] == 200).then_some(()).with_context(|| format!("{action}: {reply}"))
    }
}

impl Listening {
    /// It knows no scheduler.
    pub async fn alone(arrivals: &Arrivals) -> anyhow::Result<Self> {
        Self::start(Some(arrivals.clone()), mpsc::unbounded_channel().0).await
    }

    async fn start(arrivals: Option<Arrivals>, orders: mpsc::UnboundedSender<Order>) -> anyhow::Result<Self> {
        let (listener, mut tasks) = (TcpListener::bind("127.0.0.1:0").await?, JoinSet::new());
        let port = listener.local_addr()?.port();
        let service = service_fn(move |request| answer(request, arrivals.clone(), orders.clone()));
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (socket, _) = listener.accept().await?;
                socket.set_nodelay(true)?;
                connections.spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(socket), service.clone()),
                );
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { port, tasks })
    }
}

async fn answer(
    request: Request<Incoming>,
    arrivals: Option<Arrivals>,
    orders: mpsc::UnboundedSender<Order>,
) -> anyhow::Result<Response<Full<Bytes>>> {
    let is_order = request.uri().path().ends_with("/run");
    let body = request.collect().await?.to_bytes();
    if is_order {
        let Some(arrivals) = arrivals else { return std::future::pending().await };
        let order: Order = serde_json::from_slice(&body)?;
        arrivals.note(order.job_id, 0, order.executor_params.as_ref().and_then(|due| due.parse().ok()));
        _ = orders.send(order);
    }
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(r#"{"code":200,"msg":null}"#.into())?)
}
