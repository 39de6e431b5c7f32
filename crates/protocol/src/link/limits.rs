//! The timeouts and size limits that both sides of the link keep to.

use std::time::Duration;

/// A side that has sent nothing for this long sends a `ping`.
pub const PING_INTERVAL: Duration = Duration::from_secs(3);

/// A side that has received nothing for this long closes the link.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// A server of a cluster uses this in place of [`PING_INTERVAL`], once it has sent `pace`.
pub const CLUSTER_PING_INTERVAL: Duration = Duration::from_millis(250);

/// The timeout that a server of a cluster gives in `pace`. The executor then uses it in place of [`IDLE_TIMEOUT`].
pub const CLUSTER_IDLE_TIMEOUT: Duration = Duration::from_millis(1250);

/// A sender adds no further message to a frame that has reached this many bytes.
pub const FULL_FRAME: usize = 256 << 10;

/// The largest frame, in bytes, that either side has to accept.
pub const MAX_FRAME: usize = 16 << 20;

/// The most bytes that the `handlers` of a `hello` may take, as compact JSON.
pub const MAX_HANDLERS_BYTES: usize = 1 << 20;

/// The most bytes that a `diagnosis` may take, as compact JSON. A server passes over a longer one.
pub const MAX_DIAGNOSIS: usize = 4 << 10;

/// The most bytes of text in one `log` message.
pub const MAX_LOG_CHUNK: usize = 128 << 10;

/// An executor cuts a line of more bytes than this, and says so in the line.
pub const MAX_LOG_LINE: usize = 64 << 10;

/// The most bytes of log that an executor has sent and not seen acknowledged, over all attempts.
pub const LOG_WINDOW: usize = 1 << 20;

/// How many bytes are kept of the start of an attempt's log, and as many of its end.
pub const LOG_KEPT_EACH_END: usize = 5 << 20;

/// Up to this many bytes at the end of a log are stored with the result that follows them, and need no room in
/// [`LOG_WINDOW`].
pub const SHORT_LOG: usize = 2 << 10;

/// The most timers or items in one call.
pub const MAX_BATCH: usize = 1000;

/// The most items in one run.
pub const MAX_ITEMS: usize = 1_000_000;

/// The most characters in the key of a timer or an item.
pub const MAX_KEY_CHARS: usize = 256;

/// The most bytes of JSON in one `request`.
pub const MAX_REQUEST: usize = 480 << 10;

/// The most bytes of `request`s that an executor has sent and not seen answered.
pub const REQUEST_WINDOW: usize = 2 << 20;

/// A smaller `request` counts for this many bytes of [`REQUEST_WINDOW`].
pub const MIN_REQUEST_WEIGHT: usize = 8 << 10;

/// A server reads a result of up to this many bytes whole, if it may be a list of items.
pub const MAX_LIST_BYTES: usize = 8 << 20;
