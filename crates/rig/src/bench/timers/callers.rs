//! Callers that set numbered timers as fast as the server answers. Each waits for its reply.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use chrono::{DateTime, SecondsFormat};
use futures_util::future::try_join_all;
use onbeat_executor::{Timer, Timers};

use super::timer_job::{TimerJob, params};
use crate::arrivals::Arrivals;
use crate::connection::Connection;
use crate::ledger::Ledger;

#[derive(Clone, Copy)]
pub struct Callers {
    pub count: usize,
    /// How many timers one call sets.
    pub batch: usize,
    pub keys: Keys,
    pub interface: Interface,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    /// Order numbers, each of which sorts after the last.
    Rising,
    /// UUIDs, which come in no order that would suit an index.
    Random,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Rest,
    /// All callers share the link of one executor, as in a service.
    Link,
}

#[derive(Clone, Copy)]
pub enum Until {
    Count(usize),
    Elapsed(Duration),
}

/// The timers with the numbers below `count` were acknowledged.
pub struct Acknowledged {
    pub count: usize,
    pub took: Duration,
    /// How long each call took.
    pub replies: Vec<Duration>,
}

enum Caller {
    Rest(Connection),
    Link(Timers),
}

impl Callers {
    pub const BATCHES: Self = Self {
        count: 4,
        batch: 1000,
        keys: Keys::Rising,
        interface: Interface::Rest,
    };
    pub const SINGLE: Self = Self {
        count: 64,
        batch: 1,
        ..Self::BATCHES
    };

    /// `due` gives the Unix millisecond for a timer's number.
    pub async fn set(
        self,
        job: &TimerJob<'_>,
        until: Until,
        due: impl Fn(usize) -> i64,
    ) -> anyhow::Result<Acknowledged> {
        let executor = match self.interface {
            Interface::Rest => None,
            Interface::Link => Some(job.link(&Ledger::new(0)?, &Arrivals::default()).await?),
        };
        let mut callers = Vec::new();
        for _ in 0..self.count {
            callers.push(match &executor {
                None => Caller::Rest(Connection::open(&job.endpoint).await?),
                Some(executor) => Caller::Link(executor.timers(job.name)),
            });
        }
        let next_number = Cell::new(0);
        let began = Instant::now();
        let take_numbers = || {
            let first = next_number.get();
            let end = match until {
                Until::Count(count) => count.min(first + self.batch),
                Until::Elapsed(duration) if began.elapsed() < duration => first + self.batch,
                Until::Elapsed(_) => first,
            };
            next_number.set(end);
            (first < end).then_some(first..end)
        };
        let call = async |mut caller: Caller| {
            let mut replies = Vec::new();
            while let Some(numbers) = take_numbers() {
                let sent = Instant::now();
                match &mut caller {
                    Caller::Rest(connection) => {
                        self.over_rest(connection, job.id, numbers, &due).await?
                    }
                    Caller::Link(timers) => self.over_link(timers, numbers, &due).await?,
                }
                replies.push(sent.elapsed());
            }
            anyhow::Ok(replies)
        };
        let replies = try_join_all(callers.into_iter().map(call)).await?;
        let took = began.elapsed();
        if let Some(executor) = executor {
            executor.shutdown().await;
        }
        Ok(Acknowledged {
            count: next_number.get(),
            took,
            replies: replies.concat(),
        })
    }

    async fn over_rest(
        self,
        connection: &mut Connection,
        job: i64,
        numbers: Range<usize>,
        due: impl Fn(usize) -> i64,
    ) -> anyhow::Result<()> {
        let fields = |number| {
            let due = due(number);
            let at = DateTime::from_timestamp_millis(due)
                .unwrap_or_default()
                .to_rfc3339_opts(SecondsFormat::Millis, true);
            format!(r#""at":"{at}","params":"{}""#, params(number, due))
        };
        if self.batch == 1 {
            let path = format!("/jobs/{job}/timers/{}", self.keys.of(numbers.start));
            connection
                .rest("PUT", &path, format!("{{{}}}", fields(numbers.start)))
                .await?;
        } else {
            let item =
                |number| format!(r#"{{"key":"{}",{}}}"#, self.keys.of(number), fields(number));
            let body = format!(
                r#"{{"items":[{}]}}"#,
                Vec::from_iter(numbers.map(item)).join(",")
            );
            connection
                .rest("POST", &format!("/jobs/{job}/timers"), body)
                .await?;
        }
        Ok(())
    }

    async fn over_link(
        self,
        timers: &Timers,
        numbers: Range<usize>,
        due: impl Fn(usize) -> i64,
    ) -> anyhow::Result<()> {
        let timer = |number| {
            let due = due(number);
            let at = DateTime::from_timestamp_millis(due).unwrap_or_default();
            Timer::at(self.keys.of(number), at).params(params(number, due))
        };
        if self.batch == 1 {
            timers.set(timer(numbers.start)).await?;
        } else {
            timers.set_many(numbers.map(timer)).await?;
        }
        Ok(())
    }
}

impl Acknowledged {
    pub fn rate(&self) -> f64 {
        self.count as f64 / self.took.as_secs_f64()
    }
}

impl Keys {
    pub fn of(self, number: usize) -> String {
        match self {
            Self::Rising => format!("order-{number:010}"),
            Self::Random => {
                let high = scramble(number as u64 + 1);
                let low = scramble(high);
                format!(
                    "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
                    high >> 32,
                    (high >> 16) & 0xffff,
                    high & 0xffff,
                    low >> 48,
                    low & 0xffff_ffff_ffff
                )
            }
        }
    }
}

/// Every step can be undone, so no two numbers give the same result.
fn scramble(number: u64) -> u64 {
    (0..3).fold(number, |mixed, _| {
        (mixed ^ (mixed >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rising => "rising keys",
            Self::Random => "random keys",
        })
    }
}

impl fmt::Display for Callers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            count,
            batch,
            keys,
            interface,
        } = self;
        let manner = if *batch == 1 {
            "singly".to_owned()
        } else {
            format!("in batches of {batch}")
        };
        let interface = match interface {
            Interface::Rest => "REST",
            Interface::Link => "the link",
        };
        write!(
            f,
            "{manner} from {count} callers, with {keys}, over {interface}"
        )
    }
}
