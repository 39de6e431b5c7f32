//! The OpenAPI document: the handlers' annotations, completed with what holds for every call.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::calls;
use super::problem::{self, Problem};
use super::reply::RenderedOnce;

const INTRODUCTION: &str = "Every call wants `Authorization: Bearer TOKEN`, with a personal token or the server's \
    `ONBEAT_API_TOKEN`. Instants in replies are RFC 3339 in UTC. A duration is a number of seconds or, in a request, \
    also a text such as `90s`. Unknown fields are refused. Errors are RFC 9457 problem documents.";

/// Each entry has a tag's name, its description, and the first segments of its calls' paths.
const TAGS: &[(&str, &str, &[&str])] = &[
    (
        "Jobs",
        "What is to be run, when and where.",
        &["jobs", "tags", "pairings"],
    ),
    (
        "Runs",
        "Each firing of a job, with its attempts and logs.",
        &["runs", "logs", "chains", "backfills"],
    ),
    (
        "Holds",
        "Pauses of a job, a group, a tag or everything.",
        &["holds"],
    ),
    (
        "Groups",
        "The executors of one service, and its secrets.",
        &["groups"],
    ),
    (
        "Schedules",
        "Fire times, and the calendars that bound them.",
        &["schedule", "calendars"],
    ),
    (
        "Alarms",
        "Who is told of trouble, and how.",
        &["alarms", "channels", "receivers", "silences"],
    ),
    (
        "Jobs as code",
        "Jobs and calendars as one file.",
        &["export", "apply"],
    ),
    ("Import", "Taking over from XXL-JOB.", &["import"]),
    (
        "Overview",
        "The state of the groups that the token may see, and of the servers.",
        &["overview", "statistics", "forecast", "totals", "cluster"],
    ),
    (
        "Access",
        "Users, their tokens, and what they did.",
        &["me", "users", "sign-in", "audit"],
    ),
];

/// utoipa does not find the schemas that only a query or an error refers to, so they are listed
/// here.
#[derive(OpenApi)]
#[openapi(components(schemas(
    Problem,
    onbeat_model::RunState,
    onbeat_model::JobOrder,
    onbeat_model::JobStatus,
    onbeat_model::RunTime,
    onbeat_model::Period,
    onbeat_model::CatchUp,
)))]
struct ExtraSchemas;

pub fn document() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(build);
    &DOCUMENT
}

pub async fn serve() -> impl IntoResponse {
    static TEXT: RenderedOnce = RenderedOnce::new("application/json", || document().to_string());
    TEXT.reply().await
}

fn build() -> Value {
    let mut document = json!(ExtraSchemas::openapi().merge_from(calls::all().into_openapi()));
    document["info"]["title"] = json!("Onbeat");
    document["info"]["description"] = json!(INTRODUCTION);
    document["servers"] = json!([{"url": onbeat_app::href("/api/v1")}]);
    document["security"] = json!([{"bearer": []}]);
    document["components"]["securitySchemes"] =
        json!({"bearer": {"type": "http", "scheme": "bearer"}});
    document["tags"] = TAGS
        .iter()
        .map(|(name, about, _)| json!({"name": name, "description": about}))
        .collect();
    for (path, methods) in entries(&mut document, "paths") {
        for (method, call) in methods.as_object_mut().into_iter().flatten() {
            complete_call(method, path, call);
        }
    }
    for (name, schema) in entries(&mut document["components"], "schemas") {
        complete_schema(name, schema);
    }
    document
}

fn complete_call(method: &str, path: &str, call: &mut Value) {
    let start = path.split('/').nth(1).unwrap_or_default();
    call["tags"] = TAGS
        .iter()
        .filter(|(.., starts)| starts.contains(&start))
        .map(|(name, ..)| *name)
        .collect();
    // utoipa describes an optional body as nullable, but a body may only be left out.
    if let Some(schema) = call.pointer_mut("/requestBody/content/application~1json/schema")
        && schema["oneOf"][1]["type"] == "null"
    {
        *schema = schema["oneOf"][0].take();
    }
    // The same holds for an optional parameter.
    for parameter in call
        .get_mut("parameters")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if parameter["schema"]["type"][1] == "null" {
            parameter["schema"]["type"] = parameter["schema"]["type"][0].take();
        }
    }

    let has_body = matches!(method, "post" | "put" | "patch");
    let has_query = call["parameters"]
        .as_array()
        .is_some_and(|all| all.iter().any(|one| one["in"] == "query"));
    let implied = [
        ("400", has_body),
        ("401", true),
        ("403", method != "get"),
        ("404", path.contains('{')),
        ("408", has_body),
        ("413", has_body),
        ("422", has_body || has_query || path.contains("{key}")),
        ("429", true),
        ("503", true),
    ];
    for (status, _) in implied.into_iter().filter(|(_, applies)| *applies) {
        call["responses"][status] = call["responses"]
            .get(status)
            .cloned()
            .unwrap_or_else(|| json!({}));
    }
    for (status, response) in entries(call, "responses") {
        let status = status.parse().unwrap_or(StatusCode::OK);
        if response["description"].as_str().is_none_or(str::is_empty) {
            response["description"] = json!(describe_status(status));
        }
        if !status.is_success() {
            response["content"] = json!({problem::CONTENT_TYPE: {"schema": reference("Problem")}});
        }
    }
}

fn describe_status(status: StatusCode) -> &'static str {
    match status {
        StatusCode::BAD_REQUEST => "The body is malformed.",
        StatusCode::UNAUTHORIZED => "The token is missing, wrong or expired.",
        StatusCode::FORBIDDEN => "The token lacks the right.",
        StatusCode::NOT_FOUND => "There is no such object, or the token may not see it.",
        StatusCode::REQUEST_TIMEOUT => "The body did not arrive in time.",
        StatusCode::CONFLICT => "A name is taken, or the object is in use.",
        StatusCode::PAYLOAD_TOO_LARGE => "The body is too large.",
        StatusCode::UNPROCESSABLE_ENTITY => {
            "A field is unknown or cannot work. `errors` names each."
        }
        StatusCode::FAILED_DEPENDENCY => "The log is on an executor that did not provide it.",
        StatusCode::SERVICE_UNAVAILABLE => {
            "The server is too busy, or the database is away. Without `Retry-After`, the request may still take effect."
        }
        StatusCode::TOO_MANY_REQUESTS => "The caller has too many requests under way.",
        _ => status.canonical_reason().unwrap_or_default(),
    }
}

fn complete_schema(name: &str, schema: &mut Value) {
    // utoipa copies a generic argument's schema, and a generated client would get a second type for
    // it.
    if let Some(item) = name.strip_prefix("Page_") {
        schema["properties"]["items"]["items"] = reference(item);
    }
    // A draft's empty value stands for "not given", and is nothing that a client should fill in.
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    for (field, property) in entries(schema, "properties") {
        if required.iter().any(|name| name == field) || property["default"].is_null() {
            property
                .as_object_mut()
                .map(|property| property.remove("default"));
        }
    }
}

fn reference(schema: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{schema}")})
}

fn entries<'a>(
    parent: &'a mut Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Value)> + use<'a> {
    parent
        .get_mut(key)
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(Map::iter_mut)
}
