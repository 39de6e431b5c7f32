//! Every call, against every role, on the caller's own group and on another.

use std::collections::BTreeSet;

use crate::harness::mock::Mock;
use crate::harness::standalone::shell;
use crate::*;

/// Each level may do all that the levels before it may.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Anyone,
    Viewer,
    Operator,
    Editor,
    Scripter,
    Admin,
}

/// Each call, and the least role that it takes in the group that it concerns. In a path, `{id}` is that
/// group's object of the kind named before it.
fn rules() -> Vec<(&'static str, &'static str, Value, Level)> {
    use Level::*;
    let none = json!({});
    let job = |task| json!({"group": "GROUP", "name": "UNIQUE", "task": task});
    let handler = json!({"handler": "h"});
    let script = json!({"script": {"language": "shell", "source": "UNIQUE"}});
    let fan_out = |fan_out| json!({"group": "GROUP", "name": "UNIQUE", "task": {"handler": "h"}, "fan_out": fan_out});
    let user = json!({"name": "UNIQUE", "password": "long enough"});
    let tomorrow = chrono::Utc::now() + chrono::TimeDelta::days(1);
    let hold_to_come =
        |scope: &str, subject| json!({scope: subject, "reason": "Upgrade", "from": tomorrow});
    vec![
        ("GET", "/groups", none.clone(), Anyone),
        ("POST", "/groups", json!({"name": "UNIQUE"}), Admin),
        ("GET", "/groups/{id}", none.clone(), Viewer),
        (
            "PUT",
            "/groups/{id}",
            json!({"name": "GROUP", "scripts": true}),
            Admin,
        ),
        ("DELETE", "/groups/{id}", none.clone(), Admin),
        ("POST", "/groups/{id}/token", none.clone(), Admin),
        (
            "POST",
            "/groups/{id}/drain",
            json!({"executor": "EXECUTOR", "drained": false}),
            Operator,
        ),
        (
            "PUT",
            "/groups/{id}/labels",
            json!({"executor": "EXECUTOR"}),
            Admin,
        ),
        ("GET", "/groups/{id}/secrets", none.clone(), Viewer),
        (
            "PUT",
            "/groups/{id}/secrets/{name}",
            json!({"value": "long enough"}),
            Scripter,
        ),
        (
            "DELETE",
            "/groups/{id}/secrets/{name}",
            none.clone(),
            Scripter,
        ),
        (
            "POST",
            "/jobs",
            json!({"group": "GROUP", "name": "UNIQUE", "task": handler, "secrets": ["KEY"]}),
            Scripter,
        ),
        ("GET", "/tags", none.clone(), Anyone),
        (
            "POST",
            "/holds",
            json!({"group": "GROUP", "tag": "nightly", "reason": "Upgrade", "from": tomorrow}),
            Operator,
        ),
        (
            "POST",
            "/holds",
            json!({"tag": "nightly", "reason": "Upgrade"}),
            Admin,
        ),
        ("GET", "/jobs", none.clone(), Anyone),
        ("GET", "/jobs?group=GROUP", none.clone(), Viewer),
        ("POST", "/jobs", job(handler.clone()), Editor),
        ("POST", "/jobs", job(script.clone()), Scripter),
        (
            "POST",
            "/jobs",
            job(json!({"handler": "commandJobHandler"})),
            Scripter,
        ),
        ("GET", "/jobs/{id}", none.clone(), Viewer),
        ("PUT", "/jobs/{id}", job(handler.clone()), Editor),
        ("PUT", "/jobs/{id}", job(script.clone()), Scripter),
        ("DELETE", "/jobs/{id}", none.clone(), Editor),
        ("POST", "/jobs/{id}/start", none.clone(), Operator),
        ("POST", "/jobs/{id}/stop", none.clone(), Operator),
        ("POST", "/jobs/{id}/trigger", none.clone(), Operator),
        (
            "POST",
            "/jobs/{id}/backfill",
            json!({"from": "2020-01-01", "to": "2020-01-01"}),
            Operator,
        ),
        (
            "POST",
            "/jobs/{id}/backfill/preview",
            json!({"from": "2020-01-01", "to": "2020-01-01"}),
            Operator,
        ),
        ("POST", "/backfills/{id}/cancel", none.clone(), Operator),
        (
            "PUT",
            "/jobs/{id}/timers/{key}",
            json!({"in": "2h"}),
            Operator,
        ),
        (
            "POST",
            "/jobs/{id}/timers",
            json!({"items": [{"key": "a", "in": "2h"}]}),
            Operator,
        ),
        (
            "PATCH",
            "/jobs/{id}/timers/{key}",
            json!({"in": "2h"}),
            Operator,
        ),
        ("DELETE", "/jobs/{id}/timers/{key}", none.clone(), Operator),
        ("GET", "/jobs/{id}/timers/{key}", none.clone(), Viewer),
        ("GET", "/jobs/{id}/timers", none.clone(), Viewer),
        ("GET", "/jobs/{id}/timer-summary", none.clone(), Viewer),
        ("GET", "/runs/{id}/items", none.clone(), Viewer),
        ("POST", "/jobs", fan_out(json!({"task": handler})), Editor),
        ("POST", "/jobs", fan_out(json!({"task": script})), Scripter),
        (
            "PUT",
            "/jobs/{id}",
            fan_out(json!({"task": handler, "then": script})),
            Scripter,
        ),
        (
            "POST",
            "/apply",
            json!({"jobs": [fan_out(json!({"task": script}))]}),
            Scripter,
        ),
        ("GET", "/jobs/{id}/waits", none.clone(), Viewer),
        ("GET", "/jobs/{id}/days", none.clone(), Viewer),
        (
            "POST",
            "/pairings/preview",
            json!({"group": "billing", "after": ["GROUP/Viewer"]}),
            Viewer,
        ),
        ("GET", "/jobs/{id}/script/versions", none.clone(), Viewer),
        (
            "POST",
            "/jobs/{id}/script/restore",
            json!({"version": 1}),
            Scripter,
        ),
        ("GET", "/jobs/{id}/graph", none.clone(), Viewer),
        (
            "POST",
            "/jobs/bulk",
            json!({"change": "stop", "ids": []}),
            Anyone,
        ),
        ("GET", "/overview", none.clone(), Anyone),
        ("GET", "/statistics", none.clone(), Anyone),
        ("GET", "/forecast", none.clone(), Anyone),
        ("GET", "/cluster", none.clone(), Admin),
        ("POST", "/cluster/accept-clock", none.clone(), Admin),
        ("GET", "/me", none.clone(), Anyone),
        (
            "POST",
            "/me/password",
            json!({"current": "long enough", "new": "long enough"}),
            Anyone,
        ),
        ("POST", "/me/second-factor/seed", none.clone(), Anyone),
        ("PUT", "/me/second-factor", json!("SECOND FACTOR"), Anyone),
        (
            "POST",
            "/me/second-factor/remove",
            json!({"password": "long enough"}),
            Anyone,
        ),
        ("DELETE", "/users/{id}/second-factor", none.clone(), Admin),
        ("GET", "/sign-in", none.clone(), Admin),
        ("GET", "/sign-in/rules", none.clone(), Admin),
        ("PUT", "/sign-in/rules", json!({"rules": []}), Admin),
        (
            "POST",
            "/sign-in/preview",
            json!({"directory_groups": ["ops"]}),
            Admin,
        ),
        ("POST", "/apply", json!({"sign_in_rules": []}), Admin),
        ("GET", "/runs/{id}/log/download", none.clone(), Viewer),
        ("GET", "/export", none.clone(), Anyone),
        ("GET", "/export?group=GROUP", none.clone(), Viewer),
        (
            "POST",
            "/apply",
            json!({"jobs": [job(json!({"handler": "h"}))]}),
            Editor,
        ),
        (
            "POST",
            "/apply?dry_run=true",
            json!({"jobs": [job(json!({"handler": "h"}))]}),
            Editor,
        ),
        (
            "POST",
            "/apply",
            json!({"jobs": [job(json!({"handler": "commandJobHandler"}))]}),
            Scripter,
        ),
        (
            "POST",
            "/apply",
            json!({"groups": [{"name": "GROUP", "scripts": true}]}),
            Editor,
        ),
        (
            "POST",
            "/apply",
            json!({"calendars": [{"name": "UNIQUE"}]}),
            Admin,
        ),
        ("POST", "/import/xxl-job", json!({"zone": "UTC"}), Admin),
        ("POST", "/import/xxl-job/start", none.clone(), Admin),
        ("POST", "/import/xxl-job/back", none.clone(), Admin),
        ("GET", "/runs", none.clone(), Anyone),
        ("GET", "/runs?group=GROUP", none.clone(), Viewer),
        ("GET", "/runs?search=x&group=GROUP", none.clone(), Viewer),
        ("GET", "/logs?search=x", none.clone(), Anyone),
        ("GET", "/logs?search=x&group=GROUP", none.clone(), Viewer),
        ("GET", "/runs/{id}", none.clone(), Viewer),
        ("GET", "/runs/{id}/log", none.clone(), Viewer),
        ("POST", "/runs/{id}/cancel", none.clone(), Operator),
        ("POST", "/runs/{id}/rerun", none.clone(), Operator),
        (
            "POST",
            "/runs/{id}/succeed",
            json!({"note": "Done"}),
            Operator,
        ),
        (
            "POST",
            "/runs/bulk",
            json!({"change": "cancel", "ids": []}),
            Anyone,
        ),
        ("GET", "/chains/{id}", none.clone(), Viewer),
        ("POST", "/chains/{id}/cancel", none.clone(), Operator),
        (
            "POST",
            "/runs/purge",
            json!({"before": "2020-01-01", "job": "JOB"}),
            Editor,
        ),
        (
            "POST",
            "/runs/purge",
            json!({"before": "2020-01-01"}),
            Admin,
        ),
        ("GET", "/totals", none.clone(), Anyone),
        ("GET", "/totals?group=GROUP", none.clone(), Viewer),
        ("GET", "/audit", none.clone(), Anyone),
        ("POST", "/schedule/preview", json!({"every": 5}), Anyone),
        (
            "POST",
            "/schedule/preview",
            json!({"every": 5, "job": "JOB"}),
            Viewer,
        ),
        ("PUT", "/calendars/{name}", none.clone(), Admin),
        ("GET", "/calendars", none.clone(), Anyone),
        ("GET", "/calendars/{name}", none.clone(), Anyone),
        ("POST", "/calendars/{name}/import", none.clone(), Admin),
        (
            "POST",
            "/calendars/{name}/import?dry_run=true",
            none.clone(),
            Admin,
        ),
        ("DELETE", "/calendars/{name}", none.clone(), Admin),
        ("GET", "/alarms", none.clone(), Anyone),
        ("GET", "/alarms?group=GROUP", none.clone(), Viewer),
        ("GET", "/alarms/{id}", none.clone(), Viewer),
        ("POST", "/alarms/{id}/dismiss", none.clone(), Operator),
        ("GET", "/receivers", none.clone(), Anyone),
        ("GET", "/channels", none.clone(), Anyone),
        ("GET", "/channels/{name}", none.clone(), Anyone),
        (
            "PUT",
            "/channels/{name}",
            json!({"kind": "mail", "to": ["me@example.com"]}),
            Admin,
        ),
        ("POST", "/channels/{name}/test", none.clone(), Admin),
        ("DELETE", "/channels/{name}", none.clone(), Admin),
        ("GET", "/silences", none.clone(), Anyone),
        (
            "POST",
            "/silences",
            json!({"job": "JOB", "duration": 60}),
            Operator,
        ),
        (
            "POST",
            "/silences",
            json!({"group": "GROUP", "duration": 60}),
            Operator,
        ),
        ("POST", "/silences", json!({"duration": 60}), Admin),
        ("DELETE", "/silences/{id}", none.clone(), Operator),
        ("GET", "/holds", none.clone(), Anyone),
        ("POST", "/holds", hold_to_come("job", "JOB"), Operator),
        ("POST", "/holds", hold_to_come("group", "GROUP"), Operator),
        ("POST", "/holds", json!({"reason": "Upgrade"}), Admin),
        ("GET", "/holds/{id}/backlog", none.clone(), Viewer),
        ("POST", "/holds/{id}/release", none.clone(), Operator),
        ("GET", "/users", none.clone(), Admin),
        ("POST", "/users", user.clone(), Admin),
        ("GET", "/users/{id}", none.clone(), Admin),
        ("PUT", "/users/{id}", user, Admin),
        ("DELETE", "/users/{id}", none.clone(), Admin),
        ("GET", "/users/{id}/tokens", none.clone(), Admin),
        ("POST", "/users/{id}/tokens", json!({"name": "a"}), Admin),
        ("DELETE", "/users/{id}/tokens/{token}", none, Admin),
    ]
}

