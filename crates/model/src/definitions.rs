//! Jobs as code: what an export gives and an apply takes.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::keyword::keyword;
use crate::{
    CalendarDraft, ChannelDraft, FieldError, Hint, HintCode, InputError, JobDraft, SignInRule,
};

/// Jobs, with the calendars, channels and groups that they need. All match by name, in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Definitions {
    pub calendars: Vec<CalendarDraft>,
    /// For administrators. An export has neither `url` nor `secret`, and an apply without them keeps the stored ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<ChannelDraft>,
    /// For administrators. A list, even an empty one, replaces all rules. Without one they stay as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in_rules: Option<Vec<SignInRule>>,
    pub jobs: Vec<JobDraft>,
    /// The groups that these definitions manage. Only their jobs can be pruned.
    pub groups: Vec<GroupDefinition>,
}

impl Definitions {
    const LIMITS: [(&str, usize); 5] = [
        ("calendars", 1000),
        ("channels", 1000),
        ("sign_in_rules", 1000),
        ("jobs", 100_000),
        ("groups", 10_000),
    ];

    /// Checks the length of each list, and returns the number of all definitions.
    pub fn count(&self) -> Result<usize, FieldError> {
        let length_of = |list: &str| match list {
            "calendars" => self.calendars.len(),
            "channels" => self.channels.len(),
            "sign_in_rules" => self.sign_in_rules.as_ref().map_or(0, Vec::len),
            "jobs" => self.jobs.len(),
            _ => self.groups.len(),
        };
        Self::check_lengths(length_of)?;
        Ok(Self::LIMITS.iter().map(|(list, _)| length_of(list)).sum())
    }

    /// Checks the length of each list, which `length_of` gives for the list's name.
    pub fn check_lengths(length_of: impl Fn(&str) -> usize) -> Result<(), FieldError> {
        let mut limits = Self::LIMITS.into_iter();
        match limits.find(|(list, max)| length_of(list) > *max) {
            Some((list, max)) => Err(InputError::TooMany { max }.at(list)),
            None => Ok(()),
        }
    }
}

/// The settings of a group that are the same in any installation. An absent field stays as it is,
/// as do the group's token, its addresses and `tokenless`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GroupDefinition {
    pub name: String,
    pub title: Option<String>,
    /// Allows script jobs in this group.
    pub scripts: Option<bool>,
    /// How many of the group's runs may be under way at once. Zero means any number.
    pub max_concurrent: Option<u32>,
    /// Copies every log of the group's listening executors to the server.
    pub copy_logs: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct ExportQuery {
    /// A group's name. The export then holds only that group, its jobs and the calendars that they
    /// name.
    pub group: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct ApplyOptions {
    /// Checks everything and gives the changes, but stores none.
    pub dry_run: bool,
    /// Deletes the jobs that are not among `jobs`, in the groups that are among `groups`.
    pub prune: bool,
    /// Prunes jobs that have pending timers too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub discard_timers: bool,
}

/// What an apply changed or, in a dry run, would change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Applied {
    pub changes: Vec<Change>,
    /// How many definitions were already in force.
    pub unchanged: usize,
    /// The jobs that stay stopped although their definitions do not say so, as `group/name`.
    pub left_stopped: Vec<String>,
    /// The jobs that stay started although their definitions say `enabled: false`.
    pub left_started: Vec<String>,
    /// The hints on the schedules of all jobs that were defined, changed or not.
    #[serde(default)]
    pub hints: Vec<JobHint>,
}

/// Points out a job whose schedule is valid, but may not do what was meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobHint {
    /// The job, as `group/name`.
    pub job: String,
    pub code: HintCode,
    pub detail: String,
    /// Cron expressions to use instead.
    pub suggestions: Vec<String>,
}

impl JobHint {
    pub fn new(job: String, hint: Hint) -> Self {
        let Hint {
            code,
            detail,
            suggestions,
        } = hint;
        Self {
            job,
            code,
            detail,
            suggestions,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Change {
    pub effect: Effect,
    pub kind: DefinitionKind,
    /// For a job, `group/name`.
    pub name: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub before: Option<JsonText>,
    /// The same as `before` if only a secret changes.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub after: Option<JsonText>,
    pub warning: Option<String>,
}

/// JSON that is kept as its text, which takes a tenth of the memory of its tree. An apply lists up to 200,000 of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    pub fn of(definition: &impl Serialize) -> Self {
        Self(to_raw_value(definition).expect("a definition holds nothing that JSON cannot"))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

keyword! {
    /// A job that is both changed and started, or stopped, has an entry for each.
    pub enum Effect { Create, Update, Delete, Start, Stop }
}

keyword! {
    pub enum DefinitionKind { Group, Calendar, Channel, SignInRule, Job }
}

impl Change {
    pub fn new<T: Serialize>(
        kind: DefinitionKind,
        name: &str,
        before: Option<T>,
        after: Option<T>,
    ) -> Self {
        let effect = match (&before, &after) {
            (None, _) => Effect::Create,
            (_, None) => Effect::Delete,
            _ => Effect::Update,
        };
        Self {
            effect,
            kind,
            name: name.to_owned(),
            before: before.as_ref().map(JsonText::of),
            after: after.as_ref().map(JsonText::of),
            warning: None,
        }
    }
}
