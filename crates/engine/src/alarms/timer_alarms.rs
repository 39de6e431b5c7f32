//! The alarm for timers that are free to fire, and find no room for minutes.

use onbeat_model::{Span, Time, Trouble};

use super::lifecycle;
use crate::state::{Condition, JobState};
use crate::step::JobStep;

const LATE_AFTER: Span = Span::seconds(300);
const LATE: Condition = |trouble| matches!(trouble, Trouble::TimersLate { .. });

/// `waiting_since` is since when the job's first timer has waited for room, if it does.
pub(crate) fn check(job: &mut JobState, step: &mut JobStep, waiting_since: Option<Time>) {
    let Some(since) = waiting_since else {
        return lifecycle::resolve(&mut job.alarms, step.engine, LATE);
    };
    let is_raised = job
        .alarms
        .find_open(LATE)
        .is_some_and(|alarm| alarm.calm_since.is_none());
    if !is_raised && step.due_or_wake_at(since + LATE_AFTER.delta()) {
        let trouble = Trouble::TimersLate { after: LATE_AFTER };
        lifecycle::raise(
            &mut job.alarms,
            step.engine,
            job.record.group,
            Some(step.job),
            trouble,
            1,
        );
    }
}
