//! The dialogs that set and move a timer.

use leptos::prelude::*;
use onbeat_model::{FieldError, InputError, Span, SpanDraft, TimerDraft, TimerMove};

use super::changes::{Changes, Outcome};
use crate::api::timers::{move_timer, set_timer};
use crate::clock::Clock;
use crate::components::{FormDialog, TextField};
use crate::language::{text, tr, translated};

/// The one field that takes either a duration from now or a time in the viewer's zone.
#[derive(Clone, Copy)]
struct When {
    typed: RwSignal<String>,
    clock: Clock,
}

impl When {
    fn new() -> Self {
        Self {
            typed: RwSignal::default(),
            clock: Clock::get(),
        }
    }

    fn read(self) -> TimerMove {
        let typed = self.typed.get();
        let delay = Some(SpanDraft::Text(typed.clone()));
        let is_time = Span::within(&delay, Span::ZERO..=Span::MAX) == Err(InputError::BadDuration);
        TimerMove {
            at: is_time.then_some(typed),
            delay: delay.filter(|_| !is_time),
            zone: Some(self.clock.zone.get().name().to_owned()),
        }
    }

    fn assign_to_field(error: FieldError) -> FieldError {
        match error.cause {
            InputError::OneTime => InputError::Required.at("at"),
            cause if error.field == "in" => cause.at("at"),
            _ => error,
        }
    }

    fn field(self) -> AnyView {
        let Clock { now, zone } = self.clock;
        // The hint is read aloud when it changes, so it does not follow the clock.
        let hint = translated(move |locale| match self.read().time(now.get_untracked()) {
            Ok(at) => tr!(
                locale,
                timers.when_reading,
                at = at.with_timezone(&zone.get()).format("%F %T"),
                zone = zone.get()
            ),
            Err(_) => tr!(locale, timers.when_hint, zone = zone.get()),
        });
        view! { <TextField path="at" label=text!(timers.when) value=self.typed hint example="30m" /> }.into_any()
    }
}

pub fn set_form(changes: Changes, on_close: Callback<()>) -> AnyView {
    let when = When::new();
    let [key, params, expires] = [(); 3].map(|()| RwSignal::new(String::new()));
    let draft = move || {
        let TimerMove { at, delay, zone } = when.read();
        TimerDraft {
            key: key.get(),
            at,
            delay,
            zone,
            params: Some(params.get()).filter(|params| !params.is_empty()),
            if_exists: Default::default(),
            expires: Some(SpanDraft::Text(expires.get())),
        }
    };
    let errors = Signal::derive(move || {
        let errors = draft().validate(when.clock.now.get_untracked()).err();
        errors
            .into_iter()
            .flatten()
            .map(When::assign_to_field)
            .collect()
    });
    let save = Action::new(move |()| {
        let draft = untrack(draft);
        async move {
            let timer = set_timer(changes.job, draft).await?;
            changes.outcome.try_set(Some(Outcome::Done(timer)));
            Ok(())
        }
    });
    view! {
        <FormDialog title=text!(timers.set_title) errors save verb=text!(timers.set) on_close>
            <TextField path="key" label=text!(timers.key) value=key hint=text!(timers.key_hint) code=true />
            {when.field()}
            <TextField path="params" label=text!(job.params) value=params hint=text!(timers.params_hint) code=true multiline=true />
            <TextField path="expires" label=text!(timers.expires) value=expires hint=text!(timers.expires_hint) />
        </FormDialog>
    }
    .into_any()
}

pub fn move_form(changes: Changes, key: String, on_close: Callback<()>) -> AnyView {
    let when = When::new();
    let key = StoredValue::new(key);
    let errors = Signal::derive(move || {
        let error = when.read().time(when.clock.now.get_untracked()).err();
        Vec::from_iter(error.map(When::assign_to_field))
    });
    let save = Action::new(move |()| {
        let key = key.get_value();
        let to = untrack(|| when.read());
        async move {
            let outcome = Outcome::of(key.clone(), move_timer(changes.job, key, to).await)?;
            changes.outcome.try_set(Some(outcome));
            Ok(())
        }
    });
    let title = translated(move |locale| tr!(locale, timers.move_title, key = key.get_value()));
    view! { <FormDialog title errors save verb=text!(timers.move_verb) on_close>{when.field()}</FormDialog> }.into_any()
}
