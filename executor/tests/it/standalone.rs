//! The `onbeat-executor` program, run as a child process.

use std::path::Path;
use std::process::Stdio;

use axum::Router;
use axum::http::{HeaderMap, Method};
use onbeat_protocol::link::{FromExecutor, HttpCall, Order, Outcome, Task};
use rustix::process::{Pid, Signal, kill_process};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::constants::{GROUP, TOKEN};
use crate::link::secrets::{TRACEPARENT, VALUE, traced, with_secret};
use crate::link::server::{Peer, Server, call, order};
use crate::rig::{Rig, eventually};
use crate::scripts::{PROCESS_TREE_SCRIPT, is_alive, pids, script};

fn program(url: &str, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_onbeat-executor"));
    command
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("ONBEAT_EXECUTOR_TOKEN", TOKEN);
    command
        .args(["--server", url, "--group", GROUP])
        .args(flags.split_whitespace());
    command.stderr(Stdio::piped()).kill_on_drop(true);
    command
}

async fn start(server: &Server, flags: &str) -> (Child, Peer) {
    (
        program(&server.url, flags).spawn().unwrap(),
        server.accept_link().await,
    )
}

fn signal(child: &Child, signal: Signal) {
    kill_process(
        Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(),
        signal,
    )
    .unwrap();
}

/// Starts a server and returns its URL. The server answers with the request's method, idempotency key and body, but
/// never answers `/hang`.
async fn start_http_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let echo = async |method: Method, headers: HeaderMap, body: String| {
        format!("{method} {:?} {body}", headers["idempotency-key"])
    };
    let router = Router::new()
        .route("/hang", axum::routing::any(std::future::pending::<()>))
        .fallback(echo);
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

fn http(attempt: i64, url: &str, timeout_ms: u64) -> Order {
    let call = HttpCall {
        method: "PUT".into(),
        url: url.into(),
        body: "hi".into(),
        timeout_ms,
        ..HttpCall::default()
    };
    order(attempt, Task::Http(call), "")
}

#[tokio::test]
async fn by_default_it_runs_no_script_or_command_and_calls_no_loopback_address() {
    let server = Server::new().await;
    let http_url = start_http_server().await;
    let (_child, mut peer) = start(&server, "").await;
    assert!(
        peer.hello.http
            && peer.hello.scripts.is_empty()
            && peer.hello.handlers == ["httpJobHandler"]
    );
    assert!(
        peer.expect_refusal(script(1, "shell", "true", ""))
            .await
            .contains("runs no scripts")
    );
    assert!(
        peer.expect_refusal(call(2, "commandJobHandler", "true"))
            .await
            .contains("no handler")
    );
    for order in [
        http(3, &http_url, 0),
        call(
            4,
            "httpJobHandler",
            &format!("url: {http_url}\nmethod: GET"),
        ),
    ] {
        assert!(
            peer.run(order)
                .await
                .message
                .ends_with("allow the port with --allow-loopback")
        );
    }
}