/// A server with the groups `billing` and `sales`.
async fn two_groups() -> Server {
    let server = Server::for_scripts().await;
    server
        .call("POST", "/groups", json!({"name": "sales", "scripts": true}))
        .await;
    server
}

pub async fn token_of(server: &Server, level: Level) -> String {
    let role = ["viewer", "viewer", "operator", "editor", "editor"][level as usize];
    let grants = json!([{"group": "billing", "role": role, "scripts": level == Level::Scripter}]);
    server
        .user_with_token(
            &format!("{level:?}"),
            json!({"grants": grants}),
            json!({"scope": "full"}),
        )
        .await
        .1
}

#[tokio::test]
async fn every_call_has_a_rule() {
    let server = Server::start().await;
    let document = server.get("/openapi.json").await;
    let calls = |(path, methods): (&String, &Value)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| format!("{} {path}", method.to_uppercase()))
            .collect::<Vec<_>>()
    };
    let served: BTreeSet<_> = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(calls)
        .collect();
    assert_eq!(
        served,
        rules()
            .iter()
            .map(|(method, path, ..)| format!("{method} {}", path.split('?').next().unwrap()))
            .collect()
    );
}

#[tokio::test]
async fn each_role_may_do_what_its_rule_says_in_its_own_group_and_nothing_in_another() {
    let server = two_groups().await;
    let executor = Mock::start(|_| (200, json!({"code": 500, "msg": "no"}))).await;
    server.call("PUT", "/calendars/office", "").await;
    let document = server.get("/openapi.json").await;
    let mut unique = 0..;
    let channel =
        json!({"kind": "mail", "to": ["sales@example.com"], "groups": ["billing", "sales"]});
    server.call("PUT", "/channels/office", channel).await;
    for level in [
        Level::Viewer,
        Level::Operator,
        Level::Editor,
        Level::Scripter,
    ] {
        let token = token_of(&server, level).await;
        for (group, group_id) in [("billing", 2), ("sales", 3)] {
            server
                .register(EXECUTOR_TOKEN, group, &executor.address)
                .await;
            server
                .call(
                    "PUT",
                    &format!("/groups/{group_id}/secrets/KEY"),
                    json!({"value": "long enough"}),
                )
                .await;
            let settings = || json!({"group": group, "tags": ["nightly", group], "schedule": {"cron": "0 0 2 * * ?"}, "enabled": false});
            let run = server
                .trigger(&server.job(&format!("{level:?}"), settings()).await)
                .await;
            server.await_run(&run, "failed").await;
            let alarm = server.items(&format!("/alarms?group={group}")).await[0]["id"].clone();
            let silence = server
                .call(
                    "POST",
                    "/silences",
                    json!({"group": group, "duration": "1h"}),
                )
                .await;
            for (method, path, body, needed) in rules() {
                let settings = if path.contains("/script/") {
                    shell("true", settings())
                } else {
                    settings()
                };
                let job = server
                    .job(&format!("job {}", unique.next().unwrap()), settings)
                    .await;
                if path.ends_with("{key}") {
                    server
                        .call(
                            "PUT",
                            &format!("/jobs/{job}/timers/order"),
                            json!({"in": "1h"}),
                        )
                        .await;
                }
                let documented =
                    &document["paths"][path.split('?').next().unwrap()][method.to_lowercase()];
                let id = match path.split('/').nth(1).unwrap() {
                    "groups" => json!(group_id),
                    "jobs" => job.clone(),
                    // A run that has been repeated, as `run` is by now, cannot be marked.
                    "runs" if path.ends_with("/succeed") => server
                        .await_run(&server.trigger(&job).await, "failed")
                        .await["id"]
                        .take(),
                    "runs" | "chains" => run.clone(),
                    "backfills" => {
                        let day = json!({"from": "2020-01-01", "to": "2020-01-01"});
                        let made = server
                            .call("POST", &format!("/jobs/{job}/backfill"), day)
                            .await;
                        made["items"][0]["id"].clone()
                    }
                    "holds" => {
                        let hold = json!({"job": job, "reason": "Upgrade"});
                        server.call("POST", "/holds", hold).await["id"].take()
                    }
                    "alarms" => alarm.clone(),
                    "silences" => silence["id"].clone(),
                    _ => json!(1),
                };
                let path = path
                    .replace("{id}", &id.to_string())
                    .replace("{name}", "office")
                    .replace("{token}", "1")
                    .replace("{key}", "order")
                    .replace("GROUP", group);
                let body = body
                    .to_string()
                    .replace("\"JOB\"", &job.to_string())
                    .replace("GROUP", group)
                    .replace("EXECUTOR", &executor.address)
                    .replace(
                        "\"SECOND FACTOR\"",
                        &crate::sign_in::second_factor_draft().to_string(),
                    );
                let (status, reply) = server
                    .send_as(
                        &token,
                        method,
                        &path,
                        body.replace("UNIQUE", &format!("new {job}")),
                    )
                    .await;

                let is_foreign =
                    group == "sales" && !matches!(needed, Level::Anyone | Level::Admin);
                let is_right = match status {
                    // To an outsider the thing does not exist.
                    404 | 422 => {
                        is_foreign && reply["detail"].as_str().unwrap().contains("There is no")
                    }
                    // A caller who may edit in no group is refused before the group is looked up.
                    403 if path.starts_with("/apply") && level < Level::Editor => true,
                    403 => !is_foreign && level < needed,
                    status => !is_foreign && level >= needed && status < 300,
                };
                assert!(
                    is_right,
                    "{level:?} on {group}: {method} {path} {body} gave {status} {reply}"
                );
                assert!(
                    documented["responses"].get(status.to_string()).is_some(),
                    "{method} {path} does not declare {status}"
                );
            }
        }
        for list in [
            "/groups",
            "/jobs?limit=1000",
            "/runs?limit=1000",
            "/audit?limit=1000",
            "/me",
            "/export",
            "/alarms",
            "/channels",
            "/holds",
            "/tags",
        ] {
            let shown = server.send_as(&token, "GET", list, "").await.1.to_string();
            assert!(
                shown.contains("billing")
                    && !shown.contains("sales")
                    && !shown.contains("create_user"),
                "{list}"
            );
        }
    }
}

