//! Turning encryption on, and changing its key, one server at a time.

use onbeat_executor::Run;
use sea_orm::{ConnectionTrait, Statement};

use super::*;
use crate::harness::share_machine;

on_postgres_and_in_the_long_round!(a_running_cluster_takes_a_key_and_then_another);

async fn a_running_cluster_takes_a_key_and_then_another(server: Url) {
    let _share = share_machine().await;
    let mut cluster = Cluster::start(&server, 2).await;
    let both = format!("{},{}", cluster.api(0).url, cluster.api(1).url);
    let length = async |run: Run| Ok(run.secret("PASSWORD")?.len().to_string());
    let _executor = cluster
        .executor(0, |builder| builder.server(both).handler("work", length))
        .await;
    let mut value = "planted".to_owned();
    let mut replace_secret = async |api: &Api| {
        value.push('!');
        let path = "/groups/2/secrets/PASSWORD";
        api.call::<Value>("PUT", path, json!({"value": value}))
            .await
            .unwrap();
        value.len().to_string()
    };
    replace_secret(cluster.api(0)).await;
    let jobs = cluster
        .job_in_each_partition(json!({"secrets": ["PASSWORD"]}))
        .await;
    let db = onbeat_rig::connect(&cluster.scratch.url()).await.unwrap();
    let text_of = async |query: &str| {
        let row = db.query_one_raw(Statement::from_string(db.get_database_backend(), query));
        row.await
            .unwrap()
            .map(|row| row.try_get_by_index::<String>(0).unwrap())
    };

    let (first, second) = ("a".repeat(64), "b".repeat(64));
    for (key, old_key) in [(&first, ""), (&second, &first), (&second, "")] {
        cluster.site.set(&[
            ("ONBEAT_SECRET_KEY", key),
            ("ONBEAT_OLD_SECRET_KEY", old_key),
        ]);
        for (turn, node) in cluster.site.nodes.iter().enumerate() {
            assert!(node.process.terminate().await.unwrap());
            node.bring_up().await.unwrap();
            cluster.site.await_balance(node, 2).await.unwrap();
            // What the restarted server writes, the other must be able to read.
            let length = replace_secret(&node.api).await;
            for job in jobs.iter().step_by(9) {
                let run = cluster.ended(turn, &cluster.trigger(turn, job).await).await;
                assert_eq!(run["message"], length, "{run}");
            }
        }
        let id = key.parse::<onbeat_store::SecretKey>().unwrap().id();
        let is_in_use = async || {
            text_of("SELECT key_id FROM encryption WHERE is_complete")
                .await
                .filter(|used| *used == id)
        };
        eventually("the key to be in use", is_in_use).await;
        for query in [
            "SELECT value FROM group_secret",
            "SELECT token FROM executor_group",
            "SELECT contact FROM cluster_member",
        ] {
            assert!(text_of(query).await.unwrap().contains(&id), "{query}");
        }
    }
}
