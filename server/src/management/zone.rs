//! What stands for the zone of XXL-JOB's server, which no request names.

use chrono_tz::Tz;
use onbeat_model::{Refusal, parse_zone};
use onbeat_scheduler::Scheduler;

#[derive(Clone, Copy)]
pub struct Zone {
    chosen: Option<Tz>,
    of_machine: Tz,
}

impl Zone {
    pub fn new(chosen: Option<Tz>) -> Self {
        Self { chosen, of_machine: of_machine().unwrap_or(Tz::UTC) }
    }

    /// Asked for each call, since an import may come at any time and through any server.
    pub async fn current(self, scheduler: &Scheduler) -> Result<Tz, Refusal> {
        match self.chosen {
            Some(zone) => Ok(zone),
            None => Ok(scheduler.imported_zone().await?.unwrap_or(self.of_machine)),
        }
    }
}

/// As for a JVM, `TZ` comes first. It is how a container is usually given its zone.
fn of_machine() -> Option<Tz> {
    let named = std::env::var("TZ").ok().and_then(|name| parse_zone(name.trim_start_matches(':')).ok());
    named.or_else(|| parse_zone(&iana_time_zone::get_timezone().ok()?).ok())
}
