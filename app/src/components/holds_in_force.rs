//! The holds in force, which the frame fetches once for its banner and for the pages that mark held jobs.

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::hooks::use_location;
use onbeat_model::{Hold, Job, name_key};

use super::{Badge, Tone, polled};
use crate::api::holds::list_holds;
use crate::language::text;
use crate::{SIGN_IN_PAGE, href};

const POLL_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct HoldsInForce {
    all: Memo<Vec<Hold>>,
    /// The job whose page is open.
    job_of_page: RwSignal<Option<Memo<Job>>>,
}

impl HoldsInForce {
    pub(super) fn provide() {
        let path = use_location().pathname;
        // The holds are fetched on each new page, because the forms that create and release one end by
        // opening another. The path changes before the frame is gone, so signing out must be left out.
        let holds = polled(POLL_INTERVAL, move || {
            let is_signed_out = path.get() == href(SIGN_IN_PAGE);
            async move {
                if is_signed_out {
                    Ok(Vec::new())
                } else {
                    list_holds().await
                }
            }
        });
        let all = Memo::new(move |_| {
            let mut holds = holds.get().unwrap_or_default();
            holds.retain(|hold| hold.in_force);
            holds
        });
        provide_context(Self {
            all,
            job_of_page: RwSignal::new(None),
        });
    }

    pub fn get() -> Self {
        expect_context()
    }

    /// Puts the holds that cover `job` first, for as long as the calling page is open.
    pub fn put_first_for(self, job: Memo<Job>) {
        Effect::new(move || self.job_of_page.set(Some(job)));
        on_cleanup(move || {
            if self.job_of_page.try_get_untracked() == Some(Some(job)) {
                self.job_of_page.set(None);
            }
        });
    }

    /// Lists first the holds that cover the page's job, and then the widest.
    pub(super) fn by_importance(self) -> Vec<Hold> {
        let job = self.job_of_page.get().and_then(|job| job.try_get());
        let mut holds = self.all.get();
        holds.sort_by_key(|hold| {
            let is_for_page = job.as_ref().is_some_and(|job| covers(hold, job));
            let is_own = is_for_page && hold.job.is_some();
            let narrowness = (hold.job.is_some(), hold.tag.is_some(), hold.group.is_some());
            (!is_own, !is_for_page, narrowness)
        });
        holds
    }

    /// Marks `job` while any hold covers it.
    pub fn badge(self, job: Memo<Job>) -> AnyView {
        let is_held =
            Memo::new(move |_| self.all.read().iter().any(|hold| covers(hold, &job.read())));
        let badge = || view! { " " <Badge tone=Tone::Warning label=text!(holds.job_held) /> };
        (move || is_held.get().then(badge)).into_any()
    }
}

fn covers(hold: &Hold, job: &Job) -> bool {
    if let Some(id) = hold.job {
        return id == job.id;
    }
    let is_its_group = |group: &String| name_key(group) == name_key(&job.spec.group);
    hold.group.as_ref().is_none_or(is_its_group)
        && hold.tag.as_ref().is_none_or(|tag| job.spec.tags.has(tag))
}
