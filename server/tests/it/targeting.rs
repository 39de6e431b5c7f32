//! Labels and named executors, with real executors of both kinds.

use onbeat_executor::Builder;

use crate::harness::mock::Mock;
use crate::*;

fn worker(builder: Builder, name: &'static str) -> Builder {
    builder
        .name(name)
        .handler("work", move |_| async move { Ok(name) })
}

#[tokio::test]
async fn labels_and_names_choose_among_linked_executors() {
    let server = Server::start().await;
    let _shanghai = server
        .linked(|builder| worker(builder, "shanghai").label("Zone", "SH"))
        .await;
    let _laptop = server
        .linked(|builder| worker(builder, "laptop").label("owner", "me").reserved())
        .await;
    let shown = server.executors().await;
    assert_eq!(
        (&shown[0]["reserved"], &shown[1]["labels"]),
        (&json!(true), &json!({"zone": "sh"}))
    );

    for (index, (labels, executor, message)) in [
        (json!({}), "", "shanghai"),
        (json!({}), "laptop", "laptop"),
        (json!({"owner": "me"}), "", "laptop"),
        (
            json!({"zone": "bj"}),
            "",
            "No live executor that fits the job has the label zone=bj.",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let job = server
            .job(
                &index.to_string(),
                json!({"task": {"handler": "work"}, "labels": labels}),
            )
            .await;
        let run = server
            .call(
                "POST",
                &format!("/jobs/{job}/trigger?wait=50s"),
                json!({"executor": executor}),
            )
            .await;
        assert_eq!(run["message"], message);
    }
}

#[tokio::test]
async fn a_listening_executor_can_be_reserved_before_it_registers_and_stays_so() {
    let mut server = Server::for_scripts().await;
    let (usual, reserved) = (Mock::agreeable().await, Mock::agreeable().await);
    let labels =
        json!({"executor": reserved.host(), "labels": {"track": "canary"}, "reserved": true});
    let group = server.call("PUT", "/groups/2/labels", labels).await;
    assert_eq!(group["executors"][0]["state"], "gone");
    server.call("PUT", "/groups/2", group).await;
    server.kill().await;
    server.restart().await;
    for executor in [&usual, &reserved] {
        server
            .register(EXECUTOR_TOKEN, "billing", &executor.address)
            .await;
    }

    let plain = server.job("plain", json!({"route": "broadcast"})).await;
    let canary = server
        .job("canary", json!({"labels": {"track": "canary"}}))
        .await;
    server.trigger(&plain).await;
    server.trigger(&canary).await;
    assert_eq!(usual.call("/run", 0).await.body["broadcastTotal"], 1);
    assert_eq!(reserved.call("/run", 0).await.body["jobId"], canary);

    let group = server
        .call(
            "PUT",
            "/groups/2/labels",
            json!({"executor": reserved.address}),
        )
        .await;
    let executors = group["executors"].as_array().unwrap();
    assert!(
        executors.len() == 2
            && executors
                .iter()
                .all(|executor| executor["reserved"] == false)
    );
}

#[tokio::test]
async fn bad_targeting_is_refused_at_its_field() {
    let server = Server::for_scripts().await;
    let canary = |labels, share| json!({"labels": labels, "share": share});
    for (mut job, field) in [
        (json!({"labels": {"zone": ""}}), "labels"),
        (json!({"labels": {"zone": "sh", "ZONE": "bj"}}), "labels"),
        (json!({"tags": ["two words"]}), "tags"),
        (
            json!({"canary": canary(json!({}), json!(10))}),
            "canary.labels",
        ),
        (
            json!({"canary": canary(json!({"a": "b"}), json!("101%"))}),
            "canary.share",
        ),
        (
            json!({"canary": canary(json!({"a": "b"}), json!(1)), "route": "broadcast"}),
            "canary",
        ),
    ] {
        job["group"] = json!("billing");
        job["name"] = json!("work");
        job["task"] = json!({"handler": "work"});
        let (status, problem) = server.send("POST", "/jobs", job).await;
        assert_eq!(
            (status, &problem["errors"][0]["field"]),
            (422, &json!(field))
        );
    }
}

#[tokio::test]
async fn a_linked_executor_cannot_be_given_labels_by_its_name() {
    let server = Server::for_scripts().await;
    let _executor = server.linked(|builder| worker(builder, "blue")).await;
    let labels = json!({"executor": "Blue", "labels": {"track": "canary"}});
    let (status, problem) = server.send("PUT", "/groups/2/labels", labels).await;
    assert_eq!(
        (status, &problem["errors"][0]["field"]),
        (422, &json!("executor"))
    );
}
