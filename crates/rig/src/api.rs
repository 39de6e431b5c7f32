//! Calls one server's REST API, by default as an administrator.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::{Client, Method};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    token: String,
    http: Client,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next: Option<Value>,
}

#[derive(Deserialize)]
struct Day {
    runs: BTreeMap<String, u64>,
}

impl Api {
    pub fn new(url: String, token: &str) -> anyhow::Result<Self> {
        let http = Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .timeout(Duration::from_secs(60))
            .build()?;
        Ok(Self {
            url,
            token: token.to_owned(),
            http,
        })
    }

    /// Gives the same client for another server.
    pub fn at(&self, url: String) -> Self {
        Self {
            url,
            token: self.token.clone(),
            http: self.http.clone(),
        }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self {
            url: self.url.clone(),
            token: token.to_owned(),
            http: self.http.clone(),
        }
    }

    /// Posts to one of XXL-JOB's endpoints for executors, and gives the reply.
    pub async fn as_executor(&self, token: &str, path: &str, body: Value) -> anyhow::Result<Value> {
        let request = self
            .http
            .post(format!("{}{path}", self.url))
            .header("XXL-JOB-ACCESS-TOKEN", token);
        Ok(request.json(&body).send().await?.json().await?)
    }

    /// Signs in to the console, and gives the session's cookie.
    pub async fn sign_in(&self, name: &str, password: &str) -> anyhow::Result<String> {
        self.cookie_for("/console/sign_in", [("name", name), ("password", password)])
            .await
    }

    /// Signs in to XXL-JOB's management API, and gives the session's cookie.
    pub async fn sign_in_to_xxl_job(&self, name: &str, password: &str) -> anyhow::Result<String> {
        self.cookie_for("/login", [("userName", name), ("password", password)])
            .await
    }

    async fn cookie_for(&self, path: &str, form: [(&str, &str); 2]) -> anyhow::Result<String> {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish();
        let request = self
            .http
            .post(format!("{}{path}", self.url))
            .header("content-type", "application/x-www-form-urlencoded");
        let response = request.body(form).send().await?;
        let cookie = response.headers().get("set-cookie");
        let cookie = cookie.context("the sign-in was refused")?.to_str()?;
        Ok(cookie.split(';').next().unwrap_or(cookie).to_owned())
    }

    /// Gives the status of `/readyz`, if the server answers.
    pub async fn readiness(&self) -> Option<u16> {
        let request = self
            .http
            .get(format!("{}/readyz", self.url))
            .timeout(Duration::from_secs(1));
        request
            .send()
            .await
            .ok()
            .map(|response| response.status().as_u16())
    }

    /// Gives the status and the text of the reply. A null body is left out.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        body: Value,
    ) -> anyhow::Result<(u16, String)> {
        let prefix = if path == "/metrics" { "" } else { "/api/v1" };
        let url = format!("{}{prefix}{path}", self.url);
        let method = Method::from_bytes(method.as_bytes())?;
        let mut request = self.http.request(method, url).bearer_auth(&self.token);
        if !body.is_null() {
            request = request.json(&body);
        }
        let response = request.send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Value,
    ) -> anyhow::Result<T> {
        let (status, reply) = self.send(method, path, body).await?;
        ensure!(status < 300, "{method} {path}: {status} {reply}");
        let json = if reply.is_empty() { "null" } else { &reply };
        Ok(serde_json::from_str(json)?)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.call("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        self.call("POST", path, body).await
    }

    /// Counts the runs that have ended in each state, according to the daily totals.
    pub async fn totals(&self) -> anyhow::Result<BTreeMap<String, u64>> {
        self.totals_in("").await
    }

    /// Like [`Self::totals`], for one group. The empty name stands for all.
    pub async fn totals_in(&self, group: &str) -> anyhow::Result<BTreeMap<String, u64>> {
        let path = format!("/totals?group={group}");
        let days = self.call::<Page<Day>>("GET", &path, Value::Null).await?;
        let mut totals = BTreeMap::new();
        for (state, runs) in days.items.into_iter().flat_map(|day| day.runs) {
            *totals.entry(state).or_default() += runs;
        }
        Ok(totals)
    }

    /// Reads every page of a list. The path must end in `?` or `&`.
    pub async fn all<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Vec<T>> {
        let mut items = Vec::new();
        let mut cursor = String::new();
        loop {
            let page: Page<T> = self
                .call("GET", &format!("{path}limit=1000{cursor}"), Value::Null)
                .await?;
            items.extend(page.items);
            let Some(next) = page.next else {
                return Ok(items);
            };
            let next = next
                .as_str()
                .map_or_else(|| next.to_string(), str::to_owned);
            cursor = format!(
                "&cursor={}",
                String::from_iter(url::form_urlencoded::byte_serialize(next.as_bytes()))
            );
        }
    }
}
