//! A JSON reply that is written while it is sent, for values whose text can be far larger than they
//! are. A run's parameters, for one, are repeated in each of its attempts.

use std::io::{self, BufWriter, ErrorKind, Write};

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Serialize;
use tokio::sync::mpsc;

/// A reply of up to this many bytes is sent in one piece, with its length.
const MAX_WHOLE_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

pub struct Streamed<T>(pub T);

impl<T: Serialize + Send + 'static> IntoResponse for Streamed<T> {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], self.into_body()).into_response()
    }
}

impl<T: Serialize + Send + 'static> Streamed<T> {
    pub(super) fn into_body(self) -> Body {
        let mut whole = Whole(Vec::new());
        match serde_json::to_writer(&mut whole, &self.0) {
            Ok(()) => whole.0.into(),
            Err(_) => in_chunks(self.0),
        }
    }
}

/// The thread waits for the client. There are few such threads, because the gate lets a request keep
/// its slot until its reply is sent.
fn in_chunks(value: impl Serialize + Send + 'static) -> Body {
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut writer = BufWriter::with_capacity(CHUNK_BYTES, Chunks(sender.clone()));
        let written = serde_json::to_writer(&mut writer, &value).map_err(io::Error::from);
        if let Err(error) = written.and_then(|()| writer.flush()) {
            _ = sender.blocking_send(Err(error));
        }
    });
    Body::from_stream(stream::poll_fn(move |context| chunks.poll_recv(context)))
}

/// Takes a reply, unless it is too long.
struct Whole(Vec<u8>);

impl Write for Whole {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len().saturating_add(bytes.len()) > MAX_WHOLE_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Chunks(mpsc::Sender<io::Result<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map_err(|_| ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
