//! One WebSocket, from `hello` to its close.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use onbeat_protocol::link::{
    FromExecutor, FromServer, Hello, IDLE_TIMEOUT, PING_INTERVAL, Unreadable, read_server_frame,
    write_frame,
};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_util::sync::CancellationToken;

use super::error::LinkError;
use super::intake::Intake;
use super::tracker::Outgoing;
use crate::handler::Failure;

pub(super) type Socket = WebSocketStream<reqwest::Upgraded>;

/// A link on which the server has said `welcome`.
pub(super) struct Session {
    reader: Reader,
    writer: Writer,
}

impl Session {
    pub async fn handshake(socket: Socket, hello: Hello) -> Result<Self, LinkError> {
        let (sink, stream) = socket.split();
        let mut reader = Reader {
            stream,
            unread: Vec::new().into_iter(),
            received_at: Instant::now(),
            silence_timeout: IDLE_TIMEOUT,
        };
        let mut writer = Writer(sink);
        writer
            .send(vec![FromExecutor::Hello(hello)])
            .await
            .map_err(LinkError::Broken)?;
        loop {
            match reader.next().await.map_err(LinkError::Broken)? {
                Ok(FromServer::Welcome) => return Ok(Self { reader, writer }),
                Ok(FromServer::Rejected { reason }) => return Err(LinkError::Rejected(reason)),
                _ => {}
            }
        }
    }

    /// Whether the server has said, with `pace`, that another server could take its place.
    pub fn is_clustered(&self) -> bool {
        self.reader.silence_timeout < IDLE_TIMEOUT
    }

    /// Exchanges messages until the link breaks. After `close` it sends what is left, closes the link and returns `Ok`.
    pub async fn run(
        &mut self,
        intake: &Arc<Intake>,
        close: &CancellationToken,
    ) -> Result<(), LinkError> {
        let Self { reader, writer } = self;
        intake.tracker.lock().reset_for_new_link();
        intake.requests.reset_for_new_link();
        tokio::select! {
            biased;
            Err(failure) = reader.receive_loop(intake) => return Err(LinkError::Broken(failure)),
            sent = writer.send_loop(intake, close) => sent.map_err(LinkError::Broken)?,
        }
        let close_frame = CloseFrame {
            code: CloseCode::Normal,
            reason: "shutdown".into(),
        };
        if writer
            .0
            .send(Message::Close(Some(close_frame)))
            .await
            .is_ok()
        {
            // Closing with bytes unread would reset the connection, and could take the last frames with it.
            while reader.next().await.is_ok() {}
        }
        Ok(())
    }
}

struct Reader {
    stream: SplitStream<Socket>,
    /// The rest of the last frame's messages.
    unread: std::vec::IntoIter<Result<FromServer, Unreadable>>,
    /// When the last frame came.
    received_at: Instant,
    silence_timeout: Duration,
}

impl Reader {
    async fn receive_loop(&mut self, intake: &Arc<Intake>) -> Result<Infallible, Failure> {
        loop {
            match self.next().await? {
                Ok(FromServer::Pace { silence_ms }) => {
                    self.silence_timeout = Duration::from_millis(silence_ms).min(IDLE_TIMEOUT)
                }
                Ok(message) => intake.receive(message, self.received_at),
                Err(Unreadable {
                    order: Some(attempt),
                    error,
                }) => {
                    intake.receive_unreadable_order(attempt, &error);
                }
                Err(Unreadable { error, .. }) => {
                    return Err(format!("the server sent a malformed message: {error}").into());
                }
            }
        }
    }

    async fn next(&mut self) -> Result<Result<FromServer, Unreadable>, Failure> {
        loop {
            if let Some(message) = self.unread.next() {
                return Ok(message);
            }
            let deadline = Instant::now() + self.silence_timeout;
            // The deadline is checked again because, after this process was frozen, a frame is ready at once, with
            // orders that the server may have given up on.
            let frame = timeout_at(deadline, self.stream.next())
                .await
                .ok()
                .filter(|_| Instant::now() < deadline);
            let Some(frame) = frame else {
                let seconds = self.silence_timeout.as_secs_f64();
                return Err(format!("nothing came for {seconds} s").into());
            };
            self.received_at = Instant::now();
            match frame.transpose()? {
                Some(Message::Text(text)) => self.unread = read_server_frame(&text)?.into_iter(),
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
    /// Returns once `close` is cancelled and nothing is left to send.
    async fn send_loop(
        &mut self,
        intake: &Intake,
        close: &CancellationToken,
    ) -> Result<(), Failure> {
        let mut ping_at = Instant::now() + PING_INTERVAL;
        loop {
            let now = Instant::now();
            let Outgoing {
                mut messages,
                next_due,
            } = intake.tracker.lock().take_outgoing(now);
            messages.extend(intake.requests.take_outgoing());
            if messages.is_empty() && now >= ping_at {
                messages.push(FromExecutor::Ping);
            }
            if !messages.is_empty() {
                self.send(messages).await?;
                ping_at = Instant::now() + PING_INTERVAL;
            } else if close.is_cancelled() {
                return Ok(());
            } else {
                let wake_at = next_due.map_or(ping_at, |due| due.min(ping_at));
                tokio::select! {
                    () = intake.outgoing_ready.notified() => {}
                    () = sleep_until(wake_at) => {}
                    () = close.cancelled() => {}
                }
            }
        }
    }

    async fn send(&mut self, messages: Vec<FromExecutor>) -> Result<(), Failure> {
        let mut messages = messages.into_iter();
        while messages.len() > 0 {
            self.0
                .send(Message::text(write_frame(&mut messages)))
                .await?;
        }
        Ok(())
    }
}
