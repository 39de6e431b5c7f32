//! A mock of the server's end of the link, which a test drives one message at a time.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use futures_util::{SinkExt, StreamExt};
use onbeat_executor::{Builder, Executor};
use onbeat_protocol::link::{
    Call, ErrorCode, FromExecutor, FromServer, Hello, Item, MAX_BATCH, MAX_REQUEST, Order, Outcome,
    PATH, PING_INTERVAL, Reply, Secrets, Standing, Task,
};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

use crate::constants::{GROUP, TEST_TIMEOUT, TOKEN, TRIGGERED_AT};
use crate::warnings::WARNINGS;

pub struct Server {
    listener: TcpListener,
    pub url: String,
    /// Each permit lets one `wait` handler succeed.
    pub gate: Arc<Semaphore>,
}

impl Server {
    pub async fn new() -> Self {
        LazyLock::force(&WARNINGS);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            listener,
            gate: Arc::new(Semaphore::new(0)),
        }
    }

    /// The builder has three handlers: `quiet` does nothing, `echo` logs and returns its parameters, and `wait` waits
    /// to be released or cancelled.
    pub fn builder(&self) -> Builder {
        Executor::builder(GROUP)
            .server(&self.url)
            .token(TOKEN)
            .cancel_grace(TEST_TIMEOUT)
            .handler("quiet", |_| async { Ok(()) })
            .handler("echo", |run| async move {
                run.log(run.params());
                Ok(run.params().to_owned())
            })
            .handler_with("wait", self.gate.clone(), |gate, run| async move {
                tokio::select! {
                    permit = gate.acquire() => permit?.forget(),
                    () = run.cancelled() => return Ok("tidied up"),
                }
                Ok("released")
            })
    }

    pub async fn start(&self, builder: Builder) -> (Executor, Peer) {
        (builder.start().await.unwrap(), self.accept_link().await)
    }

    pub async fn connection(&self) -> TcpStream {
        let (stream, _) = timeout(TEST_TIMEOUT, self.listener.accept())
            .await
            .unwrap()
            .unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    pub async fn accept_link(&self) -> Peer {
        Peer::handshake(self.connection().await, FromServer::Welcome).await
    }

    /// Answers one dial with this status and text.
    pub async fn refuse(&self, status: u16, text: &str) {
        let mut lines = BufReader::new(self.connection().await).lines();
        while lines
            .next_line()
            .await
            .unwrap()
            .is_some_and(|line| !line.is_empty())
        {}
        let head = format!(
            "HTTP/1.1 {status} No\r\ncontent-type: text/plain\r\ncontent-length: {}",
            text.len()
        );
        lines
            .get_mut()
            .write_all(format!("{head}\r\n\r\n{text}").as_bytes())
            .await
            .unwrap();
    }
}

pub fn order(attempt: i64, task: Task, params: &str) -> Order {
    Order {
        attempt,
        run_key: "run-7.0".into(),
        number: 1,
        job: 1,
        scheduled_at: TRIGGERED_AT,
        task,
        params: params.into(),
        shard: 0,
        shard_total: 1,
        timeout_ms: None,
        allow_commands: true,
        start: None,
        work_key: None,
        lists_items: false,
        traceparent: None,
        secrets: Secrets::default(),
    }
}

/// An order for a named handler.
pub fn call(attempt: i64, handler: &str, params: &str) -> Order {
    order(attempt, Task::Handler(handler.into()), params)
}

/// Makes the order the first task of a fan-out.
pub fn listing(order: Order) -> Order {
    Order {
        lists_items: true,
        ..order
    }
}

pub fn error_reply(code: ErrorCode, message: &str) -> Reply {
    Reply::Error {
        code,
        message: message.into(),
        run: None,
    }
}

/// The server's end of one connection.
pub struct Peer<S = TcpStream> {
    socket: WebSocketStream<S>,
    inbox: VecDeque<FromExecutor>,
    last_ping: Instant,
    pub hello: Hello,
}

#[derive(Debug)]
pub struct Finished {
    pub outcome: Outcome,
    pub message: String,
    pub ago_ms: u64,
    /// The part of the log that no earlier call has read.
    pub log: String,
    /// How many runs of line numbers were left out.
    pub gaps: usize,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    pub async fn handshake(stream: S, answer: FromServer) -> Self {
        #[allow(clippy::result_large_err, reason = "the signature is tungstenite's")]
        let check = |request: &Request, response: Response| {
            assert_eq!(request.uri().path(), PATH);
            assert_eq!(
                request.headers()["authorization"],
                format!("Bearer {TOKEN}")
            );
            Ok(response)
        };
        let socket = tokio_tungstenite::accept_hdr_async(stream, check)
            .await
            .unwrap();
        let mut peer = Self {
            socket,
            inbox: VecDeque::new(),
            last_ping: Instant::now(),
            hello: Hello::default(),
        };
        let FromExecutor::Hello(hello) = peer.next().await else {
            panic!("the first message is not a hello")
        };
        peer.hello = hello;
        peer.send(answer).await;
        peer
    }

    pub async fn send(&mut self, message: impl serde::Serialize) {
        self.socket
            .send(Message::text(serde_json::to_string(&[message]).unwrap()))
            .await
            .unwrap();
    }

    /// The next frame, with no ping sent meanwhile, or `None` once the link has closed.
    pub async fn frame(&mut self) -> Option<Vec<FromExecutor>> {
        match self.socket.next().await {
            Some(Ok(Message::Text(text))) => Some(serde_json::from_str(&text).unwrap()),
            _ => None,
        }
    }

