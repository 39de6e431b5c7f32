//! Makes the table's calls through each interface.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use hyper::body::Bytes;
use serde_json::Value;
use tokio::process::Command;

use super::table::{Call, Feature, Interface};
use crate::connection::Connection;
use crate::executors::Endpoint;
use crate::onbeat::Onbeat;

/// What the table's placeholders stand for in one call and the steps around it.
pub struct Inputs(pub BTreeMap<&'static str, String>);

/// An administrator, who is signed in to every interface.
pub struct Client<'a> {
    connection: Connection,
    endpoint: Endpoint,
    program: &'a Path,
    console_cookie: String,
    xxl_job_cookie: String,
}

impl<'a> Client<'a> {
    pub async fn sign_in(onbeat: &Onbeat, program: &'a Path) -> anyhow::Result<Self> {
        let endpoint = onbeat.endpoint();
        Ok(Self {
            connection: Connection::open(&endpoint).await?,
            console_cookie: onbeat.api().sign_in("admin", &endpoint.token).await?,
            xxl_job_cookie: onbeat
                .api()
                .sign_in_to_xxl_job("admin", &endpoint.token)
                .await?,
            endpoint,
            program,
        })
    }

    /// Takes the feature's steps before and after the call too, but does not time them.
    pub async fn time(
        &mut self,
        feature: &Feature,
        call: &Call,
        mut inputs: Inputs,
    ) -> anyhow::Result<Duration> {
        for step in &feature.before {
            self.call(step, &mut inputs).await.context(step.request)?;
        }
        let time = self.call(call, &mut inputs).await?;
        for step in &feature.after {
            self.call(step, &mut inputs).await.context(step.request)?;
        }
        Ok(time)
    }

    async fn call(&mut self, call: &Call, inputs: &mut Inputs) -> anyhow::Result<Duration> {
        let request = inputs.fill_in(call.request);
        let (first, rest) = split_word(&request);
        let began = Instant::now();
        let reply = match call.interface {
            Interface::Rest => {
                let (path, json) = split_word(rest);
                self.connection.rest(first, path, json.to_owned()).await?
            }
            Interface::CommandLine => {
                self.run(call.request.split(' ').map(|word| inputs.fill_in(word)))
                    .await?
            }
            Interface::XxlJob => {
                self.connection
                    .xxl_job(&self.xxl_job_cookie, first, rest.to_owned())
                    .await?
            }
            Interface::Console => self.connection.page(&self.console_cookie, first).await?,
        };
        let time = began.elapsed();
        let reply = String::from_utf8_lossy(&reply);
        let expected = inputs.fill_in(call.expected);
        ensure!(
            reply.contains(&expected),
            "{expected:?} is not in the reply {reply:.500}"
        );
        if let Some(id) = id_in(&reply) {
            inputs.0.insert("id", id.to_string());
        }
        Ok(time)
    }

    async fn run(&self, arguments: impl Iterator<Item = String>) -> anyhow::Result<Bytes> {
        let output = Command::new(self.program)
            .args(arguments)
            .env_remove("ONBEAT_API_TOKEN_FILE")
            .env("ONBEAT_SERVER", &self.endpoint.url)
            .env("ONBEAT_API_TOKEN", &self.endpoint.token)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "{:.500}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(output.stdout.into())
    }
}

impl Inputs {
    fn fill_in(&self, template: &str) -> String {
        let replace =
            |text: String, (name, value): (_, &String)| text.replace(&format!("<{name}>"), value);
        self.0.iter().fold(template.to_owned(), replace)
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// REST gives an object with an id, and the command line prints the id alone.
fn id_in(reply: &str) -> Option<i64> {
    let reply: Value = serde_json::from_str(reply).ok()?;
    reply["id"].as_i64().or(reply.as_i64())
}
