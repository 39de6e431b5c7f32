//! The state of the executor's attempts, and the messages about them that wait to be sent.
//!
//! The tracker does no I/O, and it outlasts every connection.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use onbeat_protocol::link::{Diagnosis, FromExecutor, LOG_WINDOW, Outcome, SHORT_LOG, Standing};
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::log_buffer::{Chunk, LogBuffer};
use super::order_queue::OrderQueue;
use crate::execution::StopReason;
use crate::recent_attempts::RecentAttempts;

/// The most log text that is held in memory, over all attempts.
const MAX_BUFFERED_LOG_BYTES: usize = 64 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// The start of a queued order is reported this much later, because a quick attempt's result makes that needless.
const START_NOTICE_DELAY: Duration = Duration::from_millis(5);
/// While orders wait for room, logs and results are collected for this long. Sending them, and the server's work on them
/// if it shares the machine, would slow down the starts.
const BURST_REPORT_DELAY: Duration = Duration::from_millis(25);
/// An order for the queue is declined while this many results wait to be stored, or attempts are at work.
const MAX_OPEN_ATTEMPTS: usize = 250_000;

#[derive(Default)]
pub(super) struct AttemptTracker {
    pub queue: OrderQueue,
    /// How many of the attempts at work are timers or items.
    pub keyed_at_work: u32,
    /// How many attempts have started and have no result yet.
    at_work: usize,
    /// An attempt is open from its start until a server has stored its result.
    open: FxHashMap<i64, Box<OpenAttempt>>,
    /// The open attempts that have something to send. Sending looks only at these, because thousands of others may be
    /// open.
    active: BTreeSet<i64>,
    /// The attempts whose results a server has stored.
    closed: RecentAttempts,
    /// The messages that go out first: replies to the server's requests, and `draining`.
    replies: Vec<FromExecutor>,
    draining: bool,
    /// The sum of every open attempt's [`LogBuffer::total_bytes`].
    log_bytes: usize,
    /// The sum of every open attempt's [`OpenAttempt::window_bytes`].
    window_bytes: usize,
    /// Since when only replies have been sent, because orders wait for room.
    collecting_since: Option<Instant>,
    /// The attempt that last sent a chunk of log. The round robin goes on after it.
    last_log_sender: i64,
}

#[derive(Default)]
struct OpenAttempt {
    /// The sender is `None` once a stop has been requested.
    stop_sender: Option<oneshot::Sender<StopReason>>,
    /// How long the order waited in the queue after its time.
    waited_ms: u32,
    /// When to say that the order has left the queue, unless that has been said.
    start_notice_at: Option<Instant>,
    log: LogBuffer,
    /// The bytes at the end of the log that have gone together with the result, outside the window.
    tail_bytes: usize,
    progress: Option<u8>,
    /// The last progress that was sent on this connection, and when.
    progress_sent: Option<(u8, Instant)>,
    result: Option<PendingResult>,
    /// Whether the result was sent on this connection.
    result_sent: bool,
}

/// An attempt's result that no server has stored yet.
pub(super) struct PendingResult {
    pub outcome: Outcome,
    pub message: String,
    pub diagnosis: Option<Box<Diagnosis>>,
    /// When this process learnt of the result.
    pub recorded_at: Instant,
    /// How old the result was at `recorded_at`. The age is zero unless an earlier process left the result in a file.
    pub age_when_recorded: Duration,
}

/// The messages to send now.
#[derive(Default)]
pub(super) struct Outgoing {
    pub messages: Vec<FromExecutor>,
    /// When a message that is being held back becomes due.
    pub next_due: Option<Instant>,
}

impl AttemptTracker {
    pub fn standing(&self, attempt: i64) -> Standing {
        match self.open.get(&attempt) {
            Some(open) if open.result.is_none() => Standing::Running,
            None if self.queue.contains(attempt) => Standing::Running,
            None if !self.closed.contains(attempt) => Standing::Unknown,
            _ => Standing::Ended,
        }
    }

