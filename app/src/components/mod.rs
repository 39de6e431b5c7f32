//! What more than one page uses.

mod badge;
mod brand;
mod command;
mod field;
mod form;
mod frame;
mod language_switch;
mod live;
mod location;
mod notice;
mod page;
mod prompts;
mod rows;
mod select;
mod time;
mod until_hydrated;

pub use badge::{Badge, RunBadge, Tone};
pub use brand::Brand;
pub use command::Command;
pub use field::{SelectField, TextField};
pub use form::CheckedForm;
pub use frame::Frame;
pub use language_switch::LanguageSwitch;
pub use live::{Changes, live, loaded, poll};
pub use location::{Pager, Query, with_id};
pub use notice::FaultNotice;
pub use page::{Empty, PageHeader};
pub use prompts::{Prompts, Question};
pub use rows::rows;
pub use select::{Options, Select, keyword_options};
pub use time::{ExactTime, RelativeTime, Took};
pub use until_hydrated::UntilHydrated;
