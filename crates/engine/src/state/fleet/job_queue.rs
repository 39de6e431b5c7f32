//! A first-in, first-out queue that holds each job at most once.

use std::collections::VecDeque;

use onbeat_model::JobId;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(crate) struct JobQueue {
    order: VecDeque<JobId>,
    members: FxHashSet<JobId>,
}

impl JobQueue {
    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = JobId> {
        self.order.iter().copied()
    }

    /// Adds a job at the back. A job that is queued already keeps its place.
    pub fn push(&mut self, job: JobId) {
        if self.members.insert(job) {
            self.order.push_back(job);
        }
    }

    /// Like [`Self::push`], but a job at the front has had its turn, and goes to the back.
    pub fn push_to_back(&mut self, job: JobId) {
        if self.order.front() == Some(&job) {
            self.pop();
        }
        self.push(job);
    }

    pub fn pop(&mut self) -> Option<JobId> {
        let job = self.order.pop_front()?;
        self.members.remove(&job);
        Some(job)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = JobId> {
        self.members.clear();
        self.order.drain(..)
    }
}

/// Whether a job may use an executor's free capacity while other jobs are queued for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Normal,
    /// The job has just left the head of an executor's queue, so it goes before the queued jobs.
    Dequeued,
    /// The same, for the queue of jobs with a backlog of timers or items.
    BacklogDequeued,
}
