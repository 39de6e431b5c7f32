//! The rows of a list that are ticked, for one change to all of them.

use std::collections::BTreeMap;

use leptos::prelude::*;
use onbeat_model::{Job, JobId, OperationError, Right, Run, RunId};

use super::{CurrentUser, Query, refusal_report};
use crate::language::{Text, text, tr, translated};

pub trait Selectable: Clone + PartialEq + Send + Sync + 'static {
    type Id: Copy + Ord + Send + Sync + 'static;

    fn id(&self) -> Self::Id;
    fn group(&self) -> &str;
    /// Tells the row apart from all others.
    fn label(&self) -> String;
}

impl Selectable for Job {
    type Id = JobId;

    fn id(&self) -> JobId {
        self.id
    }

    fn group(&self) -> &str {
        &self.spec.group
    }

    fn label(&self) -> String {
        self.spec.path()
    }
}

impl Selectable for Run {
    type Id = RunId;

    fn id(&self) -> RunId {
        self.id
    }

    fn group(&self) -> &str {
        &self.group
    }

    fn label(&self) -> String {
        format!("{}/{} #{}", self.group, self.job_name, self.id)
    }
}

/// Ticks last from page to page of one list, and end when its filters change. Every tick is counted in plain view.
pub struct Selection<T: Selectable> {
    /// Each ticked row as it was when it was ticked.
    ticked: RwSignal<BTreeMap<T::Id, T>>,
    /// The rows in view that the user may operate.
    selectable: Memo<Vec<T>>,
    /// The label of each row that the last change left as it was, and why.
    refusals: RwSignal<Vec<(String, OperationError)>>,
}

impl<T: Selectable> Clone for Selection<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Selectable> Copy for Selection<T> {}

impl<T: Selectable> Selection<T> {
    pub fn among(items: Memo<Vec<T>>, query: Query) -> Self {
        let ticked = RwSignal::new(BTreeMap::new());
        let filters = Memo::new(move |_| query.filters());
        Effect::watch(
            move || filters.get(),
            move |_, _, _| ticked.write().clear(),
            false,
        );

        let me = CurrentUser::get();
        let selectable = Memo::new(move |_| {
            let mut items = items.get();
            items.retain(|item| me.may(Right::Operate, item.group()));
            items
        });
        Self {
            ticked,
            selectable,
            refusals: RwSignal::default(),
        }
    }

    pub fn chosen(self) -> Vec<T> {
        let in_view = self.selectable.read();
        let latest = |item: &T| {
            in_view
                .iter()
                .find(|own| own.id() == item.id())
                .unwrap_or(item)
                .clone()
        };
        self.ticked.read().values().map(latest).collect()
    }

    fn count_in_view(self) -> usize {
        let ticked = self.ticked.read();
        self.selectable
            .read()
            .iter()
            .filter(|item| ticked.contains_key(&item.id()))
            .count()
    }

    fn tick(self, items: &[T], is_ticked: bool) {
        self.ticked.update(|ticked| {
            for item in items {
                match is_ticked {
                    true => ticked.insert(item.id(), item.clone()),
                    false => ticked.remove(&item.id()),
                };
            }
        });
    }

    /// Takes in the outcome of a change to `items`. Only the rows that were refused stay ticked.
    pub fn finish_change(self, items: &[T], refused: Vec<(T::Id, OperationError)>) {
        self.ticked
            .write()
            .retain(|id, _| refused.iter().any(|(own, _)| own == id));
        let labelled =
            |(id, error)| Some((items.iter().find(|item| item.id() == id)?.label(), error));
        self.refusals
            .set(refused.into_iter().filter_map(labelled).collect());
    }

    pub fn select_all_checkbox(self, label: Text) -> AnyView {
        let all = move || self.count_in_view() == self.selectable.read().len();
        let toggle = move |event| self.tick(&self.selectable.get(), event_target_checked(&event));
        view! {
            <input
                type="checkbox"
                aria-label=label
                hidden=move || self.selectable.read().is_empty()
                prop:checked=all
                prop:indeterminate=move || { !all() && self.count_in_view() != 0 }
                on:change=toggle
            />
        }
        .into_any()
    }

    pub fn checkbox(self, item: Memo<T>) -> AnyView {
        let id = item.with_untracked(T::id);
        let label =
            translated(move |locale| tr!(locale, job_list.select, name = item.with(T::label)));
        let toggle = move |event| self.tick(&[item.get()], event_target_checked(&event));
        view! {
            <input
                type="checkbox"
                aria-label=label
                hidden=move || self.selectable.read().is_empty()
                disabled=move || !self.selectable.read().iter().any(|item| item.id() == id)
                prop:checked=move || self.ticked.read().contains_key(&id)
                on:change=toggle
            />
        }
        .into_any()
    }

    /// Shows `buttons` while any row is chosen, and the last change's refusals under `refused`.
    pub fn bar(self, refused: Text, buttons: AnyView) -> AnyView {
        let number = Memo::new(move |_| self.ticked.read().len());
        let summary = translated(move |locale| {
            let number = number.get();
            match number.saturating_sub(self.count_in_view()) {
                0 => tr!(locale, job_list.selected, number),
                elsewhere => tr!(locale, job_list.selected_elsewhere, number, elsewhere),
            }
        });
        view! {
            {refusal_report(refused, self.refusals)}
            <div class="card bulk-bar" role="group" aria-labelledby="chosen" hidden=move || number.get() == 0>
                <span id="chosen">{summary}</span>
                {buttons}
                <button class="quiet" on:click=move |_| self.ticked.write().clear()>
                    {text!(page.clear_selection)}
                </button>
            </div>
        }
        .into_any()
    }
}
