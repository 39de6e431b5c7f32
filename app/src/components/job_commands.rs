//! The commands that both a job's row and its page offer.

use leptos::prelude::*;
use onbeat_model::{Conflict, Job, OperationError, TriggerRequest};

use super::{Command, ConfirmPrompt, Confirmation, open_run};
use crate::api::ApiError;
use crate::api::jobs::{start_job, stop_job, trigger_job};
use crate::language::{Text, text, tr, translated};
use crate::number::grouped;

#[derive(Clone, Copy)]
pub struct JobCommands {
    job: Memo<Job>,
    start: Command,
    stop: Command,
    pub run_now: Command,
    /// "Start" or "Stop", whichever [`Self::toggle`] would do.
    pub toggle_verb: Text,
}

impl JobCommands {
    pub fn of(job: Memo<Job>) -> Self {
        let id = job.read_untracked().id;
        Self {
            job,
            start: Command::new(move || start_job(id)),
            stop: Command::new(move || stop_job(id)),
            run_now: Command::then(
                move || trigger_job(id, TriggerRequest::default()),
                open_run(),
            ),
            toggle_verb: translated(move |locale| match job.read().spec.enabled {
                true => tr!(locale, jobs.stop),
                false => tr!(locale, jobs.start),
            }),
        }
    }

    pub fn toggle(self) {
        let enabled = self.job.read_untracked().spec.enabled;
        if enabled {
            self.stop.run()
        } else {
            self.start.run()
        }
    }

    /// Returns the confirmation to ask for before `command` deletes the job.
    pub fn delete_confirmation(self, command: Command) -> Confirmation {
        let name = move || self.job.read().spec.name.clone();
        Confirmation {
            title: translated(move |locale| tr!(locale, jobs.delete_question, name = name())),
            consequence: text!(jobs.delete_consequence),
            verb: text!(action.delete),
            command,
        }
    }
}

/// The question that follows a deletion which the server has refused because of pending timers.
#[derive(Clone, Copy)]
pub struct TimersConsent {
    prompt: ConfirmPrompt,
    count: RwSignal<u64>,
    confirmation: Confirmation,
}

impl TimersConsent {
    /// `command` deletes with the timers.
    pub fn to(command: Command) -> Self {
        let count = RwSignal::new(0);
        let confirmation = Confirmation {
            title: translated(move |locale| {
                tr!(
                    locale,
                    timers.discard_question,
                    count = grouped(count.get())
                )
            }),
            consequence: text!(timers.discard_consequence),
            verb: text!(timers.discard),
            command,
        };
        Self {
            prompt: ConfirmPrompt::get(),
            count,
            confirmation,
        }
    }

    /// Gives the number of pending timers for which a deletion was refused, or else 0.
    pub fn count_in(error: &OperationError) -> u64 {
        match error {
            OperationError::Conflict(Conflict::TimersPending { count }) => *count,
            _ => 0,
        }
    }

    pub fn ask_if_any(self, count: u64) {
        if count > 0 {
            self.count.set(count);
            self.prompt.ask(self.confirmation);
        }
    }
}

/// Makes the command that deletes one job. `delete` is told whether pending timers may be discarded.
pub fn delete_command<Call>(
    delete: impl Fn(bool) -> Call + Clone + Send + Sync + 'static,
) -> Command
where
    Call: Future<Output = Result<(), ApiError>> + 'static,
{
    let with_timers = delete.clone();
    let consent = TimersConsent::to(Command::new(move || with_timers(true)));
    let call = move || {
        let deletion = delete(false);
        async move {
            match deletion.await {
                Err(ApiError::Refused(OperationError::Conflict(Conflict::TimersPending {
                    count,
                }))) => Ok(count),
                outcome => outcome.map(|()| 0),
            }
        }
    };
    Command::then(call, move |count| consent.ask_if_any(count))
}