#[tokio::test]
async fn a_user_of_one_group_can_neither_link_to_nor_move_into_nor_count_another() {
    let server = two_groups().await;
    let token = token_of(&server, Level::Scripter).await;
    let own = server.job("own", json!({})).await;
    let foreign = server.job("secret-plan", json!({"group": "sales"})).await;
    for (change, field) in [
        (json!({"group": "sales"}), "group"),
        (
            json!({"group": "billing", "after": ["sales/secret-plan"]}),
            "after[0]",
        ),
    ] {
        let mut job = change;
        job["name"] = json!("own");
        job["task"] = json!({"handler": "own"});
        let (status, problem) = server
            .send_as(&token, "PUT", &format!("/jobs/{own}"), job)
            .await;
        assert_eq!(
            (status, problem["errors"][0]["field"].as_str()),
            (422, Some(field))
        );
    }

    server
        .job(
            "secret-child",
            json!({"group": "sales", "after": ["billing/own"]}),
        )
        .await;
    let (status, problem) = server
        .send_as(&token, "DELETE", &format!("/jobs/{own}"), "")
        .await;
    assert!(
        status == 409 && !problem.to_string().contains("secret"),
        "{problem}"
    );
    server
        .call(
            "POST",
            &format!("/runs/{}/cancel", server.trigger(&foreign).await),
            "",
        )
        .await;
    assert_eq!(
        (
            server.items("/totals").await.len(),
            &server.send_as(&token, "GET", "/totals", "").await.1["items"]
        ),
        (1, &json!([]))
    );
}

