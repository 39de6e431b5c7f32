//! Holds, which pause a job, a group or everything until they are released.

use serde::{Deserialize, Serialize};

use crate::input::{self, FieldErrors};
use crate::keyword::keyword;
use crate::text::non_blank;
use crate::{
    Edge, FieldError, HoldId, InputError, JobId, Misfire, Run, Span, Time, Zone, parse_zone,
};

const MAX_REASON: usize = 500;
const MAX_AHEAD: Span = Span::days(365);

keyword! {
    /// Which of the scheduled times that a hold covered still run.
    pub enum CatchUp { None, Latest, All }
}

impl From<Misfire> for CatchUp {
    fn from(misfire: Misfire) -> Self {
        match misfire {
            Misfire::Skip => Self::None,
            Misfire::Once => Self::Latest,
            Misfire::All => Self::All,
        }
    }
}

impl From<CatchUp> for Misfire {
    fn from(catch_up: CatchUp) -> Self {
        match catch_up {
            CatchUp::None => Self::Skip,
            CatchUp::Latest => Self::Once,
            CatchUp::All => Self::All,
        }
    }
}

/// A hold covers its `job`. Without one it covers the jobs of its `group`, and without either all jobs. A `tag` narrows
/// those to the jobs that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hold {
    pub id: HoldId,
    pub group: Option<String>,
    pub job: Option<JobId>,
    pub job_name: Option<String>,
    #[serde(default)]
    pub tag: Option<String>,
    pub reason: String,
    pub author: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub from: Time,
    /// Null if only a release ends the hold.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub until: Option<Time>,
    /// Null stands for each job's `misfire`.
    pub catch_up: Option<CatchUp>,
    pub in_force: bool,
    /// A restore made the hold. What was open or fell due before `from` is in doubt, and no release runs it.
    pub after_restore: bool,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub released_at: Option<Time>,
    pub released_by: Option<String>,
}

impl Hold {
    /// The `reason` of the hold under which a restored installation starts.
    pub const RESTORE_REASON: &str = "Restored from a backup";

    /// Returns `group/name` for a job's hold, the group's name for a group's, and otherwise `*`. A tag follows after `#`.
    pub fn subject(&self) -> String {
        let scope = match (&self.group, &self.job_name) {
            (Some(group), Some(job)) => format!("{group}/{job}"),
            (Some(group), None) => group.clone(),
            (None, _) => "*".to_owned(),
        };
        match &self.tag {
            Some(tag) => format!("{scope} #{tag}"),
            None => scope,
        }
    }
}

/// Give `job`, `group` or, to hold everything, neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"group": "billing", "reason": "Database upgrade"}))))]
pub struct HoldDraft {
    pub job: Option<JobId>,
    pub group: Option<String>,
    /// Holds only the jobs that have this tag, for as long as they have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 500)
    )]
    pub reason: String,
    /// An instant, or a date or local time in `zone`. Now, if absent or past.
    pub from: Option<String>,
    /// Within a year. If absent, only a release ends the hold.
    pub until: Option<String>,
    /// UTC if absent.
    pub zone: Option<String>,
    /// What is caught up at `until`, or at a release that does not say. Each job's `misfire` if absent.
    pub catch_up: Option<CatchUp>,
}

impl HoldDraft {
    /// Returns the hold's start, end and reason.
    pub fn validate(&self, now: Time) -> Result<(Time, Option<Time>, String), Vec<FieldError>> {
        let Self {
            job,
            group,
            tag,
            reason,
            from,
            until,
            zone,
            catch_up: _,
        } = self;
        let mut errors = FieldErrors::default();
        let zone = errors.take("zone", non_blank(zone).map(parse_zone).transpose());
        let instant = |text, edge| input::optional_instant(text, zone.unwrap_or(Zone::UTC), edge);
        let from = errors.take("from", instant(from, Edge::Start));
        let from = from.map_or(now, |from| from.max(now));
        let until = errors.take("until", instant(until, Edge::End));
        let latest = now + MAX_AHEAD.delta();
        match until {
            Some(until) if until <= now => errors.add("until", InputError::Past),
            Some(until) if until <= from => errors.add("until", InputError::EndBeforeStart),
            Some(until) if until > latest => {
                errors.add("until", InputError::out_of_range(from, latest))
            }
            _ if from > latest => errors.add("from", InputError::out_of_range(now, latest)),
            _ => {}
        }
        if job.is_some() && group.is_some() {
            errors.add("group", InputError::excludes("job"));
        }
        if job.is_some() && tag.is_some() {
            errors.add("tag", InputError::excludes("job"));
        }
        let reason = errors.take("reason", input::name(reason, MAX_REASON));
        errors.finish((from, until, reason))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseRequest {
    /// If absent, the hold's own `catch_up`, or else each job's `misfire`.
    pub catch_up: Option<CatchUp>,
}

/// What releasing a hold now would set going, in the groups that the caller may see.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Backlog {
    /// The held scheduled times that would run.
    pub caught_up: u64,
    /// The held scheduled times that would be recorded as skipped.
    pub skipped: u64,
    /// The triggers, children and retries that wait, and would run.
    pub waiting: u64,
    /// The first 100 jobs that have any of these, or that another hold covers.
    pub jobs: Vec<JobBacklog>,
    /// More than 10,000 jobs have a backlog, and only so many were counted.
    pub partial: bool,
    /// After a restore, the newest 200 records of work that may have run since the backup.
    pub in_doubt: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobBacklog {
    pub job: JobId,
    pub group: String,
    pub name: String,
    pub caught_up: u64,
    pub skipped: u64,
    pub waiting: u64,
    /// Another hold covers the job, so nothing of it would run yet, and it is left out of the totals.
    pub still_held: bool,
}