    /// The next message other than a ping, or `None` once the link has closed.
    pub async fn try_next(&mut self) -> Option<FromExecutor> {
        let deadline = Instant::now() + TEST_TIMEOUT;
        while self.inbox.is_empty() {
            assert!(Instant::now() < deadline, "the executor says nothing");
            if self.last_ping.elapsed() >= PING_INTERVAL {
                self.last_ping = Instant::now();
                let _ = self
                    .socket
                    .send(Message::text(r#"[{"type":"ping"}]"#))
                    .await;
            }
            if let Ok(frame) = timeout(PING_INTERVAL, self.frame()).await {
                self.inbox.extend(
                    frame?
                        .into_iter()
                        .filter(|message| *message != FromExecutor::Ping),
                );
            }
        }
        self.inbox.pop_front()
    }

    pub async fn next(&mut self) -> FromExecutor {
        self.try_next().await.expect("the link has closed")
    }

    /// Sends the order, and returns the next message.
    pub async fn send_order(&mut self, order: Order) -> FromExecutor {
        self.send(FromServer::Run(order.into())).await;
        self.next().await
    }

    pub async fn start(&mut self, order: Order) {
        let attempt = order.attempt;
        assert_eq!(
            self.send_order(order).await,
            FromExecutor::Accepted { attempt }
        );
    }

    pub async fn expect_refusal(&mut self, order: Order) -> String {
        match self.send_order(order).await {
            FromExecutor::Refused { reason, .. } => reason,
            other => panic!("not refused: {other:?}"),
        }
    }

    pub async fn run(&mut self, order: Order) -> Finished {
        let attempt = order.attempt;
        self.start(order).await;
        self.finish(attempt).await
    }

    /// Asks for the attempt's status, which also proves that no other message was on its way.
    pub async fn standing(&mut self, id: i64) -> Standing {
        self.send(FromServer::Inquire { attempt: id }).await;
        match self.next().await {
            FromExecutor::Status {
                attempt, standing, ..
            } if attempt == id => standing,
            other => panic!("not the status: {other:?}"),
        }
    }

    /// The next message, which must be a request within the limit.
    pub async fn request(&mut self) -> (u64, Call) {
        let message = self.next().await;
        assert!(serde_json::to_vec(&message).unwrap().len() <= MAX_REQUEST);
        match message {
            FromExecutor::Request {
                id,
                call: Some(call),
            } => (id, call),
            other => panic!("not a request: {other:?}"),
        }
    }

    pub async fn respond(&mut self, id: u64, reply: Reply) {
        self.send(FromServer::Response { id, reply }).await;
    }

    /// Runs a first task, and returns the items of each of its calls. It passes over the log.
    pub async fn run_listing(&mut self, order: Order) -> (Vec<Vec<Item>>, Finished) {
        let id = order.attempt;
        self.start(listing(order)).await;
        let mut calls = Vec::new();
        loop {
            let message = self.next().await;
            let bytes = serde_json::to_vec(&message).unwrap().len();
            match message {
                FromExecutor::Request {
                    id: request,
                    call: Some(Call::Emit { attempt, items }),
                } => {
                    assert!(attempt == id && items.len() <= MAX_BATCH && bytes <= MAX_REQUEST);
                    calls.push(items);
                    self.respond(request, Reply::Emitted).await;
                }
                FromExecutor::Log { .. } => {}
                other => {
                    self.inbox.push_front(other);
                    return (calls, self.finish(id).await);
                }
            }
        }
    }

    /// Stores the attempt's log until it satisfies `enough`.
    pub async fn log_until(&mut self, id: i64, enough: impl Fn(&str) -> bool) -> String {
        let mut log = String::new();
        while !enough(&log) {
            match self.next().await {
                FromExecutor::Log {
                    attempt,
                    line,
                    text,
                } if attempt == id => {
                    self.store_log(attempt, line, &text).await;
                    log += &text;
                }
                other => panic!("{other:?} came after only {log:?}"),
            }
        }
        log
    }

    /// Stores the attempt's log and its result. Nothing else may come meanwhile.
    pub async fn finish(&mut self, id: i64) -> Finished {
        let mut log = String::new();
        let mut gaps = 0;
        let mut expected = None;
        loop {
            match self.next().await {
                FromExecutor::Log {
                    attempt,
                    line,
                    text,
                } if attempt == id => {
                    gaps += usize::from(expected.is_some_and(|expected| line != expected));
                    expected = Some(self.store_log(attempt, line, &text).await);
                    log += &text;
                }
                FromExecutor::Result {
                    attempt,
                    outcome,
                    message,
                    ago_ms,
                    ..
                } if attempt == id => {
                    self.send(FromServer::ResultStored { attempt }).await;
                    return Finished {
                        outcome,
                        message,
                        ago_ms,
                        log,
                        gaps,
                    };
                }
                other => panic!("{other:?} came before the result of {id}"),
            }
        }
    }

    async fn store_log(&mut self, attempt: i64, first: u64, text: &str) -> u64 {
        assert!(text.ends_with('\n'));
        let line = first + text.matches('\n').count() as u64;
        self.send(FromServer::LogStored { attempt, line }).await;
        line
    }
}

impl Finished {
    pub fn outcome_and_message(&self) -> (Outcome, &str) {
        (self.outcome, &self.message)
    }
}
