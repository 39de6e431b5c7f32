//! Sorts the logs and results of one link, so that a result waits for no other attempt's log, and the end of a log is
//! stored together with the result that follows it.

use std::collections::VecDeque;
use std::time::Duration;

use onbeat_model::AttemptId;
use onbeat_protocol::link::{LOG_WINDOW, SHORT_LOG};
use onbeat_records::{LogTail, Report};
use onbeat_store::logs::Lines;
use rustc_hash::FxHashMap;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

/// How long a few lines wait for their attempt's result, before they are written by themselves.
const TAIL_DELAY: Duration = Duration::from_millis(100);
/// The size of one write is bounded, because on SQLite the engine's commits wait behind it.
const MAX_WRITE_BYTES: usize = LOG_WINDOW / 2;

pub(super) enum Entry {
    Log(AttemptId, Lines),
    Result(Report),
}

/// The room that entries take in their link's backlog, until they are stored.
pub(super) type Room = Vec<OwnedSemaphorePermit>;

#[derive(Default)]
pub(super) struct WriteQueue {
    /// The latest lines of each attempt, while they are few and new.
    tails: FxHashMap<AttemptId, Tail>,
    /// When each tail has waited long enough. An entry may outlive its tail.
    deadlines: VecDeque<(Instant, AttemptId)>,
    /// The lines that are to be written by themselves, in their order.
    chunks: VecDeque<(AttemptId, Lines, Room)>,
    /// The attempts that have lines in `chunks` or in the write under way.
    unwritten: FxHashMap<AttemptId, Unwritten>,
    results: Vec<Report>,
    results_room: Room,
}

struct Tail {
    lines: Lines,
    room: Room,
    deadline: Instant,
}

#[derive(Default)]
struct Unwritten {
    chunks: usize,
    /// A result is stored only after its log, since it tells readers that the log is complete.
    results: Vec<(Report, Room)>,
}

impl WriteQueue {
    pub fn add_lines(
        &mut self,
        attempt: AttemptId,
        lines: Lines,
        room: OwnedSemaphorePermit,
        now: Instant,
    ) {
        if let Some(tail) = self.tails.get_mut(&attempt)
            && tail.lines.next == lines.first
            && tail.lines.text.len() + lines.text.len() <= SHORT_LOG
        {
            tail.lines.text += &lines.text;
            tail.lines.next = lines.next;
            tail.room.push(room);
            return;
        }
        self.flush_tail(attempt);
        let room = vec![room];
        if lines.text.len() > SHORT_LOG {
            return self.add_chunk(attempt, lines, room);
        }
        let deadline = now + TAIL_DELAY;
        self.tails.insert(
            attempt,
            Tail {
                lines,
                room,
                deadline,
            },
        );
        self.deadlines.push_back((deadline, attempt));
    }

    pub fn add_result(&mut self, mut report: Report, room: OwnedSemaphorePermit) {
        let mut tail_room = Room::new();
        if let Some(Tail { lines, room, .. }) = self.tails.remove(&report.attempt) {
            report.log_tail = Some(Box::new(LogTail {
                first_line: lines.first,
                text: lines.text,
            }));
            tail_room = room;
        }
        let room = tail_room.into_iter().chain([room]);
        if let Some(unwritten) = self.unwritten.get_mut(&report.attempt) {
            unwritten.results.push((report, room.collect()));
        } else {
            self.results.push(report);
            self.results_room.extend(room);
        }
    }

    /// Has an attempt's latest lines written by themselves.
    pub fn flush_tail(&mut self, attempt: AttemptId) {
        if let Some(Tail { lines, room, .. }) = self.tails.remove(&attempt) {
            self.add_chunk(attempt, lines, room);
        }
    }

    /// Flushes the tails that have waited long enough by `now`, and says when the next will have.
    pub fn flush_tails(&mut self, now: Instant) -> Option<Instant> {
        while let Some(&(deadline, attempt)) = self.deadlines.front() {
            if self
                .tails
                .get(&attempt)
                .is_some_and(|tail| tail.deadline == deadline)
            {
                if deadline > now {
                    return Some(deadline);
                }
                self.flush_tail(attempt);
            }
            self.deadlines.pop_front();
        }
        None
    }

