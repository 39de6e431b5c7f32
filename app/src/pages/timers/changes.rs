//! Asks for a change to a timer, and says what has come of it.
//!
//! All of this belongs to the page and not to a row, because a timer that fires takes its row away while a dialog is open.

use leptos::prelude::*;
use onbeat_model::{Conflict, JobId, OperationError, RunId, Timer, TimerState};

use super::forms::{move_form, set_form};
use crate::api::ApiError;
use crate::api::timers::cancel_timer;
use crate::clock::Clock;
use crate::components::{Command, ConfirmPrompt, Confirmation};
use crate::href;
use crate::language::{text, tr, translated};

#[derive(Clone)]
pub enum Outcome {
    /// The timer as the change has left it.
    Done(Timer),
    /// The timer fired first.
    TooLate { key: String, run: RunId },
}

impl Outcome {
    pub fn of(key: String, reply: Result<Timer, ApiError>) -> Result<Self, ApiError> {
        match reply {
            Err(ApiError::Refused(OperationError::Conflict(Conflict::TimerFired { run }))) => {
                Ok(Self::TooLate { key, run })
            }
            reply => reply.map(Self::Done),
        }
    }
}

#[derive(Clone)]
enum Form {
    Set,
    Move { key: String },
}

#[derive(Clone, Copy)]
pub struct Changes {
    pub job: JobId,
    pub outcome: RwSignal<Option<Outcome>>,
    form: RwSignal<Option<Form>>,
    key_to_cancel: RwSignal<String>,
    cancel: Confirmation,
    prompt: ConfirmPrompt,
}

impl Changes {
    pub fn of(job: JobId) -> Self {
        let outcome = RwSignal::new(None);
        let key_to_cancel = RwSignal::new(String::new());
        let call = move || {
            let key = key_to_cancel.get_untracked();
            async move { Outcome::of(key.clone(), cancel_timer(job, key).await) }
        };
        let cancel = Confirmation {
            title: translated(move |locale| {
                tr!(locale, timers.cancel_question, key = key_to_cancel.get())
            }),
            consequence: text!(timers.cancel_consequence),
            verb: text!(timers.cancel_confirm),
            command: Command::then(call, move |fresh| outcome.set(Some(fresh))),
        };
        Self {
            job,
            outcome,
            form: RwSignal::new(None),
            key_to_cancel,
            cancel,
            prompt: ConfirmPrompt::get(),
        }
    }

    pub fn ask_to_set(self) {
        self.outcome.set(None);
        self.form.set(Some(Form::Set));
    }

    pub fn ask_to_move(self, key: String) {
        self.outcome.set(None);
        self.form.set(Some(Form::Move { key }));
    }

    pub fn ask_to_cancel(self, key: String) {
        self.outcome.set(None);
        self.key_to_cancel.set(key);
        self.prompt.ask(self.cancel);
    }

    /// Shows the open form, and the latest outcome.
    pub fn view(self) -> AnyView {
        let on_close = Callback::new(move |()| self.form.set(None));
        let form = move || {
            self.form.get().map(|form| {
                untrack(|| match form {
                    Form::Set => set_form(self, on_close),
                    Form::Move { key } => move_form(self, key, on_close),
                })
            })
        };
        view! {
            <div class="timer-outcome" role="status">{move || self.outcome.get().map(notice)}</div>
            {form}
        }
        .into_any()
    }
}

fn notice(outcome: Outcome) -> AnyView {
    let zone = Clock::get().zone;
    let (class, run) = match &outcome {
        Outcome::Done(timer) => ("notice good", timer.run),
        Outcome::TooLate { run, .. } => ("notice warning", Some(*run)),
    };
    let message = translated(move |locale| match &outcome {
        Outcome::TooLate { key, .. } => tr!(locale, timers.too_late, key),
        Outcome::Done(Timer { key, at, state, .. }) => match state {
            TimerState::Pending => tr!(
                locale,
                timers.is_pending,
                key,
                at = at.with_timezone(&zone.get()).format("%F %T")
            ),
            TimerState::Fired => tr!(locale, timers.is_fired, key),
            TimerState::Cancelled => tr!(locale, timers.is_cancelled, key),
            TimerState::Expired => tr!(locale, timers.is_expired, key),
        },
    });
    let link = run.map(|id| view! { <a href=href(format!("/runs/{id}"))>{translated(move |locale| tr!(locale, run.title, id))}</a> });
    view! { <p class=class><span>{message}</span>{link}</p> }.into_any()
}
