//! Several servers on one database. These tests choose their database themselves, whichever the suite is run on.

/// Makes a test for each kind of database server out of a function that takes the URL of one.
macro_rules! on_each_database {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            database_test!($test, postgres, Postgres);
            database_test!($test, mysql, Mysql);
            database_test!($test, mariadb, Mariadb);
        }
    )*};
}

/// Does the same for a test that is not about the database, and leaves all but PostgreSQL to `scripts/test --long`.
macro_rules! on_postgres_and_in_the_long_round {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            database_test!($test, postgres, Postgres);
            database_test!(#[ignore = "scripts/test --long runs it"] $test, mysql, Mysql);
            database_test!(#[ignore = "scripts/test --long runs it"] $test, mariadb, Mariadb);
        }
    )*};
}

macro_rules! database_test {
    ($(#[$attribute:meta])* $test:ident, $name:ident, $kind:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $name() {
            if let Some(server) = $crate::harness::shared_server(onbeat_rig::Kind::$kind) {
                Box::pin(super::$test(server)).await;
            }
        }
    };
}

mod anywhere;
mod failover;
mod faults;
mod keyed_work;
mod keys;
mod moving;
mod nights;
mod opening;
mod outages;
mod priorities;
mod scenarios;
mod tls;

use std::path::Path;

use onbeat_executor::{Builder, Executor};
use onbeat_rig::{Api, Data, Kind, Scratch, Site};
use tempfile::TempDir;
use url::Url;

use crate::harness::{PROGRAM, say_missing, shared_server};
use crate::*;

/// The fields are dropped in their order, so the servers end before their database goes.
struct Cluster {
    site: Site,
    scratch: Scratch,
    folder: TempDir,
}

impl Cluster {
    async fn prepare(server: &Url, servers: usize) -> Self {
        let scratch = Scratch::on(server).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let site = Site::prepare(
            Path::new(PROGRAM),
            Data::Url(&scratch.url()),
            servers,
            folder.path(),
        )
        .await
        .unwrap();
        Self {
            site,
            scratch,
            folder,
        }
    }

    async fn start(server: &Url, servers: usize) -> Self {
        let cluster = Self::prepare(server, servers).await;
        cluster.site.bring_up().await.unwrap();
        cluster
    }

    fn set(&mut self, index: usize, name: &str, value: &str) {
        self.site.nodes[index]
            .process
            .environment
            .push((name.to_owned(), value.to_owned()));
    }

    /// Gives each server's API in turn.
    fn api(&self, turn: usize) -> &Api {
        &self.site.nodes[turn % self.site.nodes.len()].api
    }

    /// Starts an executor of the group `billing` that knows only one of the servers.
    async fn executor(&self, server: usize, set_up: impl FnOnce(Builder) -> Builder) -> Executor {
        let builder = Executor::builder("billing")
            .server(&self.api(server).url)
            .token(&self.site.token);
        let executor = set_up(builder).start().await.unwrap();
        let is_it =
            |other: &Value| other["address"] == executor.address() && other["state"] == "live";
        eventually("the executor", async || {
            let groups = self.api(server).get("/groups").await.ok()?;
            groups["items"]
                .as_array()?
                .iter()
                .any(|group| group["executors"].as_array().unwrap().iter().any(is_it))
                .then_some(())
        })
        .await;
        executor
    }

    /// Creates a job with the handler `work` in each partition, and gives their ids.
    async fn job_in_each_partition(&self, settings: Value) -> Vec<Value> {
        let job = |index| {
            let mut job = json!({"group": "billing", "name": format!("job-{index}"), "task": {"handler": "work"}});
            job.as_object_mut()
                .unwrap()
                .extend(settings.as_object().unwrap().clone());
            job
        };
        self.api(0)
            .post(
                "/apply",
                json!({"jobs": (0..64).map(job).collect::<Vec<_>>()}),
            )
            .await
            .unwrap();
        self.api(1)
            .all::<Value>("/jobs?")
            .await
            .unwrap()
            .iter()
            .map(|job| job["id"].clone())
            .collect()
    }

    async fn trigger(&self, turn: usize, job: &Value) -> Value {
        self.api(turn)
            .post(&format!("/jobs/{job}/trigger"), Value::Null)
            .await
            .unwrap()["id"]
            .clone()
    }

    async fn ended(&self, turn: usize, run: &Value) -> Value {
        self.api(turn)
            .get(&format!("/runs/{run}?wait=50s"))
            .await
            .unwrap()
    }
}
