//! The REST calls for exporting and applying definitions, and their JSON Schema.

use axum::Json;
use axum::extract::Request;
use onbeat_model::{Applied, ApplyOptions, Definitions, ExportQuery};
use onbeat_operations::Operations;
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, Query};
use super::problem::Problem;
use super::reply::{RenderedOnce, Reply};
use super::streamed::Streamed;

/// The limit on the body of an apply, in bytes. It has room for some 50,000 jobs without scripts.
pub const MAX_DEFINITIONS: usize = 32 << 20;
/// This path lies under `/api/v1`.
pub const SCHEMA_PATH: &str = "/jobs.schema.json";

static SCHEMA: RenderedOnce = RenderedOnce::new("application/json", || schema().to_string());

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(apply))
        .routes(routes!(export))
        .route(
            SCHEMA_PATH,
            axum::routing::get(async || SCHEMA.reply().await),
        )
}

/// Export jobs, with their calendars and groups, and without secrets.
///
/// An administrator's export of all groups also has the channels and the sign-in rules.
#[utoipa::path(get, path = "/export", params(ExportQuery), responses((status = OK, body = Definitions)))]
async fn export(
    Api(operations, caller): Api,
    Query(query): Query<ExportQuery>,
) -> Reply<Definitions> {
    Ok(Json(operations.definitions.export(&caller, &query).await?))
}

/// Create and change jobs, calendars, groups, channels and sign-in rules by name, all or nothing.
///
/// The body may have up to 32 MB.
#[utoipa::path(
    post,
    path = "/apply",
    params(ApplyOptions),
    request_body = Definitions,
    responses((status = OK, body = Applied), (status = CONFLICT, description = "An `if_revision` is out of date."))
)]
async fn apply(
    Api(operations, caller): Api,
    Query(options): Query<ApplyOptions>,
    request: Request,
) -> Result<Streamed<Applied>, Problem> {
    // The right is checked before the large body is read.
    caller.require_editor()?;
    // The entries are counted before they are parsed, because an entry of three bytes becomes a
    // draft of a thousand bytes.
    let Body(definitions) = Body::read(request, MAX_DEFINITIONS, |lengths| {
        Definitions::check_lengths(|list| lengths.of(list))
    })
    .await?;
    let applied = operations.definitions.apply(&caller, definitions, options);
    Ok(Streamed(applied.await?))
}

/// The JSON Schema of a file of definitions, for editors.
pub fn schema() -> Value {
    let mut parts = Vec::new();
    Definitions::schemas(&mut parts);
    let mut schema = json!(Definitions::schema());
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!("Onbeat jobs");
    schema["patternProperties"] =
        json!({"^x-": {"description": "Passed over; a place for anchors."}});
    schema["$defs"] =
        Map::from_iter(parts.into_iter().map(|(name, part)| (name, json!(part)))).into();
    point_at_defs(&mut schema);
    schema
}

fn point_at_defs(schema: &mut Value) {
    match schema {
        Value::String(text) => *text = text.replace("#/components/schemas/", "#/$defs/"),
        Value::Array(items) => items.iter_mut().for_each(point_at_defs),
        Value::Object(fields) => fields.values_mut().for_each(point_at_defs),
        _ => {}
    }
}