    pub fn flush_all_tails(&mut self, now: Instant) {
        self.flush_tails(now + TAIL_DELAY);
    }

    /// Takes the lines for one write. The caller passes each to [`Self::written`] afterwards.
    pub fn take_chunks(&mut self) -> (Vec<(AttemptId, Lines)>, Room) {
        let mut chunks = Vec::new();
        let mut rooms = Room::new();
        let mut bytes = 0;
        while let Some((attempt, lines, room)) =
            self.chunks.pop_front_if(|_| bytes < MAX_WRITE_BYTES)
        {
            bytes += lines.text.len();
            chunks.push((attempt, lines));
            rooms.extend(room);
        }
        (chunks, rooms)
    }

    pub fn written(&mut self, attempt: AttemptId) {
        let Some(unwritten) = self.unwritten.get_mut(&attempt) else {
            return;
        };
        unwritten.chunks -= 1;
        if unwritten.chunks > 0 {
            return;
        }
        for (report, room) in std::mem::take(&mut unwritten.results) {
            self.results.push(report);
            self.results_room.extend(room);
        }
        self.unwritten.remove(&attempt);
    }

    /// Takes the results that wait for no log.
    pub fn take_results(&mut self) -> (Vec<Report>, Room) {
        (
            std::mem::take(&mut self.results),
            std::mem::take(&mut self.results_room),
        )
    }

    fn add_chunk(&mut self, attempt: AttemptId, lines: Lines, room: Room) {
        self.unwritten.entry(attempt).or_default().chunks += 1;
        self.chunks.push_back((attempt, lines, room));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use onbeat_model::RunState;
    use tokio::sync::Semaphore;

    use super::*;

    fn room() -> OwnedSemaphorePermit {
        Arc::new(Semaphore::new(1)).try_acquire_owned().unwrap()
    }

    fn succeed(queue: &mut WriteQueue, attempt: i64) {
        queue.add_result(
            Report::new(AttemptId(attempt), RunState::Succeeded, String::new()),
            room(),
        );
    }

    fn results(queue: &mut WriteQueue) -> Vec<(i64, Option<(u64, String)>)> {
        let summary = |report: Report| {
            (
                report.attempt.0,
                report.log_tail.map(|tail| (tail.first_line, tail.text)),
            )
        };
        queue.take_results().0.into_iter().map(summary).collect()
    }

    #[test]
    fn a_short_log_travels_with_its_result() {
        let mut queue = WriteQueue::default();
        let now = Instant::now();
        queue.add_lines(AttemptId(1), Lines::new(1, "one\n".into()), room(), now);
        queue.add_lines(AttemptId(1), Lines::new(2, "two\n".into()), room(), now);
        succeed(&mut queue, 1);

        assert_eq!(results(&mut queue), [(1, Some((1, "one\ntwo\n".into())))]);
        assert_eq!(queue.flush_tails(now + TAIL_DELAY), None);
        assert_eq!(queue.take_chunks().0, []);
    }

    #[test]
    fn a_few_lines_without_a_result_are_written_a_moment_later() {
        let mut queue = WriteQueue::default();
        let now = Instant::now();
        let lines = Lines::new(1, "one\n".into());
        queue.add_lines(AttemptId(1), lines.clone(), room(), now);

        assert_eq!(queue.flush_tails(now), Some(now + TAIL_DELAY));
        assert_eq!(queue.take_chunks().0, []);
        assert_eq!(queue.flush_tails(now + TAIL_DELAY), None);
        assert_eq!(queue.take_chunks().0, [(AttemptId(1), lines)]);
    }

    #[test]
    fn a_result_waits_for_its_own_long_log_and_for_no_other() {
        let mut queue = WriteQueue::default();
        let now = Instant::now();
        queue.add_lines(
            AttemptId(1),
            Lines::new(1, "x".repeat(SHORT_LOG)),
            room(),
            now,
        );
        queue.add_lines(AttemptId(1), Lines::new(2, "done\n".into()), room(), now);
        succeed(&mut queue, 1);
        succeed(&mut queue, 2);

        assert_eq!(queue.take_chunks().0.len(), 1);
        assert_eq!(results(&mut queue), [(2, None)]);
        queue.written(AttemptId(1));
        assert_eq!(results(&mut queue), [(1, Some((2, "done\n".into())))]);
    }
}
