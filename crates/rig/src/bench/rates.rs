//! Measures how punctually the runs of jobs that fire every second arrive.

use std::fmt;
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::try_join_all;
use onbeat_executor::{Executor, Run};
use onbeat_rig::Kind;
use serde_json::json;
use tokio::time::sleep;

use crate::arrivals::{Arrivals, Punctuality, wait_until};
use crate::executors::{Endpoint, HANDLER};
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::peers::{Jobs, Peer};
use crate::rounds::{median, repeat};
use crate::targeting;
use crate::thread::Thread;
use crate::usage::Usage;

const GROUP: &str = "measured";
const WARM_UP: Duration = Duration::from_secs(3);
/// A scheduler that starts less than this share of the runs that fall due is falling behind.
const MIN_STARTED_SHARE: f64 = 0.95;
/// With more, these peers take minutes to set up or to work off one burst.
const MAX_JOBS_OF_JAVA_PEERS: usize = 1000;
/// With fewer, a tenth of a burst's lateness is too little to measure.
const MIN_JOBS_WITH_LABELS: usize = 1000;
/// The periods that a peer may be given, in seconds. Each divides a minute, so that a cron can say it.
const PERIODS: [u32; 7] = [2, 3, 5, 10, 20, 30, 60];

#[derive(Clone, Copy, PartialEq)]
pub struct Trial {
    pub jobs: usize,
    is_spread: bool,
    pub transport: Transport,
    database: Kind,
    servers: usize,
    pub variant: Option<Variant>,
    seconds: u32,
    /// The seconds from one firing to the next. Only a peer that falls behind is given more than one.
    period: u32,
}

/// Which scheduler sends the runs, and over which protocol.
#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Peer(Peer),
    Xxl,
    Link,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    /// Every run has a shard on each of three executors.
    Broadcast,
    /// Every job asks for two labels, which one of two executors has. On the link, it also names two secrets.
    LabelsAndSecrets,
    /// Another 1,000 jobs for each of two executors: one answers no request, and the other ends no run.
    Hanging,
    /// Another group has 1,000 executors on the link, which share 100 jobs.
    ManyExecutors,
}

pub struct Outcome {
    pub trial: Trial,
    /// A scheduler that falls ever further behind has none.
    pub punctuality: Option<Punctuality>,
    rate: f64,
    cpu: Duration,
    memory: f64,
    statements: Option<f64>,
}

const BURST: Trial = Trial {
    jobs: 5000,
    is_spread: false,
    transport: Transport::Link,
    database: Kind::Sqlite,
    servers: 1,
    variant: None,
    seconds: 10,
    period: 1,
};
const SPREAD: Trial = Trial {
    is_spread: true,
    ..BURST
};

pub fn bursts() -> Vec<Trial> {
    let mut trials = Vec::new();
    for jobs in [100, 200, 1000, 5000, 10_000] {
        let by = |transport| Trial {
            jobs,
            transport,
            ..BURST
        };
        if jobs <= MAX_JOBS_OF_JAVA_PEERS {
            trials.extend(
                [Peer::Quartz, Peer::ElasticJob, Peer::XxlJob]
                    .map(Transport::Peer)
                    .map(by),
            );
        }
        trials.extend(
            [
                Transport::Peer(Peer::RatchJob),
                Transport::Xxl,
                Transport::Link,
            ]
            .map(by),
        );
        if jobs >= MIN_JOBS_WITH_LABELS {
            trials.extend([Transport::Xxl, Transport::Link].map(|transport| Trial {
                variant: Some(Variant::LabelsAndSecrets),
                ..by(transport)
            }));
        }
    }
    trials.push(Trial {
        jobs: 300,
        variant: Some(Variant::Broadcast),
        ..BURST
    });
    trials
}

pub fn spread() -> Vec<Trial> {
    let beside = |variant| Trial {
        variant: Some(variant),
        ..SPREAD
    };
    vec![
        Trial {
            transport: Transport::Xxl,
            ..SPREAD
        },
        SPREAD,
        beside(Variant::Hanging),
        beside(Variant::ManyExecutors),
    ]
}

