//! One WebSocket, from `hello` to its close.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use onbeat_protocol::link::{FULL_FRAME, FromExecutor, FromServer, Hello, PING_INTERVAL, SILENCE, Standing};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_util::sync::CancellationToken;

use super::desk::Desk;
use super::dialer::Problem;
use super::ledger::Batch;
use crate::Failure;

pub(super) type Socket = WebSocketStream<reqwest::Upgraded>;

/// A link on which the server has said `welcome`.
pub(super) struct Session {
    reader: Reader,
    writer: Writer,
}

impl Session {
    pub async fn greet(socket: Socket, hello: Hello) -> Result<Self, Problem> {
        let (sink, stream) = socket.split();
        let (mut reader, mut writer) =
            (Reader { stream, frame: Vec::new().into_iter(), silence: SILENCE }, Writer(sink));
        writer.send(&[FromExecutor::Hello(hello)]).await.map_err(Problem::Broken)?;
        loop {
            match FromServer::deserialize(reader.next().await.map_err(Problem::Broken)?) {
                Ok(FromServer::Welcome) => return Ok(Self { reader, writer }),
                Ok(FromServer::Rejected { reason }) => return Err(Problem::Rejected(reason)),
                _ => {}
            }
        }
    }

    /// Whether the server has said that another could take its place.
    pub fn is_paced(&self) -> bool {
        self.reader.silence < SILENCE
    }

    /// Returns `Ok` once it has closed the link, which it does after `close`.
    pub async fn converse(&mut self, desk: &Arc<Desk>, close: &CancellationToken) -> Result<(), Problem> {
        let Self { reader, writer } = self;
        desk.ledger.lock().relink();
        tokio::select! {
            biased;
            Err(failure) = reader.listen(desk) => return Err(Problem::Broken(failure)),
            spoken = writer.speak(desk, close) => spoken.map_err(Problem::Broken)?,
        }
        let goodbye = CloseFrame { code: CloseCode::Normal, reason: "shutdown".into() };
        if writer.0.send(Message::Close(Some(goodbye))).await.is_ok() {
            // To close with bytes unread would reset the connection, and could take the last frames with it.
            while reader.next().await.is_ok() {}
        }
        Ok(())
    }
}

struct Reader {
    stream: SplitStream<Socket>,
    /// Messages are read one by one, so that one from a later release spoils no other.
    frame: std::vec::IntoIter<Value>,
    silence: Duration,
}

impl Reader {
    async fn listen(&mut self, desk: &Arc<Desk>) -> Result<Infallible, Failure> {
        loop {
            let message = self.next().await?;
            match (FromServer::deserialize(&message), message["attempt"].as_i64()) {
                (Ok(FromServer::Pace { silence_ms }), _) => {
                    self.silence = Duration::from_millis(silence_ms).min(SILENCE)
                }
                (Ok(message), _) => desk.receive(message),
                (Err(error), Some(attempt)) if message["type"] == "run" => {
                    let reason =
                        format!("This executor cannot read the order, and may be too old for it: {error}");
                    let mut ledger = desk.ledger.lock();
                    let answer = match ledger.standing(attempt) {
                        Standing::Unknown => FromExecutor::Refused { attempt, reason },
                        Standing::Running | Standing::Ended => FromExecutor::Accepted { attempt },
                    };
                    ledger.answer(answer);
                    desk.news.notify_one();
                }
                (Err(error), _) => return Err(format!("the server sent a malformed message: {error}").into()),
            }
        }
    }

    async fn next(&mut self) -> Result<Value, Failure> {
        loop {
            if let Some(message) = self.frame.next() {
                return Ok(message);
            }
            let deadline = Instant::now() + self.silence;
            // After a freeze a frame is ready at once, with orders that the server may have given up on.
            let frame =
                timeout_at(deadline, self.stream.next()).await.ok().filter(|_| Instant::now() < deadline);
            match frame
                .ok_or_else(|| format!("nothing came for {} s", self.silence.as_secs()))?
                .transpose()?
            {
                Some(Message::Text(text)) => self.frame = serde_json::from_str::<Vec<_>>(&text)?.into_iter(),
                Some(Message::Close(Some(CloseFrame { reason, .. }))) if !reason.is_empty() => {
                    return Err(format!("the server closed it: {reason}").into());
                }
                Some(Message::Close(_)) | None => return Err("the server closed it".into()),
                Some(_) => {}
            }
        }
    }
}

struct Writer(SplitSink<Socket, Message>);

impl Writer {
    /// Returns once `close` has come and nothing is left to send.
    async fn speak(&mut self, desk: &Desk, close: &CancellationToken) -> Result<(), Failure> {
        let mut ping_at = Instant::now() + PING_INTERVAL;
        loop {
            let now = Instant::now();
            let Batch { mut messages, again } = desk.ledger.lock().take(now);
            if messages.is_empty() && now >= ping_at {
                messages.push(FromExecutor::Ping);
            }
            if !messages.is_empty() {
                self.send(&messages).await?;
                ping_at = Instant::now() + PING_INTERVAL;
            } else if close.is_cancelled() {
                return Ok(());
            } else {
                tokio::select! {
                    () = desk.news.notified() => {}
                    () = sleep_until(again.map_or(ping_at, |again| again.min(ping_at))) => {}
                    () = close.cancelled() => {}
                }
            }
        }
    }

    async fn send(&mut self, messages: &[FromExecutor]) -> Result<(), Failure> {
        let mut messages = messages.iter().peekable();
        while messages.peek().is_some() {
            let mut frame = Vec::new();
            while let Some(message) = messages.next_if(|_| frame.len() < FULL_FRAME) {
                frame.push(if frame.is_empty() { b'[' } else { b',' });
                serde_json::to_writer(&mut frame, message)?;
            }
            frame.push(b']');
            self.0.send(Message::text(String::from_utf8(frame)?)).await?;
        }
        Ok(())
    }
}