    pub fn waited_ms(&self, attempt: i64) -> u32 {
        self.open.get(&attempt).map_or(0, |open| open.waited_ms)
    }

    /// Whether an order that cannot wait may start. For such an order, attempts count until their results are stored.
    pub fn has_room_at_once(&self, capacity: u32) -> bool {
        !self.draining && self.open.len() < capacity as usize
    }

    pub fn has_room_in_queue(&self, capacity: u32) -> bool {
        !self.draining
            && !self.queue.is_full()
            && self.open.len() < MAX_OPEN_ATTEMPTS.max(capacity as usize)
    }

    pub fn at_work(&self) -> usize {
        self.at_work
    }

    pub fn is_draining(&self) -> bool {
        self.draining
    }

    /// How many results wait for a server to store them.
    pub fn pending_results(&self) -> usize {
        self.open
            .values()
            .filter(|open| open.result.is_some())
            .count()
    }

    pub fn queue_reply(&mut self, message: FromExecutor) {
        self.replies.push(message);
    }

    /// Opens the attempt, and returns the channel on which a request to stop it arrives.
    pub fn start(&mut self, attempt: i64) -> oneshot::Receiver<StopReason> {
        let (stop_sender, stop_receiver) = oneshot::channel();
        let open = OpenAttempt {
            stop_sender: Some(stop_sender),
            ..OpenAttempt::default()
        };
        self.open.insert(attempt, Box::new(open));
        self.at_work += 1;
        stop_receiver
    }

    /// Has the server told that an attempt from the queue has started, `waited` after its time.
    pub fn note_wait(&mut self, attempt: i64, waited: Duration, now: Instant) {
        if let Some(open) = self.open.get_mut(&attempt) {
            open.waited_ms = waited.as_millis().try_into().unwrap_or(u32::MAX);
            open.start_notice_at = Some(now + START_NOTICE_DELAY);
            self.active.insert(attempt);
        }
    }

    pub fn stop(&mut self, attempt: i64, reason: StopReason) {
        if let Some(open) = self.open.get_mut(&attempt) {
            open.stop(reason);
        }
    }

    pub fn stop_all(&mut self, reason: StopReason) {
        for open in self.open.values_mut() {
            open.stop(reason);
        }
    }

    pub fn start_draining(&mut self) {
        self.draining = true;
        self.queue_reply(FromExecutor::Draining);
    }

    /// Buffers lines of a running attempt's log, and returns whether there may be something new to send.
    pub fn append_log(&mut self, attempt: i64, lines: &str) -> bool {
        let Some(open) = self
            .open
            .get_mut(&attempt)
            .filter(|open| open.result.is_none())
        else {
            return false;
        };
        self.active.insert(attempt);
        self.log_bytes -= open.log.total_bytes();
        let mut began_chunk = false;
        for line in lines.split_inclusive('\n') {
            began_chunk |= open.log.push(line);
        }
        self.log_bytes += open.log.total_bytes();
        self.enforce_log_limit();
        began_chunk
    }

    /// Records an attempt's progress, and returns whether the value has changed.
    pub fn set_progress(&mut self, attempt: i64, percent: u8) -> bool {
        let Some(open) = self.open.get_mut(&attempt) else {
            return false;
        };
        self.active.insert(attempt);
        let previous = open.progress.replace(percent);
        previous != Some(percent)
    }

    /// Records a result. The attempt need not be open, since an earlier process may have run it.
    pub fn set_result(&mut self, attempt: i64, result: PendingResult) {
        self.at_work -= usize::from(self.open.contains_key(&attempt));
        self.open.entry(attempt).or_default().result = Some(result);
        self.active.insert(attempt);
    }

    /// Forgets the attempt's lines below `line`, which the server has stored.
    pub fn acknowledge_log(&mut self, attempt: i64, line: u64) {
        if let Some(open) = self.open.get_mut(&attempt) {
            self.log_bytes -= open.log.total_bytes();
            self.window_bytes -= open.window_bytes();
            open.log.acknowledge(line);
            self.log_bytes += open.log.total_bytes();
            self.window_bytes += open.window_bytes();
        }
    }

