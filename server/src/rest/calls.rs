//! Every REST call with its annotations. Both the router and the OpenAPI document are built from
//! these.

use onbeat_operations::Operations;
use utoipa_axum::router::OpenApiRouter;

use super::{
    alarms, calendars, definitions, dependencies, groups, holds, imports, jobs, overview, repair,
    runs, secrets, sign_in, timers, users,
};

pub fn all() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .merge(groups::routes())
        .merge(secrets::routes())
        .merge(jobs::routes())
        .merge(runs::routes())
        .merge(timers::routes())
        .merge(dependencies::routes())
        .merge(repair::routes())
        .merge(holds::routes())
        .merge(overview::routes())
        .merge(calendars::routes())
        .merge(definitions::routes())
        .merge(imports::routes())
        .merge(alarms::routes())
        .merge(users::routes())
        .merge(sign_in::routes())
}
