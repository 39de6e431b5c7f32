//! Fills a server through REST with all that an installation has, and draws the calls' inputs from it.
//!
//! Each hundred jobs come with a group, an executor, a calendar, a user, a hold, a silence, five alarms, five chains
//! and over a hundred runs with logs. They also have a thousand pending timers, and a run with a hundred items.
//! Every job has two tags, and every group a secret and a rule for company sign-in.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Context;

use futures_util::future::try_join_all;
use onbeat_executor::{Executor, Item, Run};
use onbeat_rig::{Api, eventually};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::calls::Inputs;
use crate::connection::Identified;
use crate::onbeat::{Onbeat, daily_cron, days_ago};

const SEED: u64 = 1;
const JOBS_IN_A_GROUP: usize = 100;
const BACKFILLED_DAYS: u64 = 20;
const TIMERS_IN_A_GROUP: usize = 1000;
const ITEMS: usize = 100;
const WORDS: [&str; 8] = [
    "invoice", "coupon", "ledger", "stock", "refund", "report", "archive", "payout",
];
const ZONES: [&str; 4] = ["UTC", "Asia/Shanghai", "Europe/Berlin", "America/New_York"];

/// A job's part is decided by its position among each twenty.
const POSITIONS: usize = 20;
const FAILING: usize = 0;
/// It runs until it is cancelled.
const ENDLESS: usize = 1;
const SCRIPT: usize = 2;
const HELD: usize = 3;
const PARENT: usize = 4;
const CHILD: usize = 5;
/// It waits for both the parent and the child.
const JOIN: usize = 6;
const WITH_CALENDAR: usize = 7;
/// Only the first of each group fans out.
const FAN_OUT: usize = 8;
/// The jobs from this position on have only a handler and a daily schedule. The first of each group has the timers.
const PLAIN: usize = 9;

pub struct Installation {
    /// The ids, by the jobs' indexes.
    jobs: Vec<i64>,
    groups: Vec<i64>,
    users: Vec<i64>,
    holds: Vec<i64>,
    /// The address of each group's executor, as JSON.
    addresses: Vec<String>,
    alarms: Vec<i64>,
    /// These have succeeded, and have logs. No hold covers their jobs, and none fans out.
    runs: Vec<i64>,
    /// The runs of joins.
    chains: Vec<i64>,
    /// A run with items for each group.
    fan_outs: Vec<i64>,
    random: StdRng,
    draws: usize,
    /// A port of this machine on which nothing listens.
    unused_port: u16,
    /// The files that the command line reads.
    files: TempDir,
    _executors: Vec<Executor>,
}

#[derive(Deserialize)]
struct Named {
    id: i64,
    name: String,
}

#[derive(Deserialize)]
struct JobsRun {
    id: i64,
    job: i64,
}

