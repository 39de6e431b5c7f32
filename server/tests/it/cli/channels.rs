//! Channels and sign-in rules in files of definitions.

use super::*;
use crate::harness::mock::Mock;

/// This file is exactly what an export writes.
const FILE: &str = "\
channels:
  - name: ops
    kind: webhook
    language: zh-CN
    groups: [billing]
    remind_every: 2h
sign_in_rules:
  - directory_group: platform
    admin: true
jobs:
  - group: billing
    name: send-coupons
    task:
      handler: h
    alarm:
      channels: [ops]
groups:
  - name: billing
    copy_logs: false
    max_concurrent: 0
    scripts: false
";

async fn apply_with_url(server: &Server, file: &str, url: &str, flags: &[&str]) -> Outcome {
    let mut command = command(&server.url, &["apply", "-"]);
    command
        .args(["--secret=OPS:url=URL", "--secret=ops:secret=KEY"])
        .args(flags)
        .envs([("URL", url), ("KEY", "planted-key")]);
    run(&mut command, file).await
}

async fn start() -> (Server, Mock) {
    let server = Server::start_with(&[
        ("ONBEAT_API_TOKEN", API_TOKEN),
        ("ONBEAT_ALLOW_LOOPBACK", "all"),
    ])
    .await;
    let receiver = Mock::agreeable().await;
    let url = format!("{}planted-path", receiver.address);
    apply_with_url(&server, FILE, &url, &[]).await.ok();
    (server, receiver)
}

#[tokio::test]
async fn a_channel_is_exported_without_its_secrets_and_keeps_them_through_an_apply() {
    let (server, receiver) = start().await;
    assert_eq!(server.export().await, FILE);
    assert_eq!(
        server.apply(FILE, &[]).await.ok(),
        "0 created, 0 updated, 0 deleted, 4 unchanged.\n"
    );
    assert_eq!(server.get("/channels/ops").await["revision"], 1);

    let report = server.apply(FILE.replace("2h", "3h"), &[]).await.ok();
    assert!(report.starts_with("update channel ops\n"), "{report}");
    assert_eq!(server.get("/channels/ops").await["signed"], true);
    server.call("POST", "/channels/ops/test", json!({})).await;
    assert_eq!(receiver.calls("planted-path").len(), 1);
    let audit = server.get("/audit").await.to_string();
    assert_eq!(audit.matches("\"save_channel\"").count(), 2);
    assert!(!audit.contains("planted"), "{audit}");
}

#[tokio::test]
async fn a_dry_run_says_that_a_url_changes_and_shows_neither_the_old_nor_the_new() {
    let (server, receiver) = start().await;
    let url = format!("{}planted-anew", receiver.address);
    let alone = apply_with_url(&server, FILE, &url, &["--dry-run"]).await;
    assert!(
        alone
            .out
            .starts_with("update channel ops\n  (its URL or its secret)\n"),
        "{alone:?}"
    );
    let changed = FILE.replace("2h", "3h");
    let with_more = apply_with_url(&server, &changed, &url, &["--dry-run"]).await;
    assert_eq!(with_more.err, "ops: Its URL or its secret changes too.\n");
    let as_json = apply_with_url(&server, &changed, &url, &["--dry-run", "--json"]).await;
    assert!(!format!("{alone:?}{with_more:?}{as_json:?}").contains("planted"));
    assert_eq!(server.get("/channels/ops").await["revision"], 1);
}

#[tokio::test]
async fn a_new_channel_needs_its_url_and_a_failed_apply_leaves_no_channel() {
    let server = Server::start().await;
    let message = server.apply(FILE, &[]).await.refused();
    assert!(
        message.starts_with("<stdin>:2: ops: url: ")
            && message.ends_with("--secret takes it from the environment.\nNothing was changed.\n"),
        "{message}"
    );
    let faulty = FILE.replace("channels: [ops]", "channels: [other]");
    let outcome = apply_with_url(&server, &faulty, "https://hooks.example.com/1", &[]).await;
    assert!(outcome.refused().contains("alarm.channels"));
    assert!(server.items("/channels").await.is_empty());
    assert_eq!(server.export().await, "jobs: []\n");
}

#[tokio::test]
async fn only_an_administrators_whole_export_has_channels_and_rules_and_only_one_applies_them() {
    let (server, _receiver) = start().await;
    let grants = json!([{"group": "billing", "role": "editor"}]);
    let user = json!({"grants": grants});
    let (_, token) = server
        .user_with_token("editor", user, json!({"scope": "full"}))
        .await;
    let as_editor = async |arguments: &[&str], input: &str| {
        let mut command = command(&server.url, arguments);
        run(command.env("ONBEAT_API_TOKEN", &token), input).await
    };
    let of_group = server.cli(&["export", "--group", "billing"]).await.ok();
    assert!(of_group.ends_with(&format!("json\n{}", &FILE[FILE.find("jobs:").unwrap()..])));
    assert_eq!(as_editor(&["export"], "").await.ok(), of_group);
    as_editor(&["apply", "-"], &of_group).await.ok();

    let message = as_editor(&["apply", "-", "--dry-run"], FILE)
        .await
        .refused();
    assert!(
        message.contains(":2: ops: ") && message.contains("sign_in_rules: "),
        "{message}"
    );
}

#[tokio::test]
async fn a_list_of_sign_in_rules_replaces_them_all_and_an_absent_one_leaves_them() {
    let (server, _receiver) = start().await;
    let overlay = server.folder.path().join("overlay.yaml");
    std::fs::write(&overlay, "sign_in_rules: []").unwrap();
    let flags = ["--overlay", overlay.to_str().unwrap()];
    server.apply("jobs: []", &flags).await.ok();
    let message = server.apply(FILE, &flags).await.refused();
    assert!(message.contains("removes nothing"), "{message}");
    let addition = "sign_in_rules: [{directory_group: team, admin: true, overlay: add}]";
    std::fs::write(&overlay, addition).unwrap();
    let message = server.apply("jobs: []", &flags).await.refused();
    assert!(message.contains("would replace all"), "{message}");
    assert_eq!(server.export().await, FILE);

    let rules =
        "sign_in_rules:\n- directory_group: team\n  grants: [{group: billing, role: viewer}]";
    let message = server
        .apply(rules.replace("billing", "nowhere"), &[])
        .await
        .refused();
    assert!(
        message.starts_with("<stdin>:3: team: grants[0].group: "),
        "{message}"
    );
    let report = server.apply(rules, &[]).await.ok();
    assert!(
        report.ends_with("1 created, 0 updated, 1 deleted, 0 unchanged.\n"),
        "{report}"
    );
}

#[tokio::test]
async fn a_secret_that_is_given_in_place_of_its_variable_is_not_shown() {
    let (server, _receiver) = start().await;
    for value in ["planted==", "https://hooks.example.com/planted?key=planted"] {
        let flag = format!("--secret=ops:secret={value}");
        let message = server.apply(FILE, &[&flag]).await.refused();
        assert!(
            message.contains("for ops:secret is not set") && !message.contains("planted"),
            "{message}"
        );
    }
}