pub fn clusters() -> Vec<Trial> {
    let sites = [Kind::Postgres, Kind::Mysql]
        .into_iter()
        .flat_map(|database| [(database, 1), (database, 3)]);
    let loads = |(database, servers)| {
        [
            Trial {
                transport: Transport::Xxl,
                ..BURST
            },
            SPREAD,
        ]
        .map(|load| Trial {
            database,
            servers,
            jobs: 2000,
            ..load
        })
    };
    // This one takes all the processors that a small machine has, which must cost no server its lease.
    let heavy = Trial {
        database: Kind::Postgres,
        servers: 3,
        jobs: 20_000,
        seconds: 30,
        ..BURST
    };
    sites.flat_map(loads).chain([heavy]).collect()
}

pub fn sustained() -> Vec<Trial> {
    let rates = [
        (Kind::Sqlite, 60_000),
        (Kind::Postgres, 25_000),
        (Kind::Mysql, 8000),
    ];
    let long = rates.map(|(database, jobs)| Trial {
        database,
        jobs,
        seconds: 300,
        ..BURST
    });
    long.into_iter()
        .chain([Trial {
            jobs: 60_000,
            seconds: 20,
            ..SPREAD
        }])
        .collect()
}

/// Prints a table as it goes.
pub async fn measure(options: &Options, trials: Vec<Trial>) -> anyhow::Result<Vec<Outcome>> {
    println!(
        "| Load | Runs a second | Median | p99 | Worst | CPU for a run | Peak memory | SQL for a run | Lost | Doubled |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    let mut outcomes = Vec::new();
    let mut unchecked = Vec::new();
    for trial in trials
        .into_iter()
        .filter(|trial| trial.to_string().contains(&options.matching))
    {
        let trial = Trial {
            seconds: options.seconds.unwrap_or(trial.seconds),
            jobs: options.jobs.unwrap_or(trial.jobs),
            ..trial
        };
        let is_measured = |outcome: &Outcome| outcome.trial == trial;
        let is_missing =
            matches!(trial.transport, Transport::Peer(peer) if peer.files(options).is_none());
        if is_missing || outcomes.iter().any(is_measured) {
            continue;
        }
        let mut next = Some(trial);
        while let Some(trial) = next {
            let rounds = match repeat(options, async || trial.run(options).await).await {
                // A peer that cannot be set up in time must not cost the other rows.
                Err(error) if trial.transport.is_peer() => {
                    println!("| {trial} | not measured | | | | | | | | |");
                    eprintln!("{error:#}");
                    break;
                }
                rounds => rounds?,
            };
            let fell_behind = rounds.iter().any(|round| round.punctuality.is_none());
            if fell_behind && !trial.transport.is_peer() {
                unchecked.push(trial.to_string());
            }
            let outcome = Outcome::of_rounds(&rounds);
            println!("{outcome}");
            next = outcome.slower_trial();
            outcomes.push(outcome);
        }
    }
    let ours = outcomes
        .iter()
        .filter(|outcome| !outcome.trial.transport.is_peer());
    ours.filter_map(|outcome| outcome.punctuality)
        .try_for_each(Punctuality::require_exactly_once)?;
    ensure!(
        unchecked.is_empty(),
        "Onbeat fell behind or lost runs in a round of {unchecked:?}"
    );
    Ok(outcomes)
}

impl Outcome {
    /// The lateness of a peer that falls behind only says how long it has run. So it is measured again, with about
    /// twice as long between two bursts as it needs for one.
    fn slower_trial(&self) -> Option<Trial> {
        if self.punctuality.is_some() || !self.trial.transport.is_peer() {
            return None;
        }
        let needed = self.trial.jobs as f64 / self.rate;
        let is_enough =
            |period: &u32| *period > self.trial.period && f64::from(*period) >= 2.0 * needed;
        let period = PERIODS.into_iter().find(is_enough)?;
        Some(Trial {
            period,
            seconds: self.trial.seconds.max(2 * period),
            ..self.trial
        })
    }

    fn of_rounds(rounds: &[Self]) -> Self {
        let kept_up = Vec::from_iter(rounds.iter().filter_map(|round| round.punctuality));
        Self {
            trial: rounds[0].trial,
            punctuality: (2 * kept_up.len() > rounds.len())
                .then(|| Punctuality::of_rounds(&kept_up)),
            rate: median(rounds, |round| round.rate),
            cpu: median(rounds, |round| round.cpu),
            memory: median(rounds, |round| round.memory),
            statements: median(rounds, |round| round.statements),
        }
    }
}

impl Trial {
    async fn run(self, options: &Options) -> anyhow::Result<Outcome> {
        match self.transport {
            Transport::Peer(peer) => self.on_peer(peer, options).await,
            Transport::Xxl | Transport::Link => {
                self.on_onbeat(Onbeat::prepare(&options.server, self.database, self.servers).await?)
                    .await
            }
        }
    }

    async fn on_peer(self, peer: Peer, options: &Options) -> anyhow::Result<Outcome> {
        let arrivals = Arrivals::every(self.period);
        let jobs = Jobs {
            count: self.jobs,
            cron: format!("0/{} * * * * ?", self.period),
            arrivals: &arrivals,
        };
        let running = peer.start(options, &jobs).await?;
        // The first burst costs a peer more than later ones, and must be over before the measurement begins.
        let two_periods = Duration::from_secs(2 * u64::from(self.period));
        sleep(peer.warm_up().max(two_periods)).await;
        self.observe(&arrivals, &Usage::of([&running.scheduler]))
            .await
    }

    async fn on_onbeat(self, onbeat: Onbeat) -> anyhow::Result<Outcome> {
        onbeat.start().await?;
        let endpoint = onbeat.endpoint();
        let arrivals = Arrivals::default();
        let mut settings = json!({});
        let mut threads = Vec::new();
        let mut linked = Vec::new();
        if self.variant == Some(Variant::LabelsAndSecrets) {
            match self.transport {
                Transport::Xxl => threads
                    .extend(targeting::listening(&onbeat, GROUP, &arrivals, &mut settings).await?),
                _ => linked
                    .extend(targeting::linked(&onbeat, GROUP, &arrivals, &mut settings).await?),
            }
        } else if self.transport == Transport::Xxl {
            threads.push(endpoint.listen(GROUP, Some(&arrivals)).await?);
            settings["params"] = json!(if self.is_spread {
                "${scheduled:unix_ms}"
            } else {
                ""
            });
        } else {
            for _ in 0..self.shards() {
                linked.push(endpoint.link(GROUP, &arrivals).await?);
            }
        }
        match self.variant {
            Some(Variant::Broadcast) => settings["route"] = json!("broadcast"),
            Some(Variant::Hanging) => {
                add_hanging_executors(&onbeat, &mut threads, &mut linked).await?
            }
            Some(Variant::ManyExecutors) => {
                threads.push(start_many_executors(endpoint).await?);
                onbeat.load("crowd", 100, true, json!({})).await?;
            }
            Some(Variant::LabelsAndSecrets) | None => {}
        }
        onbeat
            .load(GROUP, self.jobs, self.is_spread, settings)
            .await?;
        let before = onbeat.metrics().await?;
        sleep(WARM_UP).await;
        let outcome = self.observe(&arrivals, &onbeat.usage()).await?;
        let after = onbeat.metrics().await?;
        let takeovers = after.sum("server_leases_lost_total", "");
        ensure!(
            takeovers == 0.0,
            "{takeovers} servers were taken over while they were alive:\n{outcome}"
        );
        if outcome.punctuality.is_none() {
            return Ok(outcome);
        }
        let ended = |label| after.sum("runs_total", label) - before.sum("runs_total", label);
        let all = ended(r#"group="measured""#);
        let succeeded = ended(r#"group="measured",state="succeeded""#);
        ensure!(
            all == succeeded && all > 0.0,
            "of {all} runs that were recorded, {succeeded} succeeded:\n{outcome}"
        );
        let started = arrivals.total() / self.shards() as u64;
        onbeat.await_successes(started).await?;
        Ok(Outcome {
            statements: Some((after.statements() - before.statements()) / ended("")),
            ..outcome
        })
    }

    async fn observe(self, arrivals: &Arrivals, usage: &Usage) -> anyhow::Result<Outcome> {
        let window = arrivals.watch_next(self.seconds);
        // Read just before a burst, and not in the middle of one.
        wait_until(window.start * 1000 - 20).await;
        usage.forget_peak()?;
        let cpu = usage.cpu()?;
        let total = arrivals.total();
        wait_until(window.end * 1000 - 20).await;
        let cpu = usage.cpu()? - cpu;
        let runs = (arrivals.total() - total).max(1) as f64;
        let memory = usage.peak_memory()?;
        let seconds = (window.end - window.start) as f64;
        let rate = runs / seconds;
        let due = (self.jobs * self.shards()) as f64 * seconds / f64::from(self.period);
        let mut punctuality = None;
        if runs.min(due) >= MIN_STARTED_SHARE * runs.max(due) {
            let seen = arrivals.await_punctuality(self.jobs * self.shards()).await;
            // A peer that has started enough runs may have started older ones. Onbeat must lose none.
            let is_behind =
                self.transport.is_peer() && due - (seen.lost as f64) < MIN_STARTED_SHARE * due;
            punctuality = (!is_behind).then_some(seen);
        }
        Ok(Outcome {
            trial: self,
            punctuality,
            rate,
            cpu: cpu.div_f64(runs),
            memory,
            statements: None,
        })
    }

    fn shards(self) -> usize {
        if self.variant == Some(Variant::Broadcast) {
            3
        } else {
            1
        }
    }
}

async fn add_hanging_executors(
    onbeat: &Onbeat,
    threads: &mut Vec<Thread>,
    linked: &mut Vec<Executor>,
) -> anyhow::Result<()> {
    threads.push(onbeat.endpoint().listen("silent", None).await?);
    let endless = |_: Run| std::future::pending::<Result<(), _>>();
    linked.push(
        onbeat
            .endpoint()
            .builder("endless")
            .handler(HANDLER, endless)
            .start()
            .await?,
    );
    onbeat.load("silent", 1000, true, json!({})).await?;
    onbeat.load("endless", 1000, true, json!({})).await
}

async fn start_many_executors(endpoint: Endpoint) -> anyhow::Result<Thread> {
    let unwatched = Arrivals::default();
    Thread::start(async move || {
        try_join_all((0..1000).map(|_| endpoint.link("crowd", &unwatched))).await
    })
    .await
}

impl Transport {
    fn is_peer(self) -> bool {
        matches!(self, Self::Peer(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Peer(peer) => peer.name(),
            Self::Xxl => "Onbeat, XXL-JOB's protocol",
            Self::Link => "Onbeat, native link",
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}, {}",
            self.jobs,
            if self.is_spread { "spread" } else { "at once" },
            self.transport.name()
        )?;
        if self.period > 1 {
            write!(f, ", every {} s", self.period)?;
        }
        if self.database != Kind::Sqlite {
            write!(f, ", {} on {}", self.servers, self.database)?;
        }
        f.write_str(match self.variant {
            None => "",

            Some(Variant::Broadcast) => ", broadcast to 3",
            Some(Variant::LabelsAndSecrets) if self.transport == Transport::Xxl => ", with labels",
            Some(Variant::LabelsAndSecrets) => ", with labels and secrets",
            Some(Variant::Hanging) => ", beside hanging executors",
            Some(Variant::ManyExecutors) => ", beside 1000 executors",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            trial,
            rate,
            cpu,
            memory,
            ..
        } = self;
        let (lateness, faults) = match self.punctuality {
            Some(Punctuality {
                median,
                p99,
                worst,
                lost,
                doubled,
            }) => (
                format!("{median:.1?} | {p99:.1?} | {worst:.1?}"),
                format!("{lost} | {doubled}"),
            ),
            None => ("falls behind | |".to_owned(), "|".to_owned()),
        };
        let statements = self
            .statements
            .map(|each| format!("{each:.3}"))
            .unwrap_or_default();
        write!(
            f,
            "| {trial} | {rate:.0} | {lateness} | {cpu:.0?} | {memory:.0} MB | {statements} | {faults} |"
        )
    }
}