impl Installation {
    pub async fn fill(onbeat: &Onbeat, jobs: usize) -> anyhow::Result<Self> {
        let api = onbeat.api();
        let groups = 0..jobs / JOBS_IN_A_GROUP;
        api.post("/apply", definitions(jobs, None)).await?;
        let executors = try_join_all(groups.clone().map(|group| link(onbeat, group))).await?;
        let job_ids = ids(api, "/jobs?", (0..jobs).map(job_name)).await?;
        let group_ids = ids(api, "/groups?", groups.clone().map(group_name)).await?;

        // A schedule with a delay fires as soon as it is set, which gives the jobs their first runs.
        api.post(
            "/apply",
            definitions(jobs, Some(&|_| json!({"delay": "1d"}))),
        )
        .await?;
        let mut runs = (0..jobs)
            .filter(|job| ![ENDLESS, SCRIPT].contains(&(job % POSITIONS)))
            .count();
        await_runs(api, runs).await?;
        let definitions = definitions(jobs, Some(&daily_schedule));
        api.post("/apply", definitions.clone()).await?;

        let mut users = Vec::new();
        let mut holds = Vec::new();
        let mut chains = Vec::new();
        let mut addresses = Vec::new();
        let mut fan_outs = Vec::new();
        for group in groups {
            let name = group_name(group);
            let job = |position: usize| job_ids[group * JOBS_IN_A_GROUP + position];
            let user = json!({"name": format!("user-{group}"), "password": onbeat.site.token, "grants": [{"group": name, "role": "editor"}]});
            users.push(create(api, "/users", user).await?);
            holds.push(
                create(
                    api,
                    "/holds",
                    json!({"job": job(HELD), "reason": "Under repair"}),
                )
                .await?,
            );
            create(
                api,
                "/silences",
                json!({"job": job(FAILING), "duration": "1d"}),
            )
            .await?;
            let secret = format!("/groups/{}/secrets/DB_PASSWORD", group_ids[group]);
            api.call::<Value>("PUT", &secret, json!({"value": onbeat.site.token}))
                .await?;
            let with_executors = api.get(&format!("/groups/{}", group_ids[group])).await?;
            addresses.push(with_executors["executors"][0]["address"].to_string());
            let of_join = api
                .all::<Identified>(&format!("/runs?job={}&", job(JOIN)))
                .await?;
            chains.extend(of_join.iter().map(|run| run.id));
            runs += onbeat.backfill(job(PLAIN), BACKFILLED_DAYS).await?;
            let timers = json!({"items": timers("order")});
            api.post(&format!("/jobs/{}/timers", job(PLAIN)), timers)
                .await?;
            fan_outs
                .push(create(api, &format!("/jobs/{}/trigger", job(FAN_OUT)), json!({})).await?);
            runs += 1;
        }
        await_runs(api, runs).await?;

        api.call::<Value>(
            "PUT",
            "/sign-in/rules",
            json!({"rules": sign_in_rules(group_ids.len(), None)}),
        )
        .await?;
        let alarms = api.all::<Identified>("/alarms?").await?;
        let in_each_group = |position| job_ids.iter().skip(position).step_by(JOBS_IN_A_GROUP);
        let left_out = HashSet::<_>::from_iter(in_each_group(HELD).chain(in_each_group(FAN_OUT)));
        let mut succeeded = api.all::<JobsRun>("/runs?state=succeeded&").await?;
        succeeded.retain(|run| !left_out.contains(&run.job));
        Ok(Self {
            jobs: job_ids,
            groups: group_ids,
            users,
            holds,
            addresses,
            alarms: alarms.iter().map(|alarm| alarm.id).collect(),
            runs: succeeded.iter().map(|run| run.id).collect(),
            chains,
            fan_outs,
            random: StdRng::seed_from_u64(SEED),
            draws: 0,
            unused_port: onbeat_rig::free_port(),
            files: write_files(&definitions)?,
            _executors: executors,
        })
    }

