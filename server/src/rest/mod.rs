//! REST, under `/api/v1`. A handler parses, calls one operation and shapes the reply.

mod calendars;
mod extract;
mod groups;
mod jobs;
mod overview;
mod problem;
mod runs;
mod users;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use onbeat_scheduler::Scheduler;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa::{Modify, OpenApi};
use utoipa_axum::router::OpenApiRouter;

use problem::Problem;

const MAX_BODY: usize = 1 << 20;

type Reply<T> = Result<Json<T>, Problem>;
type Created<T> = Result<(StatusCode, Json<T>), Problem>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Onbeat"),
    security(("bearer" = [])),
    components(schemas(Problem, onbeat_model::RunState, onbeat_model::JobOrder, onbeat_model::JobStatus, onbeat_model::Period))
)]
struct Document;

pub fn router() -> Router<Scheduler> {
    let (routes, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .merge(groups::routes())
        .merge(jobs::routes())
        .merge(runs::routes())
        .merge(overview::routes())
        .merge(calendars::routes())
        .merge(users::routes())
        .split_for_parts();
    Conventions.modify(&mut document);
    document.servers = Some(vec![utoipa::openapi::Server::new(onbeat_app::href("/api/v1"))]);
    routes
        .route("/openapi.json", get(Json(document)))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "There is no such call; /api/v1/openapi.json lists them.")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "This path does not take this method.")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
}

/// What holds for every call: it wants a bearer token, and its errors are problem documents.
struct Conventions;

impl Modify for Conventions {
    fn modify(&self, document: &mut utoipa::openapi::OpenApi) {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
        let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
        let problem =
            ResponseBuilder::new().description("A refusal").content(problem::CONTENT_TYPE, content).build();
        for path in document.paths.paths.values_mut() {
            for operation in
                [&mut path.get, &mut path.post, &mut path.put, &mut path.delete].into_iter().flatten()
            {
                operation.responses.responses.insert("default".to_owned(), problem.clone().into());
            }
        }
    }
}

fn created<T>(value: T) -> Created<T> {
    Ok((StatusCode::CREATED, Json(value)))
}
