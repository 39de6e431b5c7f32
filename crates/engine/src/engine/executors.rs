//! The engine's methods for executors: answers, results, registrations and links.

use onbeat_model::{Address, AttemptId, DrainEnd, ExecutorState, GroupId, OperationError, Subject};
use onbeat_records::{Admission, ExecutorRecord, JobRecord, Report, RunRecord, Target, Update};

use super::Engine;
use crate::call::{Answer, Call, CallKind, LinkEnd};
use crate::executors::changes::executor_changed;
use crate::executors::{liveness, stored};
use crate::stages::{dispatcher, idle_check, reaper, results, router};
use crate::state::{EngineState, Executor, Group};
use crate::step::JobStep;

/// What became of the results that did not end an attempt.
#[derive(Default)]
pub struct Reported {
    /// Their runs are not open. The caller may pass them to [`Engine::amend`].
    pub not_open: Vec<Report>,
    /// The sender has no right to report for these attempts' groups.
    pub foreign: Vec<AttemptId>,
    /// These attempts have their results already, or were never sent.
    pub not_running: Vec<Report>,
}

impl Engine {
    /// Takes the answer to one of the calls from [`take_calls`](Self::take_calls).
    pub fn answered(&mut self, call: Call, answer: Answer) {
        liveness::note_answer(&mut self.state, &call, &answer);
        if let CallKind::Run(order) = &call.kind
            && !self.state.open_attempts.contains_key(&order.log.attempt)
        {
            // The attempt's result has come first, and has closed the run.
            return;
        }
        let Some(id) = call.kind.job() else {
            return;
        };
        let address = &call.target.address;
        self.update_job(id, |job, step| match (call.kind, answer) {
            (CallKind::Run(order), Answer::Delivery(delivery, _)) => {
                dispatcher::send_answered(job, step, order.log, delivery);
            }
            (CallKind::Inquire { attempt, log, .. }, Answer::Finding(finding)) => {
                reaper::inquiry_answered(job, step, attempt, log, finding, false);
            }
            (CallKind::Inquire { attempt, log, .. }, Answer::NoConnection { was_refused }) => {
                reaper::inquiry_answered(job, step, attempt, log, None, was_refused);
            }
            (CallKind::Probe { attempt, .. }, Answer::Presence(presence)) => {
                router::probe_answered(job, attempt, address, presence);
            }
            (CallKind::CheckIdle { .. }, Answer::Presence(presence)) => {
                idle_check::answered(step, address, presence);
            }
            (CallKind::Kill { .. }, _) => reaper::kill_answered(job, address),
            _ => {}
        });
    }

    /// Takes results for the groups that `may_report` accepts.
    pub fn report(
        &mut self,
        reports: Vec<Report>,
        may_report: impl Fn(GroupId) -> bool,
    ) -> Reported {
        let mut reported = Reported::default();
        for report in reports {
            let id = self.state.open_attempts.get(&report.attempt);
            let Some(job) = id.and_then(|id| self.jobs.get_mut(id)) else {
                reported.not_open.push(report);
                continue;
            };
            let Some((run_index, attempt_index)) = job.locate(report.attempt) else {
                continue;
            };
            self.state.active_job = Some(job.record.id);
            let run = &mut job.runs[run_index];
            if !may_report(run.group) {
                reported.foreign.push(report.attempt);
            } else if !results::is_expected(&run.attempts[attempt_index]) {
                reported.not_running.push(report);
            } else if let Some(kept) = &mut job.set_aside {
                if kept.iter().all(|other| other.attempt != report.attempt) {
                    kept.push(report);
                }
            } else {
                let id = job.record.id;
                let mut step = JobStep::new(&mut self.state, id);
                results::apply(&job.record, run, attempt_index, &mut step, report);
                self.advance_after_event(id);
            }
        }
        reported
    }

    /// Takes results that arrive after their attempts were declared lost and their run was closed.
    /// The run is reopened, and closed again with its new outcome.
    pub fn amend(&mut self, record: JobRecord, run: RunRecord, reports: Vec<Report>) {
        self.reopen(record, run, |job, run, step| {
            for report in reports {
                let mut attempts = run.attempts.iter();
                if let Some(index) = attempts.position(|attempt| attempt.id == report.attempt) {
                    results::apply(job, run, index, step, report);
                }
            }
        });
    }

    /// Takes what an executor of `group` says of an attempt that is under way.
    pub fn update(&mut self, group: GroupId, attempt: AttemptId, update: Update) {
        let id = self.state.open_attempts.get(&attempt);
        let Some(job) = id.and_then(|id| self.jobs.get_mut(id)) else {
            return;
        };
        let Some((run_index, attempt_index)) = job.locate(attempt) else {
            return;
        };
        let run = &mut job.runs[run_index];
        let attempt = &mut run.attempts[attempt_index];
        if run.group != group || !attempt.is_in_flight() || job.set_aside.is_some() {
            return;
        }
        let id = run.job;
        let mut step = JobStep::new(&mut self.state, id);
        match update {
            Update::Progress { percent } => {
                attempt.progress = Some(percent.min(100));
                step.save_lazily(attempt);
            }
            Update::Started { waited_ms } if attempt.is_unconfirmed() => {
                run.facts.judged = true;
                dispatcher::started(attempt, waited_ms, &mut step);
                self.advance_after_event(id);
            }
            Update::Started { .. } => {}
        }
    }

