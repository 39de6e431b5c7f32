//! Onbeat's jobs, schedules and runs: types, validation and fire times.
//!
//! Nothing here does I/O, so the server and the browser run the same code. What a user typed is a
//! *draft*. Validating a draft gives a *spec*, or every error with its field.

mod access;
mod address;
mod alarm;
mod audit;
mod calendar;
pub mod catalog;
mod cluster;
pub mod cron;
mod definitions;
mod diagnosis;
mod error;
mod executor_failure;
mod group;
mod hold;
mod holiday_error;
mod holidays;
mod id;
mod input;
mod job;
mod keyword;
mod labels;
mod language;
pub mod limits;
pub mod naming;
mod overview;
mod page;
mod pairing;
pub mod placeholder;

mod run;
mod schedule;
mod script_language;
mod secret;
mod sign_in;
mod span;
pub mod stack_trace;
mod text;
pub mod texts;
mod time;
mod timer;
mod trace;
pub mod xxl;
mod zone;

pub use access::*;
pub use address::Address;
pub use alarm::*;
pub use audit::*;
pub use calendar::{Calendar, CalendarDraft, Day, Window, WindowDraft};
pub use cluster::{
    AcceptedClock, Cluster, DatabaseKind, DialFailure, Obstacle, Server, ServerState,
};
pub use definitions::*;
pub use diagnosis::Describe;
pub use error::{Conflict, FieldError, InputError, OperationError, Subject};
pub use executor_failure::ExecutorFailure;
pub use group::{
    AddressDraft, Capabilities, DrainEnd, DrainRequest, Executor, ExecutorState, Group, GroupDraft,
    GroupSpec, GroupWithToken, ListedAddress, TokenRequest,
};
pub use hold::*;
pub use holiday_error::{EventError, HolidayError};
pub use holidays::*;
pub use id::{
    AlarmId, AttemptId, GroupId, HoldId, JobId, RunId, ServerId, SilenceId, TokenId, UserId,
};
pub use input::{Edge, first_instant_from, parse_iana_zone, parse_instant, parse_zone};
pub use job::*;
pub use labels::{Labels, LabelsRequest};
pub use language::Language;
pub use onbeat_protocol::link::{CallError, ConnectionError, Diagnosis};
pub use overview::*;
pub use page::Page;
pub use pairing::*;
pub use run::*;
pub use schedule::{
    Cadence, Hint, HintCode, Preview, PreviewRequest, Schedule, ScheduleDraft, ScheduleHint,
    Timetable, WorkingWeek,
};
pub use script_language::ScriptLanguage;
pub use secret::{GroupSecret, SecretDraft};
pub use sign_in::*;
pub use span::{Span, SpanDraft};
pub use text::{list_entries, name_key, normalize};
pub use time::{TICK, Time};
pub use timer::*;
pub use trace::TraceParent;
pub use zone::{UnknownZoneName, Zone, ZoneOffset, ZoneRules, ZoneRulesError};