    /// Closes an attempt whose result the server has stored, and returns whether that result was pending.
    pub fn acknowledge_result(&mut self, attempt: i64) -> bool {
        let Some(open) = self.open.get(&attempt).filter(|open| open.result.is_some()) else {
            return false;
        };
        self.log_bytes -= open.log.total_bytes();
        self.window_bytes -= open.window_bytes();
        self.open.remove(&attempt);
        self.closed.insert(attempt);
        true
    }

    /// Prepares for a new connection. Replies to the old one are dropped, and all that is unacknowledged is sent again.
    pub fn reset_for_new_link(&mut self) {
        self.replies = Vec::from_iter(self.draining.then_some(FromExecutor::Draining));
        for open in self.open.values_mut() {
            open.log.rewind();
            open.tail_bytes = 0;
            open.progress_sent = None;
            open.result_sent = false;
        }
        self.window_bytes = 0;
        self.active.extend(self.open.keys());
    }

    /// Takes the messages that are due: first those that wait for no log, then one chunk of log for each attempt in
    /// turn.
    pub fn take_outgoing(&mut self, now: Instant) -> Outgoing {
        let mut outgoing = Outgoing {
            messages: mem::take(&mut self.replies),
            next_due: None,
        };
        if self.queue.has_due(now) {
            let report_at = *self.collecting_since.get_or_insert(now) + BURST_REPORT_DELAY;
            if now < report_at {
                outgoing.next_due = Some(report_at).filter(|_| !self.active.is_empty());
                return outgoing;
            }
        }
        self.collecting_since = None;
        self.active.retain(|&attempt| {
            self.open.get_mut(&attempt).is_some_and(|open| {
                open.send_start_notice(attempt, now, &mut outgoing);
                open.send_progress(attempt, now, &mut outgoing);
                open.send_result(attempt, now, &mut outgoing);
                open.start_notice_at.is_some()
                    || open.unsent_progress().is_some()
                    || open.log.unsent_chunks() > 0
            })
        });
        let later_ids = self
            .active
            .range((Excluded(self.last_log_sender), Unbounded));
        let earlier_ids = self
            .active
            .range((Unbounded, Included(self.last_log_sender)));
        for &attempt in later_ids.chain(earlier_ids) {
            let Some(open) = self.open.get_mut(&attempt) else {
                continue;
            };
            let sent_bytes = open.send_log_chunk(attempt, now, self.window_bytes, &mut outgoing);
            if let Some(sent_bytes) = sent_bytes {
                self.window_bytes += sent_bytes;
                self.last_log_sender = attempt;
                open.send_result(attempt, now, &mut outgoing);
            }
        }
        outgoing
    }

    /// Drops lines from the longest log, so that one attempt's flood costs the other attempts none of their lines.
    fn enforce_log_limit(&mut self) {
        while self.log_bytes > MAX_BUFFERED_LOG_BYTES {
            let logs = self.open.values_mut().map(|open| &mut open.log);
            let longest = logs.max_by_key(|log| log.unsent_chunks());
            // A log always keeps its last chunk.
            let Some(log) = longest.filter(|log| log.unsent_chunks() > 1) else {
                return;
            };
            self.log_bytes -= log.total_bytes();
            log.drop_middle_chunk();
            self.log_bytes += log.total_bytes();
        }
    }
}

impl OpenAttempt {
    fn stop(&mut self, reason: StopReason) {
        if let Some(stop_sender) = self.stop_sender.take() {
            // The send fails if the attempt has just ended by itself, and then its own result stands.
            let _ = stop_sender.send(reason);
        }
    }

    /// The bytes of the log that are sent, are not acknowledged, and count towards the window.
    fn window_bytes(&self) -> usize {
        self.log.bytes_in_flight().saturating_sub(self.tail_bytes)
    }

