//! The audit log: who changed what, when, and through which interface.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input::optional_range;
use crate::keyword::keyword;
use crate::page::page_size;
use crate::{FieldError, JobId, Time};

keyword! {
    pub enum Action {
        SignIn, FailedSignIn, ChangePassword, ResetPassword,
        CreateUser, UpdateUser, DeleteUser, CreateToken, RevokeToken,
        CreateGroup, UpdateGroup, DeleteGroup, ReplaceGroupToken, DrainExecutor, ResumeExecutor,
        CreateJob, UpdateJob, MoveJob, StartJob, StopJob, DeleteJob, TriggerJob, BackfillJob,
        Rerun, CancelRun, CancelChain, PurgeRuns,
        SaveCalendar, DeleteCalendar,
        SaveChannel, DeleteChannel, TestChannel, CreateSilence, EndSilence, DismissAlarm, PauseJob,
        Import, AcceptClock,
        MarkSucceeded, CancelBackfill, CreateHold, ReleaseHold, SaveSecret, DeleteSecret, LabelExecutor,
        SaveSignInRule, DeleteSignInRule, EndAccess, SetSecondFactor, RemoveSecondFactor,
    }
}

keyword! {
    /// The interface through which a request came.
    pub enum Door { Console, Rest, XxlJobApi, Executor, CommandLine, Alarm, Directory }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AuditEvent {
    pub id: i64,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Time,
    /// A user, with the token's name if one was used. Empty for a sign-in under an unknown name.
    pub actor: String,
    pub door: Door,
    /// The address from which the request came.
    pub origin: String,
    pub action: Action,
    /// The name that the affected record had at the time.
    pub subject: String,
    pub job: Option<JobId>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub before: Option<Value>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub after: Option<Value>,
}

impl AuditEvent {
    /// The actor when the server's own `ONBEAT_API_TOKEN` was used, which belongs to no user.
    pub const SERVER_TOKEN: &str = "API token";

    /// This follows a group's name, when the token of its executors was used.
    pub const GROUP_TOKEN_SUFFIX: &str = " (executor token)";

    /// Keeps the first `max` characters of a run's parameters, and notes how many are left out.
    pub fn cut_params(params: &mut String, max: usize) {
        if let Some((end, _)) = params.char_indices().nth(max) {
            let cut = params.split_off(end).chars().count();
            *params += &format!(" [{cut} characters cut]");
        }
    }

    /// Gives the kept parameters and the number that [`Self::cut_params`] noted, if it did.
    pub fn split_cut_params(params: &str) -> Option<(&str, usize)> {
        let (kept, cut) = params.strip_suffix(" characters cut]")?.rsplit_once(" [")?;
        Some((kept, cut.parse().ok()?))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct AuditFilter {
    /// Part of the actor, the subject or the origin.
    pub search: Option<String>,
    pub action: Option<Action>,
    pub job: Option<JobId>,
    /// An instant, or a date or local time in `zone`.
    pub from: Option<String>,
    pub to: Option<String>,
    /// UTC if absent.
    pub zone: Option<String>,
    /// Up to 1,000; 100 if absent.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<i64>,
}

impl AuditFilter {
    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }

    pub fn range(&self) -> Result<(Option<Time>, Option<Time>), FieldError> {
        optional_range(&self.from, &self.to, &self.zone, crate::Zone::UTC)
    }
}
