//! The published pyxxl, unchanged. `scripts/test` installs it and names its interpreter.

use std::process::Stdio;

use crate::harness::{free_port, say_missing};
use crate::*;

#[tokio::test]
async fn pyxxl_registers_runs_with_chinese_parameters_fails_serves_its_log_and_is_killed() {
    let Some(python) = std::env::var_os("ONBEAT_TEST_PYTHON") else {
        return say_missing("pyxxl, as ONBEAT_TEST_PYTHON names no Python that has it");
    };
    let (server, port) = (Server::start().await, free_port());
    let _executor = tokio::process::Command::new(python)
        .args([
            "-X",
            "utf8",
            "-c",
            include_str!("pyxxl_executor.py"),
            &server.url,
            EXECUTOR_TOKEN,
            &port.to_string(),
        ])
        .current_dir(&server.folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    server.await_executor(&format!("http://127.0.0.1:{port}"), "live").await;
    let run = async |handler, settings| server.trigger(&server.job(handler, settings).await).await;

    let greeting = run("greet", json!({"params": "北京 上海"})).await;
    assert_eq!(server.await_run(&greeting, "succeeded").await["message"], r#"{"问候":"北京 上海"}"#);
    assert!(server.log(&greeting).await.contains("收到参数：北京 上海\n"));

    let failure = run("fail", json!({})).await;
    assert_eq!(server.await_run(&failure, "failed").await["message"], "余额不足");
    assert!(server.log(&failure).await.contains("ValueError: 余额不足"));

    let chatter = run("chatter", json!({})).await;
    server.await_run(&chatter, "succeeded").await;
    let log = server.log(&chatter).await;
    assert!(log.lines().filter_map(|line| line.rsplit_once(" line ")?.1.parse::<u32>().ok()).eq(0..2500));

    let waiting = run("wait", json!({})).await;
    server.await_run(&waiting, "running").await;
    server.call("POST", &format!("/runs/{waiting}/cancel"), "").await;
    assert_eq!(server.await_run(&waiting, "cancelled").await["attempts"][0]["message"], "CancelledError");

    server
        .await_run(&run("limited", json!({"task": {"handler": "wait"}, "timeout": 1})).await, "timed_out")
        .await;
    assert!(
        server.await_run(&run("absent", json!({})).await, "failed").await["message"]
            .to_string()
            .contains("absent not found")
    );
}