    /// Takes a listening executor's registration, which is also its heartbeat. A hand-entered group
    /// ignores the executors that are not on its list.
    pub fn register(
        &mut self,
        admission: Admission,
        mut target: Target,
    ) -> Result<(), OperationError> {
        let now = self.state.now;
        let group = authenticate(&mut self.state, admission, &target.token)?;
        let Some(address) = group.accepted_address(&target.address) else {
            return Ok(());
        };
        target.address = address.clone();
        group.executor_or_insert(&target, now).register(target, now);
        executor_changed(&mut self.state, admission.group, &address, now);
        Ok(())
    }

    /// Takes a listening executor's notice that it is leaving. Its attempts stay open, since it
    /// may still finish them.
    pub fn deregister(&mut self, group_id: GroupId, address: &Address) {
        let now = self.state.now;
        let Some(group) = self.state.fleet.group_mut(group_id) else {
            return;
        };
        let Some(address) = group.accepted_address(address) else {
            return;
        };
        let is_hand_entered = group.is_hand_entered();
        if let Some(executor) = group.executors.get_mut(&address) {
            executor.deregister(is_hand_entered, now);
            executor_changed(&mut self.state, group_id, &address, now);
        }
    }

    /// Takes an executor as it was stored by the server that holds its group's partition.
    pub fn merge_stored_executor(&mut self, group: GroupId, record: ExecutorRecord) {
        stored::merge(&mut self.state, group, record);
    }

    /// Takes an executor out of routing, or with `None` puts it back. The attempts that it has carry on.
    pub fn drain(
        &mut self,
        group: GroupId,
        address: &Address,
        until: Option<DrainEnd>,
    ) -> Result<(), OperationError> {
        let now = self.state.now;
        let Some(executor) = self.state.fleet.executor_mut(group, address) else {
            return Err(OperationError::NotFound(Subject::Executor));
        };
        executor.drained_until = until;
        executor_changed(&mut self.state, group, address, now);
        Ok(())
    }

    /// Takes an executor's new link. The number `link` tells it from an earlier link of the same
    /// process, whose end may be noticed later.
    pub fn link_opened(
        &mut self,
        admission: Admission,
        target: Target,
        link: u64,
        is_draining: bool,
    ) -> Result<(), OperationError> {
        let now = self.state.now;
        let group = authenticate(&mut self.state, admission, &target.token)?;
        if group.is_hand_entered() {
            return Err(OperationError::Unauthenticated);
        }
        let address = target.address.clone();
        let is_new_process = !group.executors.contains_key(&address);
        let executor = group.executor_or_insert(&target, now);
        executor.open_link(target, link, is_draining, now);
        let predecessors = if is_new_process {
            group.pass_on_drain(&address)
        } else {
            Vec::new()
        };
        // The executor may have been live already, with other capabilities.
        group.clear_candidates();
        let awaiting_executor = std::mem::take(&mut group.jobs_awaiting_executor);
        self.state.ready_jobs.extend(awaiting_executor);
        for predecessor in &predecessors {
            executor_changed(&mut self.state, admission.group, predecessor, now);
        }
        executor_changed(&mut self.state, admission.group, &address, now);
        Ok(())
    }

    pub fn link_draining(&mut self, group: GroupId, address: &Address, link: u64) {
        self.update_linked_executor(group, address, link, |executor| {
            if executor.state != ExecutorState::Gone {
                executor.state = ExecutorState::Draining;
            }
        });
    }

    pub fn link_closed(&mut self, group: GroupId, address: &Address, link: u64, end: LinkEnd) {
        let now = self.state.now;
        self.update_linked_executor(group, address, link, |executor| {
            executor.close_link(end, now)
        });
    }

    /// Notes that links are about to close because their server is going away. Their executors
    /// will reconnect in a moment.
    pub fn links_are_moving(&mut self) {
        self.state.links_moved_at = self.state.now;
    }

    /// Changes an executor, unless `link` is no longer its current link.
    fn update_linked_executor(
        &mut self,
        group: GroupId,
        address: &Address,
        link: u64,
        change: impl FnOnce(&mut Executor),
    ) {
        let now = self.state.now;
        if let Some(executor) = self.state.fleet.executor_mut(group, address)
            && executor.link == Some(link)
        {
            change(executor);
            executor_changed(&mut self.state, group, address, now);
        }
    }
}

/// Returns the group that an executor asks to join, after checking its token again. The token was
/// good when the request began, but may have been replaced since, or the group deleted.
fn authenticate<'a>(
    engine: &'a mut EngineState,
    admission: Admission,
    token: &str,
) -> Result<&'a mut Group, OperationError> {
    let Some(group) = engine.fleet.group_mut(admission.group) else {
        return Err(OperationError::Unavailable);
    };
    if admission.is_shared || group.record.admits(token, engine.now) {
        Ok(group)
    } else {
        Err(OperationError::Unauthenticated)
    }
}