    /// Gives values for the placeholders of `table.txt`.
    pub fn draw(&mut self) -> Inputs {
        self.draws += 1;
        let random = &mut self.random;
        let first = random.random_range(0..self.jobs.len() / POSITIONS) * POSITIONS;
        let plain = first + random.random_range(PLAIN..POSITIONS);
        let group = first / JOBS_IN_A_GROUP;
        let day = random.random_range(10..BACKFILLED_DAYS);
        let file = |name| self.files.path().join(name).display().to_string();
        let inputs = [
            ("new-name", format!("new-{}", self.draws)),
            ("word", any(random, &WORDS)),
            ("zone", any(random, &ZONES)),
            ("cron", daily_cron(random.random_range(0..1000))),
            ("day", days_ago(day)),
            ("week-later", days_ago(day - 7)),
            ("today", days_ago(0)),
            (
                "offset",
                random.random_range(0..self.jobs.len() / 2).to_string(),
            ),
            ("group", group_name(group)),
            ("group-id", self.groups[group].to_string()),
            ("calendar", calendar_name(group)),
            ("tag", tag_name(group)),
            ("user", self.users[group].to_string()),
            ("hold", self.holds[group].to_string()),
            ("executor", self.addresses[group].clone()),
            ("job", self.jobs[plain].to_string()),
            ("job-name", job_name(plain)),
            ("batch", format!("batch={plain}")),
            (
                "unused-url",
                format!("http://127.0.0.1:{}/", self.unused_port),
            ),
            (
                "new-rules",
                sign_in_rules(self.groups.len(), Some(format!("new-{}", self.draws))).to_string(),
            ),
            (
                "busy-job",
                self.jobs[group * JOBS_IN_A_GROUP + PLAIN].to_string(),
            ),
            ("busy-job-name", job_name(group * JOBS_IN_A_GROUP + PLAIN)),
            (
                "timer",
                format!("order-{}", random.random_range(0..TIMERS_IN_A_GROUP)),
            ),
            (
                "new-timers",
                timers(&format!("new-{}", self.draws)).to_string(),
            ),
            ("fan-out", self.fan_outs[group].to_string()),
            (
                "item",
                format!("district-{}", random.random_range(0..ITEMS)),
            ),
            ("failing-job", self.jobs[first + FAILING].to_string()),
            ("endless-job", self.jobs[first + ENDLESS].to_string()),
            ("script-job", self.jobs[first + SCRIPT].to_string()),
            ("join-job", self.jobs[first + JOIN].to_string()),
            ("parent-name", job_name(first + PARENT)),
            (
                "group-jobs",
                json!(self.jobs[group * JOBS_IN_A_GROUP..][..JOBS_IN_A_GROUP]).to_string(),
            ),
            ("run", any(random, &self.runs)),
            ("chain", any(random, &self.chains)),
            ("alarm", any(random, &self.alarms)),
            ("jobs-file", file("jobs.yaml")),
            ("crontab-file", file("crontab")),
            ("holidays-file", file("holidays.ics")),
            ("secret-file", file("secret")),
            ("overlay-file", file("overlay.yaml")),
        ];
        Inputs(BTreeMap::from(inputs))
    }
}

fn any(random: &mut StdRng, among: &[impl ToString]) -> String {
    among[random.random_range(0..among.len())].to_string()
}

fn group_name(group: usize) -> String {
    format!("team-{group}")
}

fn calendar_name(group: usize) -> String {
    format!("office-{group}")
}

/// All jobs of one group have this tag.
fn tag_name(group: usize) -> String {
    format!("project-{group}")
}

fn job_name(job: usize) -> String {
    format!("{}-{job}", WORDS[job / 3 % WORDS.len()])
}

/// The timers are due a minute apart, from tomorrow on.
fn timers(prefix: &str) -> Value {
    let timer = |index| json!({"key": format!("{prefix}-{index}"), "in": 86_400 + 60 * index});
    (0..TIMERS_IN_A_GROUP).map(timer).collect()
}

/// Gives a rule for each group, and one more if that is named.
fn sign_in_rules(groups: usize, further: Option<String>) -> Value {
    let rule = |directory_group, group| json!({"directory_group": directory_group, "grants": [{"group": group_name(group), "role": "editor"}]});
    let of_groups = (0..groups).map(|group| rule(group_name(group), group));
    of_groups.chain(further.map(|name| rule(name, 0))).collect()
}

fn daily_schedule(job: usize) -> Value {
    let calendar = (job % POSITIONS == WITH_CALENDAR).then(|| calendar_name(job / JOBS_IN_A_GROUP));
    json!({"cron": daily_cron(job), "zone": ZONES[job / POSITIONS % ZONES.len()], "calendar": calendar})
}

