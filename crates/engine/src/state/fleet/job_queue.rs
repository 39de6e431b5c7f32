//! A queue of jobs that wait for room. It holds each job at most once.

use std::collections::VecDeque;

use chrono::TimeDelta;
use onbeat_model::{JobId, Priority, Time};
use rustc_hash::FxHashMap;

/// A job that has waited this long no longer gives way to every job of a higher priority.
const OVERDUE_AFTER: TimeDelta = TimeDelta::seconds(10);
/// Its priority then gets one turn after this many.
const MAX_TURNS_MISSED: u32 = 4;

/// A higher priority goes first, and within one priority the job that came first. No priority is starved.
#[derive(Default)]
pub(crate) struct JobQueue {
    /// There is a line for each priority, the lowest first.
    lines: [Line; 3],
    members: FxHashMap<JobId, Priority>,
    /// The line that goes next although a higher one is waiting.
    overdue: Option<usize>,
}

#[derive(Default)]
struct Line {
    /// Each job comes with the time since which it has waited.
    jobs: VecDeque<(JobId, Time)>,
    turns_missed: u32,
}

impl JobQueue {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = JobId> {
        let lines = self.lines.iter().rev();
        lines.flat_map(|line| line.jobs.iter().map(|(job, _)| *job))
    }

    pub fn front(&self) -> Option<JobId> {
        let (job, _) = self.lines[self.next_line()?].jobs.front()?;
        Some(*job)
    }

    /// Adds a job behind the others of its priority. A job that is queued there already keeps its place.
    pub fn push(&mut self, job: JobId, priority: Priority, now: Time) {
        if self.members.get(&job) != Some(&priority) {
            self.remove(job);
            self.members.insert(job, priority);
            self.lines[priority as usize].jobs.push_back((job, now));
        }
    }

    /// Like [`Self::push`], but a job at the front has had its turn, and goes to the back.
    pub fn push_to_back(&mut self, job: JobId, priority: Priority, now: Time) {
        if self.front() == Some(job) {
            self.pop(now);
        }
        self.push(job, priority, now);
    }

    pub fn pop(&mut self, now: Time) -> Option<JobId> {
        let served = self.next_line()?;
        let (job, _) = self.lines[served].jobs.pop_front()?;
        self.members.remove(&job);
        for (index, line) in self.lines.iter_mut().enumerate() {
            let has_missed_a_turn = index != served && !line.jobs.is_empty();
            line.turns_missed = if has_missed_a_turn {
                line.turns_missed.saturating_add(1)
            } else {
                0
            };
        }
        self.overdue = self.lines.iter().position(|line| line.is_overdue(now));
        Some(job)
    }

    pub fn remove(&mut self, job: JobId) {
        if let Some(priority) = self.members.remove(&job) {
            let jobs = &mut self.lines[priority as usize].jobs;
            if let Some(index) = jobs.iter().position(|(queued, _)| *queued == job) {
                jobs.remove(index);
            }
        }
    }

    pub fn drain(&mut self) -> Vec<JobId> {
        std::mem::take(self).iter().collect()
    }

    fn next_line(&self) -> Option<usize> {
        let overdue = self
            .overdue
            .filter(|index| !self.lines[*index].jobs.is_empty());
        overdue.or_else(|| self.lines.iter().rposition(|line| !line.jobs.is_empty()))
    }
}

impl Line {
    fn is_overdue(&self, now: Time) -> bool {
        self.turns_missed >= MAX_TURNS_MISSED
            && self
                .jobs
                .front()
                .is_some_and(|(_, since)| now - *since >= OVERDUE_AFTER)
    }
}

/// Whether a job may use an executor's free capacity while other jobs are queued for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    Ordinary,
    /// The job has just left the head of an executor's queue, so it goes before the queued jobs.
    Dequeued,
    /// The same, for the queue of jobs with a backlog of timers or items.
    BacklogDequeued,
}