#[tokio::test]
async fn it_announces_the_labels_and_the_reservation_of_its_flags_or_variables() {
    let server = Server::new().await;
    let by_flags = program(&server.url, "--label zone=sh --label disk=ssd --reserved");
    let mut by_variables = program(&server.url, "");
    by_variables
        .env("ONBEAT_EXECUTOR_LABELS", " Zone = SH, disk=ssd,\r\n")
        .env("ONBEAT_EXECUTOR_RESERVED", "yes");
    for mut command in [by_flags, by_variables] {
        let mut child = command.spawn().unwrap();
        let peer = server.accept_link().await;
        let labels = serde_json::to_string(&peer.hello.labels).unwrap();
        assert_eq!(labels, r#"{"disk":"ssd","zone":"sh"}"#);
        assert!(peer.hello.reserved);
        child.kill().await.unwrap();
    }
}

#[tokio::test]
async fn its_http_calls_and_commands_get_the_trace_and_show_no_secret() {
    let server = Server::new().await;
    let url = format!("{}/{VALUE}", start_http_server().await);
    let (_child, mut peer) = start(&server, "--allow-loopback --allow-scripts").await;
    let log = peer
        .run(traced(with_secret(VALUE, http(1, &url, 0))))
        .await
        .log;
    assert!(
        log.contains(&format!("> traceparent: {TRACEPARENT}\n")),
        "{log}"
    );
    assert!(log.contains("/***\n") && !log.contains(VALUE), "{log}");
    let command = call(2, "commandJobHandler", "printenv PASSWORD TRACEPARENT");
    let log = peer.run(traced(with_secret(VALUE, command))).await.log;
    assert_eq!(log, format!("***\n{TRACEPARENT}\n"));
}

#[tokio::test]
async fn its_own_output_shows_no_secret_at_any_level() {
    let server = Server::new().await;
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut command = program(&server.url, "--allow-scripts --log-level trace");
    let _child = command.stderr(output.reopen().unwrap()).spawn().unwrap();
    let order = with_secret(VALUE, script(1, "shell", "echo $PASSWORD", ""));
    assert_eq!(server.accept_link().await.run(order).await.log, "***\n");
    let output = std::fs::read_to_string(output).unwrap();
    assert!(
        output.contains("started as") && !output.contains(VALUE),
        "{output}"
    );
}

#[tokio::test]
async fn its_http_calls_take_the_proxy_that_a_flag_names() {
    let server = Server::new().await;
    // A plain call reaches a proxy as it would reach its host, so the echoing server can stand in for one.
    let proxy = start_http_server().await;
    let (_child, mut peer) = start(&server, &format!("--outbound-proxy {proxy}")).await;
    // A label of over 63 letters fails in the resolver, before any query leaves this machine.
    let outside = format!("http://{}.invalid/", "x".repeat(64));
    assert_eq!(peer.run(http(1, &outside, 0)).await.message, "HTTP 200 OK");
}

#[tokio::test]
async fn it_makes_http_calls_for_tasks_and_for_the_sample_handler() {
    let server = Server::new().await;
    let http_url = start_http_server().await;
    let (_child, mut peer) = start(&server, "--allow-loopback").await;
    for order in [
        http(1, &http_url, 0),
        Order {
            timeout_ms: Some(60_000),
            ..call(
                2,
                "httpJobHandler",
                &format!("url: {http_url}\nmethod: PUT\ndata: hi"),
            )
        },
        call(
            3,
            "httpJobHandler",
            &format!(r#"{{"url": "{http_url}", "method": "PUT", "data": "hi"}}"#),
        ),
    ] {
        let finished = peer.run(order).await;
        assert_eq!(
            finished.outcome_and_message(),
            (Outcome::Succeeded, "HTTP 200 OK")
        );
        assert!(
            finished.log.ends_with("\nPUT \"run-7.0\" hi\n"),
            "{finished:?}"
        );
    }
    assert_eq!(
        peer.run(http(4, &format!("{http_url}/hang"), 20))
            .await
            .outcome,
        Outcome::TimedOut
    );
}

#[tokio::test]
async fn a_command_is_split_by_its_quotes_runs_without_a_shell_and_needs_the_groups_permission() {
    let server = Server::new().await;
    let (_child, mut peer) = start(&server, "--allow-scripts").await;
    let command = |attempt, line| call(attempt, "commandJobHandler", line);
    let finished = peer
        .run(command(1, " printf  '[%s]' \"a  b\" $HOME ; *\r\n"))
        .await;
    assert_eq!(
        (finished.outcome, finished.log.as_str()),
        (Outcome::Succeeded, "[a  b][$HOME][;][*]\n")
    );
    assert!(
        peer.expect_refusal(Order {
            allow_commands: false,
            ..command(2, "true")
        })
        .await
        .contains("administrator")
    );
    for (attempt, (line, cause)) in (3..).zip([
        ("", "is empty"),
        ("echo 'a", "unclosed quote"),
        ("no-such-program", "Cannot start \"no-such"),
    ]) {
        assert!(
            peer.run(command(attempt, line))
                .await
                .message
                .contains(cause),
            "{line}"
        );
    }
}

#[tokio::test]
async fn output_is_read_in_the_locales_encoding_unless_the_flag_names_another() {
    for (variables, flags, log) in [
        (&[("LANG", "zh_CN.GBK"), ("LC_ALL", "")][..], "", "对\n"),
        (
            &[
                ("LANG", "zh_CN.GBK"),
                ("LC_CTYPE", "de_DE.ISO-8859-15@euro"),
            ],
            "",
            "¶Ô\n",
        ),
        (
            &[("LANG", "zh_CN.GBK"), ("LC_ALL", "C")],
            "",
            "\u{fffd}\u{fffd}\n",
        ),
        (&[("LANG", "C.UTF-8")], "--output-encoding GB18030", "对\n"),
    ] {
        let server = Server::new().await;
        let _child = program(&server.url, &format!("--allow-scripts {flags}"))
            .envs(variables.iter().copied())
            .spawn()
            .unwrap();
        let mut peer = server.accept_link().await;
        let command = r"printf '\266\324'";
        for order in [
            script(1, "shell", command, ""),
            call(2, "commandJobHandler", command),
        ] {
            assert_eq!(peer.run(order).await.log, log, "{variables:?}");
        }
    }
}

#[tokio::test]
async fn what_python_prints_from_a_script_or_a_command_is_logged_at_once() {
    let server = Server::new().await;
    let (_child, mut peer) = start(&server, "--allow-scripts").await;
    let command = "python3 -c 'import time; print(\"step 1\"); time.sleep(120)'";
    for order in [
        script(1, "shell", command, ""),
        call(2, "commandJobHandler", command),
    ] {
        let attempt = order.attempt;
        peer.start(order).await;
        peer.log_until(attempt, |log| log == "step 1\n").await;
    }
}

#[tokio::test]
async fn no_variable_that_holds_the_token_reaches_a_script() {
    let server = Server::new().await;
    let variables = [("COPY", format!("Bearer {TOKEN}")), ("KEPT", "yes".into())];
    let mut program = program(&server.url, "");
    let _child = program
        .envs(variables)
        .env("ONBEAT_EXECUTOR_ALLOW_SCRIPTS", "1")
        .spawn()
        .unwrap();
    let log = server
        .accept_link()
        .await
        .run(script(1, "shell", "env", ""))
        .await
        .log;
    assert!(log.contains("KEPT=yes\n") && !log.contains(TOKEN), "{log}");
}

#[tokio::test]
async fn only_languages_whose_interpreter_is_on_the_path_are_announced() {
    let server = Server::new().await;
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("sh")).unwrap();
    let _child = program(&server.url, "--allow-scripts")
        .env("PATH", folder.path())
        .spawn()
        .unwrap();
    assert_eq!(server.accept_link().await.hello.scripts, ["shell"]);
}

#[tokio::test]
async fn sigterm_and_ctrl_c_drain_it() {
    for stop in [Signal::TERM, Signal::INT] {
        let server = Server::new().await;
        let folder = tempfile::tempdir().unwrap();
        let (mut child, mut peer) = start(&server, "--allow-scripts --shutdown-grace 1m").await;
        let go = folder.path().join("go");
        peer.start(script(
            1,
            "shell",
            "until [ -e \"$1\" ]; do sleep 0.01; done",
            go.to_str().unwrap(),
        ))
        .await;
        signal(&child, stop);
        assert_eq!(peer.next().await, FromExecutor::Draining);
        std::fs::write(go, "").unwrap();
        assert_eq!(peer.finish(1).await.outcome, Outcome::Succeeded);
        assert_eq!(peer.try_next().await, None);
        drop(peer);
        assert!(child.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn a_hard_kill_takes_the_scripts_whole_tree_and_its_file_with_it() {
    let server = Server::new().await;
    let scratch = tempfile::tempdir().unwrap();
    let child = program(&server.url, "--allow-scripts")
        .env("TMPDIR", scratch.path())
        .spawn()
        .unwrap();
    let mut peer = server.accept_link().await;
    peer.start(script(1, "shell", PROCESS_TREE_SCRIPT, ""))
        .await;
    let processes = pids(&mut peer, 1, 4).await;
    let files = |folder: &Path| folder.read_dir().unwrap().count();
    assert!(processes.iter().all(is_alive) && files(scratch.path()) == 1);
    signal(&child, Signal::KILL);
    eventually(async || !processes.iter().any(is_alive) && files(scratch.path()) == 0).await;
}

/// Finds the watchdog, which is the executor's one child that is `/bin/sh -c`.
async fn watchdog_of(executor: &Child) -> Pid {
    let ps = Command::new("ps")
        .args(["-A", "-o", "ppid=,pid=,args="])
        .output();
    let processes = String::from_utf8_lossy(&ps.await.unwrap().stdout).into_owned();
    let parent = executor.id().unwrap().to_string();
    let watchdogs =
        processes
            .lines()
            .filter_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
                [ppid, pid, "/bin/sh", "-c", ..] if ppid == parent => {
                    Pid::from_raw(pid.parse().ok()?)
                }
                _ => None,
            });
    let [watchdog] = Vec::from_iter(watchdogs).try_into().unwrap();
    watchdog
}

#[tokio::test]
async fn one_watchdog_covers_all_scripts_and_is_replaced_if_it_dies() {
    let server = Server::new().await;
    let scratch = tempfile::Builder::new()
        .prefix("it's $odd\n")
        .tempdir()
        .unwrap();
    let child = program(&server.url, "--allow-scripts")
        .env("TMPDIR", scratch.path())
        .spawn()
        .unwrap();
    let mut peer = server.accept_link().await;
    let mut processes = Vec::new();
    for attempt in 1..=3 {
        if attempt == 3 {
            let watchdog = watchdog_of(&child).await;
            kill_process(watchdog, Signal::KILL).unwrap();
            eventually(async || !is_alive(&watchdog.as_raw_pid().cast_unsigned())).await;
        }
        peer.start(script(attempt, "shell", PROCESS_TREE_SCRIPT, ""))
            .await;
        processes.extend(pids(&mut peer, attempt, 4).await);
    }
    let files = || scratch.path().read_dir().unwrap().count();
    assert!(processes.iter().all(is_alive) && files() == 3);
    signal(&child, Signal::KILL);
    eventually(async || !processes.iter().any(is_alive) && files() == 0).await;
}

#[tokio::test]
async fn with_listen_it_registers_with_an_xxl_job_admin() {
    let rig = Rig::new().await;
    let mut program = program(&rig.admin.url, "--listen 127.0.0.1:0");
    let _child = program
        .env("ONBEAT_EXECUTOR_STATE_DIR", rig.folder.path())
        .spawn()
        .unwrap();
    rig.admin
        .wait_until(|state| !state.registered.is_empty())
        .await;
    assert!(rig.folder.path().join("outbox").exists());
}

#[tokio::test]
async fn a_bad_setting_ends_it_with_a_sentence_that_names_the_flag() {
    let server = Server::new().await;
    for (flags, token, cause) in [
        ("", " ", "set ONBEAT_EXECUTOR_TOKEN"),
        ("--capacity 0", TOKEN, "--capacity must be at least 1"),
        (
            "--server ftp://localhost",
            TOKEN,
            "--server \"ftp://localhost\" is not a URL",
        ),
        (
            "--advertise http://localhost",
            TOKEN,
            "--advertise needs --listen",
        ),
        (
            "--allow-scripts --output-encoding chinese-ish",
            TOKEN,
            "--output-encoding \"chinese-ish\" is not an encoding",
        ),
        ("--shutdown-grace soon", TOKEN, "--shutdown-grace"),
        (
            "--state-dir /dev/null",
            TOKEN,
            "another folder with --state-dir",
        ),
    ] {
        let output = program(&server.url, flags)
            .env("ONBEAT_EXECUTOR_TOKEN", token)
            .output()
            .await
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && stderr.contains(cause),
            "{stderr}"
        );
    }
}

/// Only on Linux does `SSL_CERT_FILE` choose the roots.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_links_over_tls_only_to_a_server_that_it_trusts() {
    use tokio_rustls::rustls::ServerConfig;
    use tokio_rustls::rustls::pki_types::pem::PemObject;
    use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

    let server = Server::new().await;
    let folder = tempfile::tempdir().unwrap();
    for name in ["server", "other"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem \
             -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let made = Command::new("openssl")
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output()
            .await;
        assert!(made.expect("this test needs openssl").status.success());
    }
    let file = |name| folder.path().join(name);
    let chain = vec![CertificateDer::from_pem_file(file("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(file("server.key")).unwrap();
    let provider = tokio_rustls::rustls::crypto::aws_lc_rs::default_provider().into();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = config
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let tls = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(config));
    let trusting = |server: &Server, roots| {
        program(&server.url.replace("http:", "https:"), "")
            .env("SSL_CERT_FILE", file(roots))
            .spawn()
            .unwrap()
    };

    let _distrusting = trusting(&server, "other.pem");
    assert!(tls.accept(server.connection().await).await.is_err());
    let server = Server::new().await;
    let _child = trusting(&server, "server.pem");
    let stream = tls.accept(server.connection().await).await.unwrap();
    let mut peer = Peer::handshake(stream, onbeat_protocol::link::FromServer::Welcome).await;
    assert!(
        peer.run(call(1, "httpJobHandler", ""))
            .await
            .message
            .contains("`url` is missing")
    );
}

#[tokio::test]
async fn a_reply_or_a_commands_file_gives_a_fan_out_its_items() {
    let server = Server::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().fallback(async || r#"["a", "b"]"#);
    tokio::spawn(async { axum::serve(listener, router).await });
    let (_child, mut peer) = start(&server, "--allow-loopback --allow-scripts").await;
    for order in [
        http(1, &url, 0),
        call(2, "httpJobHandler", &format!("url: {url}\nmethod: GET")),
        call(
            3,
            "commandJobHandler",
            r#"sh -c 'printf "a\nb\n" > "$ONBEAT_ITEMS"'"#,
        ),
    ] {
        let (calls, finished) = peer.run_listing(order).await;
        assert_eq!(finished.outcome, Outcome::Succeeded);
        assert!(
            calls.iter().flatten().map(|item| &item.key).eq(["a", "b"]),
            "{calls:?}"
        );
    }
    assert!(
        peer.run_listing(http(4, &start_http_server().await, 0))
            .await
            .0
            .is_empty()
    );
}
