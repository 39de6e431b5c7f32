//! The inputs that choose among a group's executors: the job's labels and its canary.

use std::collections::BTreeMap;

use leptos::prelude::*;
use onbeat_model::{CanaryDraft, FieldError, Labels, ShareDraft};

use super::text_input::{TextInput, input_from};

#[derive(Clone, Copy)]
pub struct TargetingInputs {
    pub labels: TextInput,
    pub canary_labels: TextInput,
    pub canary_share: TextInput,
}

impl TargetingInputs {
    pub fn new(labels: BTreeMap<String, String>, canary: Option<CanaryDraft>) -> Self {
        let (canary_labels, share) = canary
            .map(|CanaryDraft { labels, share }| (labels, share))
            .unzip();
        Self {
            labels: input_from(Labels::from(labels)),
            canary_labels: input_from(Labels::from(canary_labels.unwrap_or_default())),
            canary_share: RwSignal::new(match share {
                Some(ShareDraft::Percent(percent)) => format!("{percent}%"),
                Some(ShareDraft::Text(text)) => text,
                None => String::new(),
            }),
        }
    }

    pub fn labels(self) -> BTreeMap<String, String> {
        read_labels(self.labels)
    }

    /// A job has a canary as soon as either of its fields is filled in.
    pub fn canary(self) -> Option<CanaryDraft> {
        let labels = read_labels(self.canary_labels);
        let share = self.canary_share.get();
        (!labels.is_empty() || !share.trim().is_empty()).then_some(CanaryDraft {
            labels,
            share: ShareDraft::Text(share),
        })
    }

    /// Says what is wrong with the typed lists more exactly than their draft can.
    pub fn errors(self) -> impl Iterator<Item = FieldError> {
        [
            ("labels", self.labels),
            ("canary.labels", self.canary_labels),
        ]
        .into_iter()
        .filter_map(|(path, input)| Some(Labels::parse(&input.read()).err()?.at(path)))
    }
}

/// Text that is no list of labels reads as one label without a value, so that validation refuses it.
fn read_labels(input: TextInput) -> BTreeMap<String, String> {
    let text = input.get();
    Labels::parse(&text).map_or_else(
        |_| BTreeMap::from([(text.clone(), String::new())]),
        Into::into,
    )
}