/// Without `schedule` for each job's index, no job has one.
fn definitions(jobs: usize, schedule: Option<&dyn Fn(usize) -> Value>) -> Value {
    let job = |index: usize| {
        let first = index - index % POSITIONS;
        let mut job = json!({
            "group": group_name(index / JOBS_IN_A_GROUP),
            "name": job_name(index),
            "owner": format!("user-{}", index / JOBS_IN_A_GROUP),
            "tags": ["nightly", tag_name(index / JOBS_IN_A_GROUP)],
            "task": {"handler": if index % POSITIONS == FAILING { "fail" } else { "work" }},
            "params": format!("day=${{scheduled:yyyy-MM-dd}},batch={index}"),
        });
        match index % POSITIONS {
            ENDLESS => job["task"] = json!({"handler": "wait"}),
            SCRIPT => job["task"] = json!({"script": {"language": "shell", "source": "echo Done"}}),
            CHILD => job["after"] = json!([job_name(first + PARENT)]),
            JOIN => {
                job["after"] = json!([job_name(first + PARENT), job_name(first + CHILD)]);
                job["join"] = json!("all");
            }
            _ => job["schedule"] = json!(schedule.map(|schedule| schedule(index))),
        }
        if index % JOBS_IN_A_GROUP == FAN_OUT {
            job["task"] = json!({"handler": "list"});
            job["fan_out"] = json!({"task": {"handler": "work"}});
        }
        job
    };
    let calendar = |group| {
        let holidays = Vec::from_iter((0..30).map(|holiday| days_ago(holiday * 11)));
        json!({"name": calendar_name(group), "weekdays": ["mon", "tue", "wed", "thu", "fri"], "excluded": holidays})
    };
    let group = |group| json!({"name": group_name(group), "scripts": true});
    let groups = 0..jobs / JOBS_IN_A_GROUP;
    json!({
        "calendars": Value::from_iter(groups.clone().map(calendar)),
        "jobs": Value::from_iter((0..jobs).map(job)),
        "groups": Value::from_iter(groups.map(group)),
    })
}

async fn link(onbeat: &Onbeat, group: usize) -> anyhow::Result<Executor> {
    let work = async |run: Run| {
        for step in 0..1 + run.job_id() % 9 {
            run.log(format!("Step {step} has finished, with {}.", run.params()));
        }
        Ok(())
    };
    let fail = async |run: Run| {
        run.log("Connecting to the ledger.");
        Err::<(), _>("The ledger is closed.".into())
    };
    let list = async |run: Run| {
        let item = |index: usize| Item::new(format!("district-{index}"), index.to_string());
        run.emit((0..ITEMS).map(item)).await?;
        Ok(())
    };
    let wait = async |run: Run| {
        run.cancelled().await;
        Ok(())
    };
    let builder = onbeat.endpoint().builder(&group_name(group)).name("worker");
    Ok(builder
        .handler("work", work)
        .handler("fail", fail)
        .handler("wait", wait)
        .handler("list", list)
        .start()
        .await?)
}

async fn create(api: &Api, path: &str, body: Value) -> anyhow::Result<i64> {
    Ok(api.call::<Identified>("POST", path, body).await?.id)
}

/// Looks the names up in a list.
async fn ids(
    api: &Api,
    list: &str,
    names: impl Iterator<Item = String>,
) -> anyhow::Result<Vec<i64>> {
    let listed = api.all::<Named>(list).await?;
    let ids: HashMap<_, _> = listed
        .into_iter()
        .map(|item| (item.name, item.id))
        .collect();
    names
        .map(|name| ids.get(&name).copied().context(name))
        .collect()
}

async fn await_runs(api: &Api, runs: usize) -> anyhow::Result<()> {
    let have_ended =
        async || (api.totals().await.ok()?.values().sum::<u64>() >= runs as u64).then_some(());
    eventually(&format!("{runs} runs to end"), have_ended).await
}

fn write_files(definitions: &Value) -> anyhow::Result<TempDir> {
    let entry = |line| format!("{} 3 * * * /opt/tasks/{}\n", line % 60, job_name(line));
    let event = |holiday: u64| {
        let day = days_ago(holiday * 11).replace('-', "");
        format!(
            "BEGIN:VEVENT\r\nUID:{day}\r\nDTSTART;VALUE=DATE:{day}\r\nSUMMARY:Holiday\r\nEND:VEVENT\r\n"
        )
    };
    let events = String::from_iter((0..30).map(event));
    let files = [
        ("jobs.yaml", serde_json::to_string_pretty(definitions)?),
        ("crontab", (0..100).map(entry).collect()),
        ("secret", "a password from a file".to_owned()),
        (
            "overlay.yaml",
            json!({"jobs": [{"group": group_name(0), "name": job_name(PLAIN), "retries": 7}]})
                .to_string(),
        ),
        (
            "holidays.ics",
            format!("BEGIN:VCALENDAR\r\nVERSION:2.0\r\n{events}END:VCALENDAR\r\n"),
        ),
    ];
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text)?;
    }
    Ok(folder)
}