    fn send_start_notice(&mut self, attempt: i64, now: Instant, outgoing: &mut Outgoing) {
        match self.start_notice_at {
            Some(at) if self.result.is_none() && now < at => return outgoing.note_due(at),
            // A result that waits behind its log does not say in time that the attempt has started.
            Some(_) if self.result.is_none() || self.log.total_bytes() > SHORT_LOG => {
                let waited_ms = self.waited_ms;
                outgoing
                    .messages
                    .push(FromExecutor::Started { attempt, waited_ms });
            }
            _ => {}
        }
        self.start_notice_at = None;
    }

    /// The progress of a running attempt, if it differs from the last that was sent.
    fn unsent_progress(&self) -> Option<u8> {
        let sent = self.progress_sent.map(|(percent, _)| percent);
        self.progress
            .filter(|&percent| self.result.is_none() && sent != Some(percent))
    }

    fn send_progress(&mut self, attempt: i64, now: Instant, outgoing: &mut Outgoing) {
        let Some(percent) = self.unsent_progress() else {
            return;
        };
        match self.progress_sent {
            Some((_, sent_at)) if now < sent_at + PROGRESS_INTERVAL => {
                outgoing.note_due(sent_at + PROGRESS_INTERVAL);
            }
            _ => {
                self.progress_sent = Some((percent, now));
                outgoing
                    .messages
                    .push(FromExecutor::Progress { attempt, percent });
            }
        }
    }

    /// Sends the next chunk if it is due and fits in the window, and returns its size. `bytes_in_flight` counts the
    /// unacknowledged log of all attempts.
    fn send_log_chunk(
        &mut self,
        attempt: i64,
        now: Instant,
        bytes_in_flight: usize,
        outgoing: &mut Outgoing,
    ) -> Option<usize> {
        let bytes = self.log.next_chunk_bytes()?;
        // An attempt that has ended sends the rest of its log at once, because its result waits behind the log.
        if self.result.is_none()
            && let Some(due) = self.log.next_chunk_due()
            && now < due
        {
            outgoing.note_due(due);
            return None;
        }
        // Half of the window is kept for attempts that have nothing in flight, so that a flood cannot shut them out.
        let window = if self.log.bytes_in_flight() == 0 {
            LOG_WINDOW
        } else {
            LOG_WINDOW / 2
        };
        if bytes_in_flight + bytes > window {
            return None;
        }
        self.send_next_chunk(attempt, now, outgoing);
        Some(bytes)
    }

    fn send_next_chunk(&mut self, attempt: i64, now: Instant, outgoing: &mut Outgoing) {
        let log = |chunk: &Chunk| FromExecutor::Log {
            attempt,
            line: chunk.first_line,
            text: chunk.text.clone(),
        };
        outgoing
            .messages
            .extend(self.log.send_next_chunk(now).map(log));
    }

    /// Sends the result once on each connection, after the last of the log.
    fn send_result(&mut self, attempt: i64, now: Instant, outgoing: &mut Outgoing) {
        if self.result.is_some()
            && self.log.unsent_chunks() == 1
            && let Some(bytes @ ..=SHORT_LOG) = self.log.next_chunk_bytes()
        {
            self.tail_bytes = bytes;
            self.send_next_chunk(attempt, now, outgoing);
        }
        let Some(result) = &self.result else { return };
        if self.result_sent || self.log.unsent_chunks() > 0 {
            return;
        }
        self.result_sent = true;
        let age = (now - result.recorded_at).saturating_add(result.age_when_recorded);
        outgoing.messages.push(FromExecutor::Result {
            attempt,
            outcome: result.outcome,
            message: result.message.clone(),
            diagnosis: result.diagnosis.clone(),
            ago_ms: age.as_millis().try_into().unwrap_or(u64::MAX),
            waited_ms: self.waited_ms,
        });
    }
}

impl Outgoing {
    /// Brings `next_due` forward to `time`, unless it is earlier already.
    fn note_due(&mut self, time: Instant) {
        self.next_due = Some(self.next_due.map_or(time, |due| due.min(time)));
    }
}

#[cfg(test)]
mod tests;
