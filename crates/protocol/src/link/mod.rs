//! The native link: a WebSocket that the executor opens. `docs/link-protocol.md` gives the rules.
//!
//! Each text frame is a JSON array of messages. Unknown fields and unknown message types are
//! ignored, so either side can add some without a new [`VERSION`].

mod call_error;
mod diagnosis;
mod frame;
mod frame_reader;
mod from_executor;
mod from_server;
mod item;
mod limits;
mod masker;
mod request;
mod secrets;
mod task;

pub use call_error::{CallError, ConnectionError};
pub use diagnosis::{Diagnosis, StopCause};
pub use frame::{
    Unreadable, read_executor_frame, read_server_frame, write_frame, write_server_frame,
};
pub use frame_reader::FrameReader;
pub use from_executor::{FromExecutor, Hello, Outcome, Standing};
pub use from_server::{FromServer, Order, Start};
pub use item::{Item, backlog_share};
pub use limits::{
    CLUSTER_IDLE_TIMEOUT, CLUSTER_PING_INTERVAL, FULL_FRAME, IDLE_TIMEOUT, LOG_KEPT_EACH_END,
    LOG_WINDOW, MAX_BATCH, MAX_DIAGNOSIS, MAX_FRAME, MAX_HANDLERS_BYTES, MAX_ITEMS, MAX_KEY_CHARS,
    MAX_LIST_BYTES, MAX_LOG_CHUNK, MAX_LOG_LINE, MAX_REQUEST, MIN_REQUEST_WEIGHT, PING_INTERVAL,
    REQUEST_WINDOW, SHORT_LOG,
};
pub use masker::{MaskStream, Masker};
pub use request::{Call, ErrorCode, ItemResult, NewTimer, Reply, Timer, TimerState};
pub use secrets::Secrets;
pub use task::{HttpCall, Script, Task};

/// The version of the protocol that these types describe.
pub const VERSION: u32 = 1;

/// This path is appended to the server's base URL. The request carries `Authorization: Bearer TOKEN`.
pub const PATH: &str = "/api/link";
