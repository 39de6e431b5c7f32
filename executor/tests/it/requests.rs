//! How a listening executor authenticates and checks requests.

use serde_json::{Value, json};

use crate::constants::TOKEN;
use crate::link::secrets::TRACEPARENT;
use crate::rig::{Rig, eventually, request};

#[tokio::test]
async fn no_call_is_answered_without_the_token_or_for_another_group() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder().allow_no_token()).await;
    let token = "XXL-JOB-ACCESS-TOKEN";
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[], "token"),
        (&[(token, "")], "token"),
        (&[(token, "default_token")], "token"),
        (&[(token, &TOKEN[..5])], "token"),
        (
            &[(token, TOKEN), ("XXL-JOB-APPNAME", "shipping")],
            "group \"billing\"",
        ),
    ];
    for action in ["beat", "idleBeat", "run", "trigger", "kill", "log"] {
        for (headers, cause) in cases {
            let call = client
                .http
                .post(format!("{}{action}", client.address))
                .json(&request(1, "echo", json!({})));
            let call = headers
                .iter()
                .fold(call, |call, &(name, value)| call.header(name, value));
            let reply: Value = call.send().await.unwrap().json().await.unwrap();
            assert!(
                reply["code"] == 500 && reply["msg"].as_str().unwrap().contains(cause),
                "{action}: {reply}"
            );
        }
    }
    assert!(client.is_idle().await && rig.started().is_empty());
}

#[tokio::test]
async fn an_owner_can_opt_out_of_the_token_for_an_admin_that_has_none() {
    let rig = Rig::new().await;
    rig.admin.state.send_modify(|state| state.token.clear());
    let (_executor, client) = rig.start(rig.builder().token("").allow_no_token()).await;
    let call = client
        .http
        .post(format!("{}run", client.address))
        .json(&request(1, "echo", json!({})));
    call.send().await.unwrap();
    assert_eq!(rig.admin.result(1).await.0, 200);
}

#[tokio::test]
async fn a_beat_takes_any_body_or_none() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder()).await;
    for body in ["", "\"\"", "{}"] {
        assert_eq!(
            client
                .send("beat", body.into())
                .await
                .json::<Value>()
                .await
                .unwrap()["code"],
            200
        );
    }
}

#[tokio::test]
async fn a_run_needs_only_an_id_and_a_handler() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder()).await;
    client
        .call(
            "run",
            json!({"logId": "7", "executorHandler": " echo ", "executorParams": null, "new": 1}),
        )
        .await;
    assert_eq!(rig.admin.result(7).await, (200, String::new()));
}

#[tokio::test]
async fn a_run_that_cannot_be_done_is_refused_with_the_cause() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder()).await;
    for (changes, cause) in [
        (
            json!({"executorHandler": "ecko"}),
            "no handler \"ecko\" on this executor; it has: echo, wait",
        ),
        (
            json!({"glueType": "GLUE_SHELL", "glueSource": "true"}),
            "runs no scripts",
        ),
        (
            json!({"glueType": "GLUE_GROOVY", "glueSource": "class A {}"}),
            "cannot run GLUE_GROOVY",
        ),
        (json!({"logId": null}), "no logId"),
        (json!({"jobId": 1u32 << 31}), "32 bits"),
        (json!({"broadcastIndex": 1}), "no shard 1 among 1"),
        (json!({"executorParams": "x".repeat(5 << 20)}), "5 MiB"),
    ] {
        let reason = client.try_run(1, "echo", changes).await.unwrap_err();
        assert!(reason.contains(cause), "{reason}");
    }
    assert_eq!(client.log(1, 1).await["toLineNum"], 0);
}

#[tokio::test]
async fn a_malformed_call_gets_an_envelope_too() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder()).await;
    let get = client
        .http
        .get(format!("{}run", client.address))
        .header("XXL-JOB-ACCESS-TOKEN", TOKEN);
    for (response, cause) in [
        (client.send("run", "{\"logId\":".into()).await, "malformed"),
        (
            client.send("nothing", "{}".into()).await,
            "no call /nothing",
        ),
        (get.send().await.unwrap(), "POST"),
    ] {
        assert_eq!(response.status(), 200);
        let reply: Value = response.json().await.unwrap();
        assert!(
            reply["code"] == 500 && reply["msg"].as_str().unwrap().contains(cause),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a_run_has_the_traceparent_header_of_its_request_if_that_is_well_formed() {
    let rig = Rig::new().await;
    let builder = rig.builder().handler("trace", |run| async move {
        run.log(format_args!(
            "in {}",
            run.traceparent().unwrap_or("no trace")
        ));
        Ok(())
    });
    let (_executor, client) = rig.start(builder).await;
    for (id, header, expected) in [(1, TRACEPARENT, TRACEPARENT), (2, "00-a b", "no trace")] {
        let call = client.http.post(format!("{}run", client.address));
        let call = call
            .header("XXL-JOB-ACCESS-TOKEN", TOKEN)
            .header("traceparent", header);
        call.json(&request(id, "trace", json!({})))
            .send()
            .await
            .unwrap();
        eventually(async || client.log_text(id).await.contains("Succeeded")).await;
        assert!(
            client
                .log_text(id)
                .await
                .contains(&format!(" in {expected}\n"))
        );
    }
}
