use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{Calendar, CalendarDraft};

use super::Fault;
#[cfg(feature = "ssr")]
use super::{answer, signed_in};

#[server(prefix = "/console", endpoint = "list_calendars")]
pub async fn list_calendars() -> Result<Vec<Calendar>, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.list_calendars(&caller).await)
}

#[server(prefix = "/console", endpoint = "save_calendar", input = Json)]
pub async fn save_calendar(draft: CalendarDraft) -> Result<Calendar, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.save_calendar(&caller, &draft).await)
}

#[server(prefix = "/console", endpoint = "import_calendar", input = Json)]
pub async fn import_calendar(name: String, file: String) -> Result<Calendar, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.import_calendar(&caller, &name, file).await)
}

#[server(prefix = "/console", endpoint = "delete_calendar", input = Json)]
pub async fn delete_calendar(name: String) -> Result<(), Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.delete_calendar(&caller, &name).await)
}
