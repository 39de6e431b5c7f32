//! The attempts of a run or of one of its items, and which of them is in view.

use leptos::prelude::*;
use onbeat_model::{Attempt, AttemptId, Item, ItemState, Run, RunId};

use super::ranking::most_telling;
use crate::i18n::Locale;
use crate::language::tr;

#[derive(Clone, Copy)]
pub struct AttemptList {
    pub run: RunId,
    /// The key of the item, if these are its attempts.
    pub item: StoredValue<Option<String>>,
    pub all: Memo<Vec<Attempt>>,
    /// Whether the run or the item has not ended.
    pub is_open: Signal<bool>,
    /// The attempt whose log was asked for.
    pub chosen: RwSignal<Option<AttemptId>>,
    /// Whether the trigger named one executor, which left routing nothing to choose.
    pub has_one_executor: bool,
    fans_out: Signal<bool>,
}

impl AttemptList {
    pub fn of_run(run: Memo<Run>) -> Self {
        Self {
            run: run.read_untracked().id,
            item: StoredValue::new(None),
            all: Memo::new(move |_| run.read().attempts.clone()),
            is_open: Signal::derive(move || run.read().state.is_open()),
            chosen: RwSignal::new(None),
            has_one_executor: run.read_untracked().executors.len() == 1,
            fans_out: Signal::derive(move || run.read().fan_out.is_some()),
        }
    }

    pub fn of_item(run: RunId, item: Memo<Item>) -> Self {
        Self {
            run,
            item: StoredValue::new(Some(item.read_untracked().key.clone())),
            all: Memo::new(move |_| item.read().attempts.clone()),
            is_open: Signal::derive(move || {
                matches!(item.read().state, ItemState::Pending | ItemState::Running)
            }),
            chosen: RwSignal::new(None),
            has_one_executor: false,
            fans_out: Signal::stored(false),
        }
    }

    /// Gives the attempt that was chosen, or else the one that explains the outcome.
    pub fn shown(self) -> Option<Attempt> {
        let all = self.all.read();
        let id = self.chosen.get().or_else(|| most_telling(&all))?;
        all.iter().find(|attempt| attempt.id == id).cloned()
    }

    /// Whether an attempt has to be named, so that it is not taken for another or for an item's.
    pub fn needs_names(self) -> bool {
        self.all.read().len() > 1 || self.fans_out.get()
    }

    pub fn name(self, attempt: &Attempt, locale: Locale) -> String {
        let Attempt {
            number,
            shard,
            shard_total,
            then,
            ..
        } = attempt;
        match shard_total {
            _ if *then => tr!(locale, items.then_attempt, number),
            _ if self.fans_out.get() => tr!(locale, items.first_attempt, number),
            ..=1 => tr!(locale, run.attempt_number, number),
            total => tr!(
                locale,
                run.attempt_of_shard,
                number,
                place = shard + 1,
                index = shard,
                total
            ),
        }
    }
}
