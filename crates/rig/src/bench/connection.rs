//! One HTTP connection that is kept alive. It costs little, since it shares the processors with the server.

use anyhow::ensure;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST};
use hyper::http::request::Builder;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::net::TcpStream;

use crate::executors::Endpoint;

/// Every call returns with the reply's last byte, and fails unless the reply reports a success.
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: String,
    authorization: String,
}

/// Any reply that has an id.
#[derive(Deserialize)]
pub struct Identified {
    pub id: i64,
}

/// XXL-JOB's older pages have no code.
#[derive(Deserialize)]
struct XxlJobReply {
    code: Option<u16>,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let host = endpoint.url.trim_start_matches("http://");
        let socket = TcpStream::connect(host).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Self {
            sender,
            host: host.to_owned(),
            authorization: format!("Bearer {}", endpoint.token),
        })
    }

    pub async fn rest(&mut self, method: &str, path: &str, json: String) -> anyhow::Result<Bytes> {
        let prefix = if path == "/metrics" { "" } else { "/api/v1" };
        let request = Request::builder()
            .method(method)
            .uri(format!("{prefix}{path}"))
            .header(AUTHORIZATION, &self.authorization)
            .header(CONTENT_TYPE, "application/json");
        self.send(request, json).await
    }

    pub async fn page(&mut self, cookie: &str, path: &str) -> anyhow::Result<Bytes> {
        self.send(Request::get(path).header(COOKIE, cookie), "")
            .await
    }

    /// Posts a form to XXL-JOB's management API.
    pub async fn xxl_job(
        &mut self,
        cookie: &str,
        path: &str,
        form: String,
    ) -> anyhow::Result<Bytes> {
        let request = Request::post(path)
            .header(COOKIE, cookie)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let reply = self.send(request, form).await?;
        let XxlJobReply { code } = serde_json::from_slice(&reply)?;
        ensure!(
            code.is_none_or(|code| code == 200),
            "{}",
            String::from_utf8_lossy(&reply)
        );
        Ok(reply)
    }

    pub async fn send(
        &mut self,
        request: Builder,
        body: impl Into<Bytes>,
    ) -> anyhow::Result<Bytes> {
        let request = request
            .header(HOST, &self.host)
            .body(Full::new(body.into()))?;
        self.sender.ready().await?;
        let reply = self.sender.send_request(request).await?;
        let status = reply.status();
        let body = reply.collect().await?.to_bytes();
        ensure!(
            status.is_success(),
            "{status}: {:.500}",
            String::from_utf8_lossy(&body)
        );
        Ok(body)
    }
}
