//! A timer queue with at most one timer for each job.

use onbeat_model::Priority;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use onbeat_model::{JobId, Time};

#[derive(Default)]
pub(crate) struct Timers(BTreeSet<(Time, Reverse<Priority>, JobId)>);

impl Timers {
    /// Moves, sets or clears a job's timer. `current` is the job's own copy of the timer's time,
    /// which is needed to find the entry and is updated with it. Of the jobs that are due together, those of a higher
    /// priority come first.
    pub fn set(
        &mut self,
        job: JobId,
        priority: Priority,
        current: &mut Option<Time>,
        wanted: Option<Time>,
    ) {
        if *current == wanted {
            return;
        }
        if let Some(at) = *current
            && !self.0.remove(&(at, Reverse(priority), job))
        {
            // The job's priority has been edited since.
            for earlier in Priority::ALL {
                self.0.remove(&(at, Reverse(*earlier), job));
            }
        }
        if let Some(at) = wanted {
            self.0.insert((at, Reverse(priority), job));
        }
        *current = wanted;
    }

    pub fn earliest(&self) -> Option<Time> {
        self.0.first().map(|(at, ..)| *at)
    }

    /// The job with the earliest timer, if that timer is due.
    pub fn first_due(&self, now: Time) -> Option<JobId> {
        let (at, _, job) = *self.0.first()?;
        (at <= now).then_some(job)
    }
}
