//! Secrets: where their values go, and all the places where they must not.

use onbeat_executor::Run;

use crate::harness::mock::Mock;
use crate::harness::ready;
use crate::harness::standalone::shell;
use crate::rights::{Level, token_of};
use crate::*;

const KEY: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
/// Each line of the planted value begins with this, in whichever way it is escaped.
const MARK: &str = "hunter2";
const PLANTED: &str = "hunter2 it's \"密\"\nhunter2/second+line";

impl Server {
    async fn put_secret(&self, group: i32, name: &str, value: &str) {
        self.call(
            "PUT",
            &format!("/groups/{group}/secrets/{name}"),
            json!({"value": value}),
        )
        .await;
    }

    async fn run_to_its_end(&self, job: &Value, request: Value) -> Value {
        self.call("POST", &format!("/jobs/{job}/trigger?wait=50s"), request)
            .await
    }
}

#[tokio::test]
async fn a_planted_secret_is_found_nowhere() {
    let [api, executors] = Server::TOKENS;
    let mut server = Server::on_sqlite(&[
        api,
        executors,
        ("ONBEAT_SECRET_KEY", KEY),
        ("ONBEAT_ALLOW_LOOPBACK", "all"),
    ])
    .await;
    server
        .call(
            "POST",
            "/groups",
            json!({"name": "billing", "scripts": true}),
        )
        .await;
    let webhook = Mock::agreeable().await;
    let channel = json!({"kind": "webhook", "url": webhook.address, "everything": true});
    server.call("PUT", "/channels/on-call", channel).await;
    server.put_secret(1, "PASSWORD", "hunter2 & more").await;
    server.put_secret(2, "PASSWORD", PLANTED).await;
    let _scripts = server.standalone(&[]).await;
    let tell = async |run: Run| {
        let secret = run.secret("PASSWORD")?.to_owned();
        run.log(&secret);
        Err::<(), _>(format!("{secret:?} was refused").into())
    };
    let _handlers = server.linked(|builder| builder.handler("tell", tell)).await;
    let echo = Mock::start(|call| (500, json!([call.path, format!("{:?}", call.headers)]))).await;

    let named = || json!({"secrets": ["password"], "params": "${secret.PASSWORD}"});
    let in_two_writes = r#"set -x; : "$PASSWORD"; set +x; printf %.3s "$PASSWORD"; sleep 0.3; echo "${PASSWORD#???}"; echo "$PASSWORD" >&2; exit 1"#;
    let url = format!("{}?key=${{secret.PASSWORD}}", echo.address);
    let http = json!({"url": url, "headers": {"Authorization": "Bearer ${secret.PASSWORD}"}});
    let jobs = [
        server.job("script", shell(in_two_writes, named())).await,
        server.job("tell", named()).await,
        server
            .job(
                "call",
                json!({"group": "local", "secrets": ["PASSWORD"], "task": {"http": http}}),
            )
            .await,
    ];
    let mut seen = Vec::new();
    for job in &jobs {
        let run = server.run_to_its_end(job, json!({})).await;
        let log = server.log(&run["id"]).await;
        assert!(
            run["state"] == "failed" && log.contains("***"),
            "{run} {log}"
        );
        seen.extend([
            run.to_string(),
            log,
            server.get(&format!("/jobs/{job}")).await.to_string(),
        ]);
    }
    let call = echo.call("", 0).await;
    assert_eq!(call.path, "/?key=hunter2%20%26%20more");
    assert_eq!(call.headers["authorization"], "Bearer hunter2 & more");

    let alarms = eventually("an alarm for each job", async || {
        let alarms = format!("{:?}", webhook.all());
        ["script", "tell", "call"]
            .iter()
            .all(|job| alarms.contains(job))
            .then_some(alarms)
    });
    seen.push(alarms.await);
    for path in [
        "/groups",
        "/groups/2/secrets",
        "/runs",
        "/export",
        "/audit",
        "/alarms",
        "/overview",
    ] {
        seen.push(server.get(path).await.to_string());
    }
    assert!(
        server
            .items(&format!("/logs?search={MARK}"))
            .await
            .is_empty()
    );
    let metrics = server
        .request("GET", "/metrics")
        .bearer_auth(API_TOKEN)
        .send()
        .await
        .unwrap();
    seen.push(metrics.error_for_status().unwrap().text().await.unwrap());
    server.kill().await;
    for file in std::fs::read_dir(server.folder.path().join("data")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        assert!(!text.contains(EXECUTOR_TOKEN) && !text.contains(MARK));
    }
    for text in seen {
        assert!(!text.contains(MARK), "{text}");
    }
}

