//! `onbeat apply` and `onbeat export`.

use super::*;
use crate::harness::mock::Mock;

/// This file is exactly what an export writes. Its first job comes before that job's parents.
pub const FILE: &str = include_str!("jobs.yaml");

/// Returns every stored record that an apply could change.
pub async fn state(server: &Server) -> Vec<Value> {
    let mut state = Vec::new();
    for list in ["/jobs", "/groups", "/calendars", "/audit"] {
        state.push(server.get(list).await);
    }
    state
}

fn jobs(names: &[&str], rest: &str) -> String {
    let job = |path: &&str| {
        let (group, name) = path.split_once('/').unwrap();
        format!("- {{group: {group}, task: {{handler: h}}, name: {name}}}\n")
    };
    format!("jobs:\n{}{rest}", names.iter().map(job).collect::<String>())
}

#[tokio::test]
async fn an_export_applies_to_another_installation_and_a_second_apply_changes_nothing() {
    let one = Server::start().await;
    let other = Server::start().await;
    other
        .call("POST", "/groups", json!({"name": "so-that-ids-differ"}))
        .await;
    assert!(
        one.apply(FILE, &[])
            .await
            .ok()
            .ends_with("5 created, 0 updated, 0 deleted, 1 unchanged.\n")
    );
    let exported = one.cli(&["export"]).await.ok();
    assert_eq!(
        exported,
        format!(
            "# yaml-language-server: $schema={}/api/v1/jobs.schema.json\n{FILE}",
            one.url
        )
    );

    other.apply(&exported, &[]).await.ok();

    assert_eq!(
        other.export().await,
        format!(
            "{FILE}  - name: so-that-ids-differ\n    copy_logs: false\n    max_concurrent: 0\n    scripts: false\n"
        )
    );
    let before = state(&other).await;
    assert!(
        before[0]["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|job| job["next_at"].is_string())
    );
    assert_eq!(before[3].to_string().matches("\"create_job\"").count(), 3);
    assert_eq!(
        other.apply(&exported, &["--prune"]).await.ok(),
        "0 created, 0 updated, 0 deleted, 6 unchanged.\n"
    );
    assert_eq!(state(&other).await, before);
}

#[tokio::test]
async fn an_export_takes_back_what_was_allowed_or_capped_in_its_groups_since() {
    let server = Server::start().await;
    let group = server.call("POST", "/groups", json!({"name": "a"})).await;
    let exported = server.export().await;
    server
        .call(
            "PUT",
            &format!("/groups/{}", group["id"]),
            json!({"name": "a", "scripts": true, "max_concurrent": 2}),
        )
        .await;
    assert!(
        server
            .apply(&exported, &[])
            .await
            .ok()
            .contains("1 updated")
    );
    assert_eq!(server.export().await, exported);
}

#[tokio::test]
async fn a_flag_without_a_value_a_list_cut_short_and_too_many_entries_change_nothing() {
    let server = Server::start().await;
    for query in ["dry_run", "dry_run=", "dry-run"] {
        let (status, _) = server
            .send(
                "POST",
                &format!("/apply?{query}"),
                json!({"groups": [{"name": "a"}]}),
            )
            .await;
        assert_eq!(status, 422, "{query}");
    }
    let (_, problem) = server
        .send("POST", "/apply", json!({"jobs": vec![json!({}); 100_001]}))
        .await;
    assert_eq!(problem["detail"], "jobs: This may hold at most 100000.");
    let message = server
        .apply(
            jobs(&["a/kept"], "groups: [{name: a}]\n---\njobs:\n"),
            &["--prune"],
        )
        .await
        .refused();
    assert!(
        message.contains("jobs: There is nothing in this list"),
        "{message}"
    );
    assert_eq!(server.items("/groups").await.len(), 1);
}

#[tokio::test]
async fn a_dry_run_shows_the_difference_and_changes_nothing() {
    let server = Server::start().await;
    server.apply(FILE, &[]).await.ok();
    let before = state(&server).await;
    let edited = FILE.replace("set -e", "set -eu").replace("10-01", "10-02");

    let shown = server.apply(&edited, &["--dry-run"]).await.ok();

    assert!(
        shown.contains("update calendar office\n")
            && shown.contains("update job billing/archive\n"),
        "{shown}"
    );
    assert!(
        shown.contains("\n-       set -e\n+       set -eu\n") && !shown.contains("collectJob"),
        "{shown}"
    );
    assert!(
        shown.ends_with("Dry run: 0 to create, 2 to update, 0 to delete, 4 unchanged.\n"),
        "{shown}"
    );
    assert_eq!(state(&server).await, before);
    server.apply(&edited, &[]).await.ok();
    assert_eq!(server.export().await, edited);
    assert_eq!(
        server
            .cli(&["show", "billing/archive", "--json"])
            .await
            .json()["script_version"],
        2
    );
}

#[tokio::test]
async fn a_file_saved_on_windows_is_the_same_file() {
    let server = Server::start().await;
    server.apply(FILE, &[]).await.ok();
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for file in [windows.into_bytes(), utf16] {
        assert_eq!(
            server.apply(file, &[]).await.ok(),
            "0 created, 0 updated, 0 deleted, 6 unchanged.\n"
        );
    }
    let in_gbk = server
        .apply(b"jobs:\n- name: \xb6\xd4\xd5\xcb\n", &[])
        .await
        .refused();
    assert_eq!(
        in_gbk,
        "<stdin> cannot be read: line 2 is not UTF-8. Save the file as UTF-8.\n"
    );
}

#[tokio::test]
async fn secrets_stay_out_of_the_file_survive_an_apply_and_can_come_from_the_environment() {
    let settings = [
        ("ONBEAT_API_TOKEN", API_TOKEN),
        ("ONBEAT_ALLOW_LOOPBACK", "all"),
    ];
    let one = Server::start_with(&settings).await;
    let other = Server::start_with(&settings).await;
    let target = Mock::start(|_| (200, json!({}))).await;
    let http = json!({"url": target.address, "headers": {"Authorization": "hidden-1"}});
    one.job("ping", json!({"group": "local", "task": {"http": http}}))
        .await;
    let addresses = json!([{"address": target.address, "token": "hidden-2"}]);
    let group = one
        .call(
            "POST",
            "/groups",
            json!({"name": "sales", "addresses": addresses}),
        )
        .await;

    let file = one
        .export()
        .await
        .replace("name: ping", "name: ping\n    owner: ops")
        + "    title: Sales\n";
    assert!(
        !file.contains("hidden") && !file.contains(group["token"].as_str().unwrap()),
        "{file}"
    );
    assert!(
        one.apply(&file, &[])
            .await
            .ok()
            .contains("0 created, 2 updated")
    );
    assert_eq!(
        one.get(&format!("/groups/{}", group["id"])).await["addresses"],
        group["addresses"]
    );
    assert!(
        other
            .apply(&file, &[])
            .await
            .refused()
            .contains("secret_headers.Authorization: Give this secret's value")
    );
    let mut with_secret = command(
        &other.url,
        &[
            "apply",
            "-",
            "--json",
            "--secret",
            "local/ping:authorization=PING",
        ],
    );
    assert!(
        !run(with_secret.env("PING", "hidden-3"), &file)
            .await
            .ok()
            .contains("hidden")
    );

    for (server, secret) in [(&one, "hidden-1"), (&other, "hidden-3")] {
        server.cli(&["trigger", "local/ping", "--wait"]).await.ok();
        let calls = target.calls("");
        assert_eq!(
            calls
                .iter()
                .rev()
                .find_map(|call| call.headers.get("authorization"))
                .unwrap(),
            secret
        );
    }
}

#[tokio::test]
async fn pruning_keeps_to_the_groups_that_the_file_lists() {
    let server = Server::start().await;
    let groups = "groups: [{name: a, scripts: true}, {name: b}]";
    let all = jobs(
        &["a/kept", "a/parent", "a/child, after: [parent]", "b/other"],
        groups,
    );
    server.apply(&all, &[]).await.ok();
    let whole = server.export().await;
    let own = jobs(&["a/kept", "b/new"], "groups: [{name: a}]");

    for end in [
        0,
        whole.find("- group: a\n    name: kept").unwrap(),
        whole.find("groups:").unwrap(),
    ] {
        server.apply(&whole[..end], &["--prune"]).await.refused();
    }
    server.apply(groups, &["--prune"]).await.refused();
    let orphan = server
        .apply(
            jobs(&["a/child, after: [parent]"], "groups: [{name: a}]"),
            &["--prune"],
        )
        .await;
    assert!(
        orphan
            .refused()
            .contains("a/parent cannot be pruned. These jobs wait for it: a/child.")
    );
    assert_eq!(server.export().await, whole);
    assert!(server.apply(&own, &[]).await.ok().contains("0 deleted"));

    assert_eq!(
        server.apply(&own, &["--prune"]).await.ok(),
        "delete job a/child\ndelete job a/parent\n0 created, 0 updated, 2 deleted, 3 unchanged.\n"
    );
    assert_eq!(server.items("/jobs").await.len(), 3);
}

#[tokio::test]
async fn a_team_applies_its_own_export_but_changes_no_group_and_learns_of_no_other() {
    let server = Server::start().await;
    server.apply(FILE, &[]).await.ok();
    let grants = json!({"grants": [{"group": "billing", "role": "editor"}]});
    let (_, token) = server
        .user_with_token("team", grants, json!({"scope": "editor"}))
        .await;
    let as_team = async |arguments: &[&str], file: &str| {
        run(
            command(&server.url, arguments).env("ONBEAT_API_TOKEN", &token),
            file,
        )
        .await
    };
    let own = as_team(&["export"], "").await.ok();

    let edited = own.replace("period: day", "period: week");
    assert!(
        as_team(&["apply", "-", "--prune"], &edited)
            .await
            .ok()
            .contains("1 updated, 0 deleted")
    );
    for (from, to, error) in [
        (
            "title: Billing",
            "title: Ours",
            "billing: You do not have the right",
        ),
        ("10-01", "10-02", "office: You do not have the right"),
        (
            "set -e",
            "set -x",
            "billing/archive: You do not have the right",
        ),
        (
            "scripts: true",
            "scripts: true\n  - name: local",
            "There is no group named \"local\"",
        ),
    ] {
        let message = as_team(&["apply", "-"], &own.replace(from, to))
            .await
            .refused();
        assert!(message.contains(error), "{message}");
    }
}

#[tokio::test]
async fn one_apply_can_turn_a_chain_round_and_restore_a_job_whose_time_has_passed() {
    let server = Server::for_scripts().await;
    server
        .apply(jobs(&["billing/a", "billing/b, after: [a]"], ""), &[])
        .await
        .ok();

    let file = jobs(
        &[
            "billing/a, after: [b]",
            "billing/b",
            "billing/past, schedule: {at: 2020-01-01}",
        ],
        "",
    );
    let outcome = server.apply(file, &[]).await;

    assert!(
        outcome
            .err
            .starts_with("billing/past: This schedule has no time left"),
        "{outcome:?}"
    );
    assert!(outcome.ok().contains("1 created, 2 updated"));
    server
        .apply(
            jobs(&["billing/year, schedule: {cron: '0 0 0 1 1 ? 2020'}"], ""),
            &[],
        )
        .await
        .ok();
    server
        .apply(
            jobs(&["billing/never, schedule: {cron: '0 0 0 30 2 ?'}"], ""),
            &[],
        )
        .await
        .refused();
}

#[tokio::test]
async fn a_chain_of_jobs_beyond_the_usual_body_limit_applies_children_first() {
    let server = Server::for_scripts().await;
    let job = |n| format!("- {{<<: *job, name: j{n}, after: [j{}]}}\n", n + 1);
    let job_template = format!(
        "x-job: &job {{group: billing, task: {{handler: h}}, params: {}}}",
        "p".repeat(1000)
    );
    let file = format!(
        "{job_template}\njobs:\n{}- {{<<: *job, name: j1200}}",
        (0..1200).map(job).collect::<String>()
    );

    assert!(
        server
            .apply(&file, &[])
            .await
            .ok()
            .ends_with("1201 created, 0 updated, 0 deleted, 0 unchanged.\n")
    );
    assert_eq!(server.cli(&["list"]).await.ok().lines().count(), 1202);
}

#[tokio::test]
async fn the_schema_that_is_printed_is_served_without_a_token_and_refers_only_to_itself() {
    let server = Server::start().await;
    let served: Value = server
        .request("GET", "/api/v1/jobs.schema.json")
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();

    assert_eq!(server.cli(&["schema"]).await.json(), served);
    assert!(served["$defs"]["JobDraft"]["properties"]["retry_delay"].is_object());
    for reference in served.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(
            served
                .pointer(reference.split('"').next().unwrap())
                .is_some(),
            "{reference}"
        );
    }
}
