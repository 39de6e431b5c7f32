//! One file for test and production: variables, overlays and drift.

use super::apply::state;
use super::*;

const BASE: &str = "\
jobs:
  - group: billing
    name: send-coupons
    schedule: {cron: 0 0 2 * * ?, zone: Asia/Shanghai}
    task:
      http:
        url: https://test.example.com/coupons
        headers: {X-Debug: 1, X-Team: billing}
    timeout: 5m
    retries: 1
  - group: billing
    name: seed
    task: {handler: seed}
groups:
  - name: billing
";

/// Runs `onbeat apply` among these files.
async fn apply(server: &Server, files: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    for (name, text) in files {
        std::fs::write(server.folder.path().join(name), text).unwrap();
    }
    let mut command = command(&server.url, &["apply"]);
    command.args(arguments).current_dir(server.folder.path());
    run(command.env("REGION", "north"), "").await
}

async fn with_overlay(server: &Server, overlay: &str, flags: &[&str]) -> Outcome {
    let files = [("base.yaml", BASE), ("prod.yaml", overlay)];
    let arguments = [&["base.yaml", "--overlay", "prod.yaml"], flags].concat();
    apply(server, &files, &arguments).await
}

fn job_with(fields: &str) -> String {
    format!(
        "groups: [{{name: a}}]\njobs:\n- group: a\n  name: b\n  task: {{handler: h}}\n  {fields}\n"
    )
}

#[tokio::test]
async fn a_variable_fills_a_number_or_a_boolean_and_otherwise_stays_the_text_that_it_is() {
    let server = Server::start().await;
    let file = job_with(
        "retries: !var RETRIES\n  enabled: !var ON\n  owner: !var NOTHING\n  \
         description: !fill \"${var.TRICKY}, $${var.kept} and ${HOME}\"",
    );
    let tricky = "\"\nretries: 9 # {a: [*b]} ${var.ON}";
    let tricky_flag = format!("--var=TRICKY={tricky}");
    let flags = [
        "--var=retries=3",
        "--var=ON=no",
        "--var=NOTHING=null",
        &tricky_flag,
    ];
    server.apply(file, &flags).await.ok();
    let job = server.items("/jobs").await.remove(0);
    assert_eq!(job["retries"], 3);
    assert_eq!(job["enabled"], false);
    assert_eq!(job["owner"], "null");
    assert_eq!(
        job["description"],
        format!("{tricky}, ${{var.kept}} and ${{HOME}}")
    );
}

#[tokio::test]
async fn a_text_without_a_tag_is_never_filled_in() {
    let server = Server::start().await;
    let text = "$REGION ${REGION} ${var.other} {{REGION}} !var REGION";
    let file = job_with(&format!("description: \"{text}\""));
    let outcome = server.apply(file, &["--var", "REGION=north"]).await;
    assert_eq!(outcome.err, "No file uses the variable REGION.\n");
    assert_eq!(server.items("/jobs").await[0]["description"], text);
}

#[tokio::test]
async fn later_sources_win_and_the_environment_is_read_only_when_asked() {
    let server = Server::start().await;
    let jobs = job_with("owner: !fill ${var.A}|${var.B}|${var.C}|${var.REGION}");
    let files = [
        ("jobs.yaml", jobs.as_str()),
        ("all.yaml", "A: 1.10\nB: first\nC: first\n"),
        (
            "prod.env",
            "\u{feff}# Production\r\n\r\nexport B = '$A: #1' # why\rC=second\r\n",
        ),
    ];
    let mut arguments = vec![
        "jobs.yaml",
        "--var=C=third",
        "--var-file=all.yaml",
        "--var-file=prod.env",
    ];
    let message = apply(&server, &files, &arguments).await.refused();
    assert!(
        message.starts_with("jobs.yaml:6: The variable REGION is not set."),
        "{message}"
    );
    arguments.push("--var-env=REGION");
    apply(&server, &files, &arguments).await.ok();
    assert_eq!(
        server.items("/jobs").await[0]["owner"],
        "1.10|$A: #1|third|north"
    );
}