#[tokio::test]
async fn the_servers_own_log_holds_no_secret_even_at_its_fullest() {
    let mut server = Server::start().await;
    server
        .call("POST", "/groups", json!({"name": "billing"}))
        .await;
    server.kill().await;
    let log = server.folder.path().join("server.log");
    let listen = server.url.trim_start_matches("http://");
    let mut serve = server.command(&["serve", "--listen", listen]);
    serve
        .env("ONBEAT_LOG", "trace")
        .stderr(std::fs::File::create(&log).unwrap());
    let (mut process, _) = ready(&mut serve).await;

    server.put_secret(2, "PASSWORD", MARK).await;
    let read = async |run: Run| run.secret("PASSWORD").map(drop).map_err(Into::into);
    let _executor = server.linked(|builder| builder.handler("read", read)).await;
    let job = server.job("read", json!({"secrets": ["PASSWORD"]})).await;
    let run = server.run_to_its_end(&job, json!({})).await;
    assert_eq!(run["state"], "succeeded", "{run}");
    process.kill().await.unwrap();

    let log = std::fs::read_to_string(log).unwrap();
    let in_hex = String::from_iter(MARK.bytes().map(|byte| format!("{byte:02x}")));
    assert!(log.contains("DEBUG") && !log.contains(MARK) && !log.contains(&in_hex));
}

#[tokio::test]
async fn a_secret_reaches_only_the_jobs_that_name_it_whole_and_at_its_latest_value() {
    let mut server = Server::for_scripts().await;
    let _executor = server.standalone(&[]).await;
    server.put_secret(2, "PASSWORD", "the first").await;
    let write = r#"printf %s "${PASSWORD-none} $1" > seen"#
        .replace("seen", &server.folder.path().join("seen").to_string_lossy());
    let naming = server
        .job("naming", shell(&write, json!({"secrets": ["PASSWORD"]})))
        .await;
    let other = server.job("other", shell(&write, json!({}))).await;
    let seen_by = async |server: &Server, job| {
        let run = server
            .run_to_its_end(job, json!({"params": "${secret.PASSWORD}"}))
            .await;
        assert_eq!(run["state"], "succeeded", "{run}");
        std::fs::read_to_string(server.folder.path().join("seen")).unwrap()
    };
    assert_eq!(
        seen_by(&server, &naming).await,
        "the first ${secret.PASSWORD}"
    );
    assert_eq!(seen_by(&server, &other).await, "none ${secret.PASSWORD}");

    server.put_secret(2, "password", PLANTED).await;
    assert!(seen_by(&server, &naming).await.starts_with(PLANTED));
    server.kill().await;
    server.restart().await;
    assert!(seen_by(&server, &naming).await.starts_with(PLANTED));
}

#[tokio::test]
async fn no_secret_goes_to_a_listening_executor_or_one_without_a_token() {
    let server = Server::start().await;
    server
        .call(
            "POST",
            "/groups",
            json!({"name": "billing", "tokenless": true}),
        )
        .await;
    server.put_secret(2, "PASSWORD", PLANTED).await;
    let listening = Mock::agreeable().await;
    server
        .register(EXECUTOR_TOKEN, "billing", &listening.address)
        .await;
    let stranger = onbeat_executor::Executor::builder("billing")
        .server(&server.url)
        .allow_no_token();
    let stranger = stranger
        .handler("work", async |_| Ok(()))
        .start()
        .await
        .unwrap();
    server.await_executor(stranger.address(), "live").await;

    let job = server.job("work", json!({"secrets": ["PASSWORD"]})).await;
    let run = server.run_to_its_end(&job, json!({})).await;
    assert_eq!(run["reason"]["code"], "no_executor_for_secrets");
    assert!(listening.calls("/run").is_empty());
}