#[tokio::test]
async fn without_the_right_to_scripts_a_script_job_can_be_tended_but_no_code_or_command_chosen() {
    let server = two_groups().await;
    let token = token_of(&server, Level::Editor).await;
    let script = server
        .job(
            "script",
            json!({"task": {"script": {"language": "shell", "source": "true"}}}),
        )
        .await;
    let command = server
        .job("commandJobHandler", json!({"params": "true"}))
        .await;
    let edit = async |job: &Value, field: &str, value: Value| {
        let mut body = server.get(&format!("/jobs/{job}")).await;
        *body.pointer_mut(field).unwrap() = value;
        server
            .send_as(&token, "PUT", &format!("/jobs/{job}"), body)
            .await
            .0
    };
    let trigger = async |job: &Value, body: Value| {
        server
            .send_as(&token, "POST", &format!("/jobs/{job}/trigger"), body)
            .await
            .0
    };

    assert_eq!(
        [
            edit(&script, "/retries", json!(2)).await,
            edit(&command, "/owner", json!("ops")).await,
            trigger(&command, json!({})).await
        ],
        [200, 200, 201]
    );
    assert_eq!(
        edit(&script, "/task/script/source", json!("false")).await,
        403
    );
    assert_eq!(edit(&command, "/params", json!("false")).await, 403);
    assert_eq!(trigger(&command, json!({"params": "false"})).await, 403);
}

#[tokio::test]
async fn a_rerun_that_chooses_other_code_takes_the_right_to_scripts() {
    let server = two_groups().await;
    let operator = token_of(&server, Level::Operator).await;
    let command = |line| json!({"group": "billing", "name": "job", "task": {"handler": "commandJobHandler"}, "params": line});
    let job = server.job("job", command("old")).await;
    let run = server.trigger(&job).await;
    server
        .call("POST", &format!("/runs/{run}/cancel"), "")
        .await;
    server
        .call("PUT", &format!("/jobs/{job}"), command("new"))
        .await;

    let path = format!("/runs/{run}/rerun");
    for (request, status) in [
        (json!({"original": true}), 403),
        (json!({"params": "mine"}), 403),
        (json!({}), 201),
    ] {
        assert_eq!(
            server.send_as(&operator, "POST", &path, request).await.0,
            status
        );
    }
    let rerun = server
        .cli(&["rerun", &run.to_string(), "--original", "--json"])
        .await;
    assert!(rerun.ok().contains(r#""params": "old""#));
}
