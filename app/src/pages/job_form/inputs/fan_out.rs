//! The inputs for a job's fan-out.

use leptos::prelude::*;
use onbeat_model::{FanOutDraft, ToleranceDraft};

use super::task::TaskInputs;
use super::text_input::{TextInput, input_from, input_from_optional, read_optional_number};

/// Holds what was typed even while a box is unticked, so that ticking it again loses nothing.
#[derive(Clone, Copy)]
pub struct FanOutInputs {
    pub enabled: RwSignal<bool>,
    pub task: TaskInputs,
    pub has_then: RwSignal<bool>,
    pub then: TaskInputs,
    pub concurrency: TextInput,
    pub tolerate: TextInput,
}

impl FanOutInputs {
    pub fn new(draft: Option<FanOutDraft>) -> Self {
        let enabled = RwSignal::new(draft.is_some());
        let FanOutDraft {
            task,
            then,
            concurrency,
            tolerate,
        } = draft.unwrap_or_default();
        Self {
            enabled,
            task: TaskInputs::new(task),
            has_then: RwSignal::new(then.is_some()),
            then: TaskInputs::new(then.unwrap_or_default()),
            concurrency: input_from_optional(concurrency),
            tolerate: match tolerate {
                None | Some(ToleranceDraft::Count(0)) => RwSignal::default(),
                Some(ToleranceDraft::Count(count)) => input_from(count),
                Some(ToleranceDraft::Text(text)) => RwSignal::new(text),
            },
        }
    }

    pub fn draft(self) -> Option<FanOutDraft> {
        let Self {
            enabled,
            task,
            has_then,
            then,
            concurrency,
            tolerate,
        } = self;
        enabled.get().then(|| FanOutDraft {
            task: task.draft(),
            then: has_then.get().then(|| then.draft()),
            concurrency: read_optional_number(concurrency),
            tolerate: Some(ToleranceDraft::Text(tolerate.get())),
        })
    }
}