#[tokio::test]
async fn a_missing_secret_cannot_be_named_nor_one_in_use_deleted_or_taken_to_another_group() {
    let server = Server::for_scripts().await;
    server
        .call("POST", "/groups", json!({"name": "sales"}))
        .await;
    server.put_secret(2, "PASSWORD", PLANTED).await;
    let job = server.job("work", json!({"secrets": ["password"]})).await;
    let path = format!("/jobs/{job}");
    let saved = server.get(&path).await;
    assert_eq!(saved["secrets"], json!(["PASSWORD"]));
    let unlisted = json!({"http": {"url": "https://example.com/", "body": "${secret.OTHER}"}});
    for (field, value, cause) in [
        ("secrets", json!(["OTHER"]), "no secret named"),
        ("group", json!("sales"), "no secret named"),
        ("task", unlisted, "List it among"),
    ] {
        let mut draft = saved.clone();
        draft[field] = value;
        let (status, problem) = server.send("PUT", &path, draft).await;
        assert!(
            status == 422 && problem.to_string().contains(cause),
            "{problem}"
        );
    }

    assert_eq!(
        server.items("/groups/2/secrets").await[0]["jobs"],
        json!(["work"])
    );
    let (status, problem) = server
        .send("DELETE", "/groups/2/secrets/PASSWORD", "")
        .await;
    assert!(
        status == 409 && problem.to_string().contains("billing/work"),
        "{problem}"
    );
    server.call("DELETE", &path, "").await;
    server
        .call("DELETE", "/groups/2/secrets/password", "")
        .await;
    assert!(server.items("/groups/2/secrets").await.is_empty());
}

#[tokio::test]
async fn a_bad_name_or_value_is_refused_without_being_repeated() {
    let server = Server::for_scripts().await;
    for (name, value) in [
        ("db-password", json!(MARK)),
        ("ONBEAT_ITEMS", json!(MARK)),
        ("PASSWORD", json!(" abc ")),
        ("PASSWORD", json!("hunter2\0")),
        ("PASSWORD", json!(MARK.repeat(3000))),
        ("PASSWORD", json!(20_270_102)),
    ] {
        let (status, problem) = server
            .send(
                "PUT",
                &format!("/groups/2/secrets/{name}"),
                json!({"value": value}),
            )
            .await;
        let problem = problem.to_string();
        assert!(
            status == 422 && !problem.contains(MARK) && !problem.contains("20270102"),
            "{problem}"
        );
    }
    assert!(server.items("/groups/2/secrets").await.is_empty());
}

#[tokio::test]
async fn without_the_right_to_scripts_a_job_with_secrets_can_be_tended_but_not_pointed_elsewhere() {
    let server = Server::for_scripts().await;
    let editor = token_of(&server, Level::Editor).await;
    server.put_secret(2, "PASSWORD", PLANTED).await;
    server.put_secret(2, "OTHER", PLANTED).await;
    let http = json!({"url": "https://example.com/", "body": "${secret.PASSWORD}", "secret_headers": {"X-Key": "kept"}});
    let job = server
        .job(
            "call",
            json!({"secrets": ["PASSWORD"], "task": {"http": http}}),
        )
        .await;
    let path = format!("/jobs/{job}");
    let run = server.trigger(&job).await;
    server
        .call("POST", &format!("/runs/{run}/cancel"), "")
        .await;
    for (field, value, status) in [
        ("/retries", json!(2), 200),
        ("/params", json!("region=north"), 200),
        ("/task/http/url", json!("https://example.com/mine"), 403),
        ("/task", json!({"handler": "mine"}), 403),
        ("/fan_out", json!({"task": {"handler": "mine"}}), 403),
        ("/secrets", json!(["PASSWORD", "OTHER"]), 403),
    ] {
        let mut draft = server.get(&path).await;
        *draft.pointer_mut(field).unwrap() = value;
        assert_eq!(
            server.send_as(&editor, "PUT", &path, draft).await.0,
            status,
            "{field}"
        );
    }
    let rerun = format!("/runs/{run}/rerun");
    assert_eq!(
        server
            .send_as(&editor, "POST", &rerun, json!({"original": true}))
            .await
            .0,
        403
    );
    assert_eq!(
        server.send_as(&editor, "POST", &rerun, json!({})).await.0,
        201
    );
}

#[tokio::test]
async fn a_start_with_a_missing_wrong_or_malformed_key_stops_with_the_cause() {
    let [api, executors] = Server::TOKENS;
    let mut server = Server::start_with(&[api, executors, ("ONBEAT_SECRET_KEY", KEY)]).await;
    server.put_secret(1, "PASSWORD", PLANTED).await;
    assert!(server.terminate().await);
    for (key, cause) in [
        ("", "ONBEAT_SECRET_KEY is not set"),
        (&KEY.replace('0', "1"), "encrypted with another key"),
        (&KEY[1..], "64 hexadecimal digits"),
    ] {
        let mut start = server.command(&["serve", "--listen", "127.0.0.1:0"]);
        let output = start.env("ONBEAT_SECRET_KEY", key).output().await.unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(cause), "{error}");
    }
    server.set("ONBEAT_SECRET_KEY", &format!(" {}\r\n", KEY.to_uppercase()));
    server.restart().await;
    assert_eq!(server.items("/groups/1/secrets").await.len(), 1);
}
