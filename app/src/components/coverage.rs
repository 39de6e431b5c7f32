//! The choice of what a silence or a hold covers: one job, one group or everything.

use leptos::prelude::*;
use onbeat_model::{FieldError, InputError, JobId, OperationError, Right};
use serde::{Deserialize, Serialize};

use super::{Options, Query, SelectField};
use crate::api::ApiError;
use crate::api::groups::list_groups;
use crate::api::jobs::get_job;
use crate::api::session::me;
use crate::language::{Text, text};

/// These three values stand beside the groups' names in the list of what to cover. They cannot clash,
/// since no group's name is empty or holds a slash.
const EVERYTHING: &str = "";
const JOB: &str = "/";
const UNCHOSEN: &str = "//";

/// What the user may cover.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CoverageChoices {
    job: Option<JobId>,
    /// Each option's value and label.
    options: Vec<(String, String)>,
    initial: String,
}

impl CoverageChoices {
    /// `?job=` or `?group=` selects what is covered at first. Without them the user has to choose, so that nothing
    /// wide is covered by oversight. A hold's `?tag=` is narrow enough to begin with all groups.
    pub fn fetch(query: Query) -> impl Future<Output = Result<Self, ApiError>> + Send {
        let job = query.get::<JobId>("job");
        let group = query.get::<String>("group");
        let all_groups = query.get::<String>("tag").map(|_| EVERYTHING.to_owned());
        async move {
            let user = me().await?;
            let mut options = Vec::new();
            if let Some(id) = job {
                options.push((JOB.to_owned(), get_job(id).await?.spec.path()));
            }
            options.extend(user.admin.then(|| (EVERYTHING.to_owned(), String::new())));
            let mut groups = list_groups().await?;
            groups.retain(|group| user.may(Right::Operate, &group.name));
            options.extend(
                groups
                    .into_iter()
                    .map(|group| (group.name.clone(), group.name)),
            );
            let wanted = job.map(|_| JOB.to_owned()).or(group).or(all_groups);
            let initial = match &options[..] {
                [] => return Err(OperationError::Forbidden.into()),
                [(only, _)] => only.clone(),
                several => wanted
                    .filter(|wanted| several.iter().any(|(value, _)| value == wanted))
                    .unwrap_or_else(|| UNCHOSEN.to_owned()),
            };
            if initial == UNCHOSEN {
                options.insert(0, (initial.clone(), String::new()));
            }
            Ok(Self {
                job,
                options,
                initial,
            })
        }
    }
}

#[derive(Clone, Copy)]
pub struct Coverage {
    job: Option<JobId>,
    options: Options,
    picked: RwSignal<String>,
}

impl Coverage {
    pub fn new(
        CoverageChoices {
            job,
            options,
            initial,
        }: CoverageChoices,
    ) -> Self {
        let everything = text!(silences.everything);
        let choose = text!(silences.choose);
        let labelled = move |(value, label): (String, String)| match value.as_str() {
            EVERYTHING => (value, everything.get()),
            UNCHOSEN => (value, choose.get()),
            _ => (value, label),
        };
        Self {
            job,
            options: Signal::derive(move || options.iter().cloned().map(labelled).collect()),
            picked: RwSignal::new(initial),
        }
    }

    pub fn job(self) -> Option<JobId> {
        self.job.filter(|_| self.picked.get() == JOB)
    }

    pub fn group(self) -> Option<String> {
        Some(self.picked.get()).filter(|name| ![JOB, EVERYTHING, UNCHOSEN].contains(&name.as_str()))
    }

    pub fn error(self) -> Option<FieldError> {
        (self.picked.get() == UNCHOSEN).then(|| InputError::Required.at("group"))
    }

    pub fn field(self, hint: Text) -> AnyView {
        view! { <SelectField path="group" label=text!(silences.covers) value=self.picked options=self.options hint /> }
            .into_any()
    }
}
