//! Filtering, holding and changing jobs by tag.

use crate::rights::{Level, token_of};
use crate::*;

async fn names(server: &Server, query: &str) -> Vec<Value> {
    let jobs = server.items(&format!("/jobs?limit=1000&{query}")).await;
    jobs.into_iter().map(|mut job| job["name"].take()).collect()
}

/// `billing` has `settle` and `clean`, and `sales` has `report`.
async fn with_tagged_jobs() -> Server {
    let server = Server::for_scripts().await;
    server
        .call("POST", "/groups", json!({"name": "sales"}))
        .await;
    server
        .job("settle", json!({"tags": [" Oracle", "夜间", "", "oracle"]}))
        .await;
    server.job("clean", json!({"tags": ["oracle_old"]})).await;
    server
        .job(
            "report",
            json!({"group": "sales", "tags": ["oracle", "q%"]}),
        )
        .await;
    server
}

#[tokio::test]
async fn a_tag_finds_exactly_the_jobs_that_have_it_within_the_callers_rights() {
    let server = with_tagged_jobs().await;
    assert_eq!(names(&server, "tag=ORACLE%20").await, ["settle", "report"]);
    assert_eq!(names(&server, "tag=q%25").await, ["report"]);
    assert!(names(&server, "tag=%25").await.is_empty());
    assert_eq!(names(&server, "tag=").await.len(), 3);

    let viewer = token_of(&server, Level::Viewer).await;
    let once = |name| json!({"name": name, "jobs": 1});
    assert_eq!(
        server.send_as(&viewer, "GET", "/tags", "").await.1["items"],
        json!([once("oracle"), once("oracle_old"), once("夜间")])
    );
}

#[tokio::test]
async fn a_bulk_change_takes_any_number_of_tagged_jobs_that_the_caller_may_see() {
    let server = with_tagged_jobs().await;
    let job = |index| json!({"group": "billing", "name": format!("job-{index}"), "task": {"handler": "h"}, "tags": ["oracle"]});
    server
        .call(
            "POST",
            "/apply",
            json!({"jobs": Vec::from_iter((0..250).map(job))}),
        )
        .await;
    let operator = token_of(&server, Level::Operator).await;
    let (status, outcome) = server
        .send_as(
            &operator,
            "POST",
            "/jobs/bulk",
            json!({"change": "stop", "tag": "Oracle"}),
        )
        .await;
    assert_eq!((status, outcome), (200, json!({"refused": []})));
    assert_eq!(names(&server, "status=started").await, ["clean", "report"]);

    for request in [
        json!({"change": "delete", "tag": "orcale"}),
        json!({"change": "delete", "tag": ""}),
        json!({"change": "delete", "tag": "oracle", "group": ""}),
        json!({"change": "delete", "group": "sales"}),
    ] {
        assert_eq!(server.send("POST", "/jobs/bulk", request).await.0, 422);
    }
}

#[tokio::test]
async fn a_hold_of_a_tag_keeps_back_only_its_jobs() {
    let server = with_tagged_jobs().await;
    let done = async |_| Ok(());
    let _executor = server
        .linked(|builder| builder.handler("settle", done).handler("clean", done))
        .await;
    assert_eq!(
        server
            .send(
                "POST",
                "/holds",
                json!({"tag": "orcale", "reason": "Upgrade"})
            )
            .await
            .0,
        422
    );
    let hold = server
        .call(
            "POST",
            "/holds",
            json!({"tag": "Oracle", "group": "billing", "reason": "Upgrade"}),
        )
        .await;
    assert_eq!(hold["tag"], "oracle");

    let held = server.trigger(&json!(1)).await;
    server
        .await_run(&server.trigger(&json!(2)).await, "succeeded")
        .await;
    let backlog = server.get(&format!("/holds/{}/backlog", hold["id"])).await;
    assert_eq!(
        (&backlog["waiting"], &backlog["jobs"][0]["name"]),
        (&json!(1), &json!("settle"))
    );
    server
        .call("POST", &format!("/holds/{}/release", hold["id"]), "")
        .await;
    server.await_run(&held, "succeeded").await;
}
