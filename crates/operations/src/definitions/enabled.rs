//! Decides whether an apply starts or stops a job.
//!
//! People and `pause_after` stop jobs too, and an apply must not undo that. So a definition's
//! `enabled` counts only when it differs from what the last apply declared.

use onbeat_model::JobId;
use onbeat_records::JobRecord;
use onbeat_store::{self as store, Db};

/// What an apply has declared of its jobs, and where it has left them otherwise.
#[derive(Default)]
pub(super) struct Declarations {
    /// The jobs for which the last apply declared something else, or nothing.
    newly_enabled: Vec<JobId>,
    newly_disabled: Vec<JobId>,
    pub left_stopped: Vec<String>,
    pub left_started: Vec<String>,
}

impl Declarations {
    /// Notes what is declared of a job that exists, and returns whether it is to be started after
    /// the apply.
    pub fn settle(&mut self, old: &JobRecord, declared: bool) -> bool {
        let enabled = match old.applied_enabled {
            Some(last) if last == declared => old.spec.enabled,
            Some(_) => declared,
            None => old.spec.enabled && declared,
        };
        if old.applied_enabled != Some(declared) {
            self.add(old.id, declared);
        }
        match (declared, enabled) {
            (true, false) => self.left_stopped.push(old.spec.path()),
            (false, true) => self.left_started.push(old.spec.path()),
            _ => {}
        }
        enabled
    }

    fn add(&mut self, job: JobId, declared: bool) {
        if declared {
            self.newly_enabled.push(job);
        } else {
            self.newly_disabled.push(job);
        }
    }

    pub fn has_news(&self) -> bool {
        !self.newly_enabled.is_empty() || !self.newly_disabled.is_empty()
    }

    /// This must come after the jobs have been written.
    pub async fn store(&self, db: &impl Db) -> store::Result<()> {
        store::jobs::set_applied_enabled(db, &self.newly_enabled, true).await?;
        store::jobs::set_applied_enabled(db, &self.newly_disabled, false).await
    }
}
