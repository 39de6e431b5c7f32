use std::collections::{BTreeMap, HashSet};

use chrono_tz::Tz;
use onbeat_model::{DayTotal, Edge, PurgeRequest, Purged, Refusal, Subject, TotalsQuery, parse_instant};

use super::{Caller, Scheduler, groups};
use crate::pruner::{self, Cutoff};
use crate::store::{history, jobs};

impl Scheduler {
    /// The days on which any run ended, oldest first.
    pub async fn daily_totals(&self, _: &Caller, query: &TotalsQuery) -> Result<Vec<DayTotal>, Refusal> {
        let (zone, from, to) = query.range(self.now())?;
        let db = self.0.store.read().await?;
        let group = groups::filter_by(&db, &query.group).await?;
        let mut days = BTreeMap::<_, BTreeMap<_, u64>>::new();
        for (since, state, runs) in history::totals(&db, group, from, to).await? {
            if runs > 0 {
                *days
                    .entry(since.with_timezone(&zone).date_naive())
                    .or_default()
                    .entry(state)
                    .or_default() += runs;
            }
        }
        Ok(days.into_iter().map(|(day, runs)| DayTotal { day, runs }).collect())
    }

    /// Removes ended runs whatever their retention. Open runs and the daily totals stay.
    pub async fn purge_runs(&self, caller: &Caller, request: &PurgeRequest) -> Result<Purged, Refusal> {
        let mut zone = Tz::UTC;
        if let Some(id) = request.job {
            let job =
                jobs::get(&self.0.store.read().await?, id).await?.ok_or(Refusal::NotFound(Subject::Job))?;
            zone = job.spec.schedule.map_or(zone, |schedule| schedule.zone);
        }
        let before = parse_instant(&request.before, zone, Edge::Start).map_err(|flaw| flaw.at("before"))?;
        let subject = request.job.map_or_else(String::new, |job| job.to_string());
        self.record(self.audit(caller, "runs.purge", subject).after(request)).await?;
        let cutoff = Cutoff { runs: before, failures: before };
        Ok(Purged { removed: pruner::remove(&self.0.store, request.job, cutoff, &HashSet::new()).await? })
    }
}
