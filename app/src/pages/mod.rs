//! The console's pages, with a module for each page or family of pages.

mod account;
mod alarms;
mod audit;
mod calendars;
mod chain;
mod channels;
mod cluster;
mod cron;
mod dashboard;
mod group_form;
mod groups;
mod holds;
mod job;
mod job_form;
mod jobs;

mod run;
mod runs;
mod sign_in;
mod timers;
mod users;

pub use account::{AccountFlash, AccountPage, NewApiTokenPage, PasswordPage, SecondFactorPage};
pub use alarms::{AlarmsPage, SilencePage};
pub use audit::AuditPage;
pub use calendars::{CalendarFormPage, CalendarsPage, ImportCalendarPage};
pub use chain::ChainPage;
pub use channels::{ChannelFormPage, ChannelsPage};
pub use cluster::ClusterPage;
pub use cron::CronPage;
pub use dashboard::DashboardPage;
pub use group_form::{EditGroupPage, NewGroupPage};
pub use groups::{GroupTokenPage, GroupsPage, NewToken, SecretsPage};
pub use holds::{HoldsPage, NewHoldPage, ReleasePage};
pub use job::JobPage;
pub use job_form::{EditJobPage, NewJobPage};
pub use jobs::{CreatedJob, JobsPage};

pub use run::{ItemPage, RunPage};
pub use runs::RunsPage;
pub use sign_in::SignInPage;
pub use timers::TimersPage;
pub use users::{EditUserPage, NewUserPage, SignInRulePage, SignInRulesPage, UsersPage};
