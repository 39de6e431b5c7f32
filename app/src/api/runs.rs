use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{LogPage, LogQuery, Page, Run, RunFilter, RunId};

use super::Fault;
#[cfg(feature = "ssr")]
use super::{answer, signed_in};

#[server(prefix = "/console", endpoint = "list_runs", input = Json)]
pub async fn list_runs(filter: RunFilter) -> Result<Page<Run>, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.list_runs(&caller, &filter).await)
}

#[server(prefix = "/console", endpoint = "get_run", input = Json)]
pub async fn get_run(id: RunId) -> Result<Run, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.get_run(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "cancel_run", input = Json)]
pub async fn cancel_run(id: RunId) -> Result<Run, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.cancel_run(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "read_log", input = Json)]
pub async fn read_log(id: RunId, query: LogQuery) -> Result<LogPage, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.read_log(&caller, id, query).await)
}
