//! Why a request was not carried out. `describe` words an error in any language, and `Display` in
//! English.

mod describe;

use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::cron::CronError;
use crate::{Address, DeliveryFailure, ExecutorFailure, HolidayError, RunId, SignInFailure};

/// Why an operation failed, whichever interface asked for it.
#[derive(Clone, Debug, PartialEq, Error, Serialize, Deserialize)]
pub enum OperationError {
    Invalid(Vec<FieldError>),
    NotFound(Subject),
    Conflict(#[from] Conflict),
    Unauthenticated,
    Forbidden,
    WrongPassword,
    SignIn(SignInFailure),
    /// The directory gave an administrator no usable answer.
    DirectoryFailed {
        detail: String,
    },
    Throttled {
        seconds: u32,
    },
    TooManyRequests,
    Overloaded,
    DiskFull,
    LogUnavailable {
        executor: Address,
        failure: Box<ExecutorFailure>,
    },
    Undelivered {
        failure: Box<DeliveryFailure>,
    },
    Unavailable,
}

impl From<SignInFailure> for OperationError {
    fn from(failure: SignInFailure) -> Self {
        Self::SignIn(failure)
    }
}

impl From<FieldError> for OperationError {
    fn from(error: FieldError) -> Self {
        Self::Invalid(vec![error])
    }
}

impl From<Vec<FieldError>> for OperationError {
    fn from(errors: Vec<FieldError>) -> Self {
        Self::Invalid(errors)
    }
}

/// The kind of record that an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Subject {
    Group,
    Job,
    Run,
    Attempt,
    Calendar,
    Executor,
    User,
    Token,
    Alarm,
    Channel,
    Silence,
    Hold,
    Timer,
    Item,
    Secret,
    Tag,
}

/// A request that is well formed, but does not fit the present state of things.
#[derive(Clone, Debug, PartialEq, Error, Serialize, Deserialize)]
pub enum Conflict {
    InUse {
        jobs: Vec<String>,
    },
    Awaited {
        jobs: Vec<String>,
    },
    RunOpen,
    NothingFailed,
    KeyReused,
    KeySpent,
    TaskChanged,
    ShardsChanged,
    OriginalUnknown,
    LeavesNoTime {
        jobs: Vec<String>,
    },
    Edited,
    LastAdministrator,
    /// The user has no password, and their name and roles are not set here.
    DirectoryAccount,
    StillTrue,
    JobSetAside,
    AlreadySucceeded,
    Repeated {
        run: RunId,
    },
    SeveralTimes,
    NoBackfill,
    NothingToBackfill,
    HoldOver,
    TimerFired {
        run: RunId,
    },
    /// The timer is cancelled or has expired.
    TimerEnded,
    TooManyTimers {
        max: u64,
    },
    TimersPending {
        count: u64,
    },
    TimersIntoCommand {
        count: u64,
    },
    /// The attempt is not the present one of a fan-out's first task, or not one of its `then`.
    WrongAttempt,
    TooManyItems {
        max: u32,
    },
    ListIncomplete,
    EarlierItemsCleared,
    FanOutChanged,
}

/// An invalid value, and where it stands in the request.
#[derive(Clone, Debug, PartialEq, Error, Serialize, Deserialize)]
pub struct FieldError {
    /// A path into the request, such as `schedule.cron` or `after[1]`.
    pub field: String,
    pub cause: InputError,
}

/// What is wrong with one value. [`InputError::at`] adds the field that holds the value.
#[derive(Clone, Debug, PartialEq, Error, Serialize, Deserialize)]
pub enum InputError {
    Required,
    TooLong {
        max: usize,
    },
    TooShort {
        min: usize,
    },
    WrongPassword,
    TooMany {
        max: usize,
    },
    OutOfRange {
        min: String,
        max: String,
    },
    BadCharacter {
        character: char,
    },
    Taken,
    Repeated,
    Unknown {
        subject: Subject,
        name: String,
    },
    Cron(#[from] CronError),
    Holidays(#[from] HolidayError),
    UnknownZone {
        suggestion: String,
    },
    BadDuration,
    BadDate,
    BadTimeOfDay,
    BadInstant,
    BadAddress,
    BadUrl,
    SecretNeeded,
    OneTask,
    ScriptsNotAllowed,
    BuiltIn,
    LinkLocal,
    OneCadence,
    NeverFires,
    NoPastTimes,
    NoFixedTimes,
    TooManyMatches {
        max: usize,
    },
    TooManyTimes {
        max: usize,
    },
    EndBeforeStart,
    Needs {
        setting: String,
    },
    Excludes {
        setting: String,
    },
    BadShardParams,
    BadPlaceholder {
        text: String,
    },
    NoEarlierJob {
        text: String,
    },
    AmbiguousJob {
        text: String,
    },
    ShardParamsMissing,
    ParentInCommand,
    Cycle {
        path: Vec<String>,
    },
    BadPeriod,
    BadOffset,
    PeriodNeededWithoutRhythm,
    PeriodNeededWithoutSchedule,
    PeriodNeededAcrossZones,
    PeriodNeverMet,
    SeveralTimes,
    /// One item of a bulk request failed with this error.
    Refused(Box<OperationError>),
    BadMailAddress {
        text: String,
    },
    BadChannelUrl,
    BadTolerance,
    BadSeed,
    WrongCode,
    CommandInFanOut,
    DotsAsKey,
    OneTime,
    OffsetNeeded,
    BadCursor,
    BadLabel,
    AnnouncesOwnLabels,
    LacksLabel {
        label: String,
    },
    ExecutorDrained,
    BadShare,
    CanaryLabels,
    BadSecretName,
    SecretNotListed {
        name: String,
    },
    BadTraceParent,

    Past,
    /// A document could not be parsed. `detail` is the parser's message.
    Unreadable {
        detail: String,
    },
}

impl InputError {
    pub fn at(self, field: impl Into<String>) -> FieldError {
        FieldError {
            field: field.into(),
            cause: self,
        }
    }

    pub fn out_of_range(min: impl ToString, max: impl ToString) -> Self {
        Self::OutOfRange {
            min: min.to_string(),
            max: max.to_string(),
        }
    }

    pub fn unreadable(detail: impl ToString) -> Self {
        Self::Unreadable {
            detail: detail.to_string(),
        }
    }

    pub fn needs(setting: &str) -> Self {
        Self::Needs {
            setting: setting.to_owned(),
        }
    }

    pub fn excludes(setting: &str) -> Self {
        Self::Excludes {
            setting: setting.to_owned(),
        }
    }
}