#[tokio::test]
async fn a_wrong_use_of_a_variable_is_reported_at_its_line_and_changes_nothing() {
    let server = Server::start().await;
    let before = state(&server).await;
    for (fields, error) in [
        ("retries: !var MISSING", "The variable MISSING is not set."),
        (
            "retries: !var A",
            "a/b: retries: This must be a whole number.",
        ),
        (
            "owner: x-${var.A}",
            "${var.A} is filled in only if !fill stands before",
        ),
        ("owner: !fill ${var.A", "A ${var. lacks its closing brace."),
        ("owner: !var ${A}", "A variable's name has only"),
        ("after: !var [A]", "!var goes before one value"),
        ("!var A: 1", "A variable cannot be a key."),
    ] {
        let outcome = server.apply(job_with(fields), &["--var", "A=owner"]).await;
        let message = outcome.refused();
        assert!(
            message.starts_with(&format!("<stdin>:6: {error}")),
            "{message}"
        );
        assert_eq!(message.lines().count(), 2, "{message}");
    }
    for (text, error) in [
        ("A=1\nB\n", "vars:2: Each line has the form"),
        ("A=\"1\n", "vars:1: A value that begins with a quote"),
        ("A: 1\nB: [1]\n", "vars:2: B: A variable is one text."),
    ] {
        let files = [("vars", text), ("base.yaml", BASE)];
        let outcome = apply(&server, &files, &["base.yaml", "--var-file", "vars"]).await;
        assert!(outcome.refused().starts_with(error), "{text}");
    }
    assert_eq!(state(&server).await, before);
}

#[tokio::test]
async fn an_overlay_changes_and_removes_single_fields_and_adds_and_removes_jobs() {
    let server = Server::start().await;
    apply(&server, &[("base.yaml", BASE)], &["base.yaml"])
        .await
        .ok();
    let overlay = "\
jobs:
  - group: Billing
    name: Send-Coupons
    schedule: {cron: 0 0 3 * * ?}
    task: {http: {url: !fill 'https://${var.HOST}/coupons', headers: {X-Debug: null}}}
    timeout: null
    owner: ops
  - {group: billing, name: seed, overlay: remove}
  - {group: billing, name: audit, overlay: add, task: {handler: audit}}
groups:
  - {name: billing, copy_logs: true}
";
    let flags = ["--prune", "--var", "HOST=example.com"];
    let report = with_overlay(&server, overlay, &flags).await.ok();
    assert!(
        report.ends_with("1 created, 2 updated, 1 deleted, 0 unchanged.\n"),
        "{report}"
    );
    let exported = server.cli(&["export", "--json"]).await.json();
    assert_eq!(
        exported["jobs"],
        json!([
            {"group": "billing", "name": "audit", "task": {"handler": "audit"}},
            {
                "group": "billing", "name": "send-coupons", "owner": "ops", "retries": 1,
                "schedule": {"cron": "0 0 3 * * ?", "zone": "Asia/Shanghai"},
                "task": {"http": {"url": "https://example.com/coupons", "headers": {"X-Team": "billing"}}},
            },
        ])
    );
    assert_eq!(exported["groups"][0]["copy_logs"], true);
}

#[tokio::test]
async fn whatever_an_overlay_gets_wrong_is_reported_in_the_overlay() {
    let server = Server::start().await;
    let before = state(&server).await;
    for (entry, error) in [
        (
            "name: send-cupons, retries: 2",
            "matches nothing in the files. Did you mean billing/send-coupons?",
        ),
        (
            "name: other, task: {handler: h}",
            "matches nothing in the files. A new one needs `overlay: add`.",
        ),
        ("name: sed, overlay: remove", "Did you mean billing/seed?"),
        (
            "name: seed, overlay: add",
            "overlay: The files have this already.",
        ),
        (
            "name: seed, overlay: delete",
            "overlay: This must be add or remove.",
        ),
        (
            "name: seed, overlay: remove, retries: 1",
            "has only its name.",
        ),
        (
            "name: seed, task: {handlr: null}",
            "task.handlr: The files do not give this",
        ),
        ("name: seed, retires: 2", "Did you mean retries?"),
        (
            "name: send-coupons, schedule: {zone: Mars}",
            "schedule.zone: ",
        ),
        ("retries: 2", "needs its `group` and `name`."),
    ] {
        let overlay = format!("jobs:\n\n- {{group: billing, {entry}}}\n");
        let message = with_overlay(&server, &overlay, &[]).await.refused();
        assert!(
            message.starts_with("prod.yaml:3: billing") && message.contains(error),
            "{message}"
        );
    }
    assert_eq!(state(&server).await, before);
}

#[tokio::test]
async fn a_dry_run_exits_with_10_on_drift_only_if_it_is_asked_to() {
    let server = Server::start().await;
    let check = ["--dry-run", "--exit-code"];
    assert_eq!(server.apply(BASE, &check).await.code, 10);
    server.apply(BASE, &["--dry-run"]).await.ok();
    assert!(server.items("/jobs").await.is_empty());
    server.apply(BASE, &[]).await.ok();
    server.apply(BASE, &check).await.ok();

    let drifted = server.apply(BASE.replace("5m", "6m"), &check).await;
    assert!(
        drifted.code == 10 && drifted.out.contains("+ timeout: 6m"),
        "{drifted:?}"
    );
    server
        .apply(BASE.replace("5m", "soon"), &check)
        .await
        .refused();
    assert_eq!(server.apply("", &["--exit-code"]).await.code, 2);
}
