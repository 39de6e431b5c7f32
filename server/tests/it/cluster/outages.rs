//! A database that goes away, and servers that cannot reach each other.

use onbeat_rig::Flow;

use super::*;
use crate::harness::{free_port, share_machine};

on_each_database!(
    without_its_database_a_server_is_not_ready_acknowledges_nothing_and_resumes_by_itself,
    a_batch_whose_commit_lost_its_reply_counts_once,
    a_server_that_cannot_reach_an_older_one_takes_nothing_and_says_why,
);

async fn without_its_database_a_server_is_not_ready_acknowledges_nothing_and_resumes_by_itself(server: Url) {
    let _share = share_machine().await;
    let cluster = Cluster::start(&server, 1).await;
    let _executor = cluster.executor(0, |builder| builder.handler("work", |_| async { Ok(()) })).await;
    let (api, line) = (cluster.api(0), cluster.site.nodes[0].to_database.as_ref().unwrap());
    let job = |name: &str| json!({"group": "billing", "name": name, "task": {"handler": "work"}});
    let id = api.post("/jobs", job("kept")).await.unwrap()["id"].clone();
    for flow in [Flow::Cut, Flow::Stalled] {
        line.set(flow);
        eventually("the server to notice", async || (api.readiness().await == Some(503)).then_some(())).await;
        let trigger = format!("/jobs/{id}/trigger");
        let replies =
            tokio::join!(api.send("POST", "/jobs", job("refused")), api.send("POST", &trigger, Value::Null));
        assert_eq!((replies.0.unwrap().0, replies.1.unwrap().0), (503, 503));
        line.set(Flow::Open);
        eventually("the server to resume", async || (api.readiness().await == Some(200)).then_some(())).await;
        assert_eq!(cluster.ended(0, &cluster.trigger(0, &id).await).await["state"], "succeeded");
    }
    assert_eq!(api.all::<Value>("/jobs?").await.unwrap().len(), 1);
    assert_eq!(api.all::<Value>("/runs?").await.unwrap().len(), 2);
}

async fn a_batch_whose_commit_lost_its_reply_counts_once(server: Url) {
    let _share = share_machine().await;
    let cluster = Cluster::start(&server, 1).await;
    let _executor = cluster.executor(0, |builder| builder.handler("work", |_| async { Ok(()) })).await;
    let (api, line) = (cluster.api(0), cluster.site.nodes[0].to_database.as_ref().unwrap());
    let job = api
        .post("/jobs", json!({"group": "billing", "name": "work", "task": {"handler": "work"}}))
        .await
        .unwrap();
    let mut lost = 0;
    let lose_every_reply = async {
        while let Some(commit) = line.catch_commit().await {
            commit.lose_the_reply();
            lost += 1;
        }
    };
    tokio::select! {
        biased;
        () = lose_every_reply => {}
        run = async { cluster.ended(0, &cluster.trigger(0, &job["id"]).await).await } => assert_eq!(run["state"], "succeeded"),
    }
    assert!(lost >= 2);
    assert_eq!(api.all::<Value>("/audit?action=trigger_job&").await.unwrap().len(), 1);
    assert_eq!(
        api.get("/totals").await.unwrap()["items"].as_array().unwrap().last().unwrap()["runs"],
        json!({"succeeded": 1})
    );
}

async fn a_server_that_cannot_reach_an_older_one_takes_nothing_and_says_why(server: Url) {
    let _share = share_machine().await;
    let mut cluster = Cluster::prepare(&server, 2).await;
    let nowhere = format!("127.0.0.1:{}", free_port());
    cluster.set(0, "ONBEAT_ADVERTISE_URL", &nowhere);
    let [older, younger] = &cluster.site.nodes[..] else { unreachable!() };
    older.bring_up().await.unwrap();
    younger.process.start().unwrap();
    let servers = eventually("the obstacle", async || {
        let servers = older.api.get("/cluster").await.unwrap()["servers"].clone();
        servers[1]["obstacle"].as_str()?.contains(&nowhere).then_some(servers)
    })
    .await;
    assert_eq!((&servers[0]["partitions"], &servers[1]["state"]), (&json!(64), &json!("joining")));
    eventually("the refusal", async || (younger.api.readiness().await == Some(503)).then_some(())).await;
    assert!(younger.process.output().contains("ONBEAT_ADVERTISE_URL"));

    assert!(older.process.terminate().await.unwrap());
    cluster.site.await_balance(younger, 1).await.unwrap();
}
