//! Measures the writing and the listing of very many jobs.

use std::time::Instant;

use anyhow::ensure;
use serde_json::{Value, json};

use super::GROUP;
use crate::bystanders::Bystanders;
use crate::connection::{Connection, Identified};
use crate::executors::HANDLER;
use crate::onbeat::{Onbeat, daily_cron};
use crate::rounds::{Line, line_of, median};

const PAGES: usize = 9;

pub async fn apply(onbeat: &Onbeat, jobs: usize) -> anyhow::Result<Line> {
    let bystanders = Bystanders::start(onbeat).await?;
    let mut connection = Connection::open(&onbeat.endpoint()).await?;
    let definitions = definitions(jobs);
    let usage = onbeat.usage();
    usage.forget_peak()?;
    let began = Instant::now();
    connection.rest("POST", "/apply", definitions).await?;
    let took = began.elapsed();
    let lateness = bystanders.take_worst_lateness().await?;
    let memory = usage.peak_memory()?;
    let list = format!("/jobs?group={GROUP}&");
    let stored = onbeat.api().all::<Identified>(&list).await?.len();
    ensure!(stored == jobs, "of {jobs} jobs, {stored} were stored");
    Ok(line_of![
        took,
        " and a peak of ",
        memory,
        " MB; other jobs at most ",
        lateness,
        " late"
    ])
}

pub async fn page_list(onbeat: &Onbeat, jobs: usize) -> anyhow::Result<Line> {
    let mut connection = Connection::open(&onbeat.endpoint()).await?;
    connection.rest("POST", "/apply", definitions(jobs)).await?;
    let cookie = onbeat
        .api()
        .sign_in_to_xxl_job("admin", &onbeat.site.token)
        .await?;
    let mut time = async |form: &dyn Fn(usize) -> String| {
        let mut times = Vec::new();
        for page in 0..PAGES {
            let form = format!("length=10&triggerStatus=-1&{}", form(page));
            let began = Instant::now();
            let reply = connection
                .xxl_job(&cookie, "/jobinfo/pageList", form)
                .await?;
            times.push(began.elapsed());
            let rows = serde_json::from_slice::<Value>(&reply)?["data"]
                .as_array()
                .map(Vec::len);
            ensure!(rows == Some(10), "a page has {rows:?} rows");
        }
        Ok(median(&times, |time| *time))
    };
    let first = time(&|_| "start=0".to_owned()).await?;
    let any = time(&|page| format!("start={}", page * jobs / PAGES)).await?;
    let search = time(&|page| format!("start=0&jobDesc=job-{}", 11 + page)).await?;
    Ok(line_of![
        "The first page ",
        first,
        ", any page ",
        any,
        ", a search ",
        search
    ])
}

pub fn daily_job(index: usize) -> Value {
    json!({
        "group": GROUP,
        "name": format!("job-{index}"),
        "task": {"handler": HANDLER},
        "schedule": {"cron": daily_cron(index)},
    })
}

fn definitions(jobs: usize) -> String {
    let jobs = Value::from_iter((0..jobs).map(daily_job));
    json!({"groups": [{"name": GROUP}], "jobs": jobs}).to_string()
}
