//! Translations of the reasons that Onbeat gives for a run, a hold, a delivery or a server.

use onbeat_model::{
    Attempt, DeliveryFailure, Describe, Diagnosis, Hold, Item, Obstacle, Reason, Run,
};

use super::{Localize, actor_name, tr};
use crate::i18n::Locale;
use crate::number::grouped;

impl Localize for Reason {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Cancelled { by } => Self::Cancelled {
                by: actor_name(by, locale),
            }
            .describe(locale.into()),
            Self::MarkedSucceeded { by, note, was } => Self::MarkedSucceeded {
                by: actor_name(by, locale),
                note: note.clone(),
                was: *was,
            }
            .describe(locale.into()),
            reason => reason.describe(locale.into()),
        }
    }
}

pub fn attempt_outcome(attempt: &Attempt, locale: Locale) -> String {
    outcome(
        &attempt.reason,
        &attempt.diagnosis,
        &attempt.message,
        locale,
    )
}

pub fn item_outcome(item: &Item, locale: Locale) -> String {
    outcome(&item.reason, &item.diagnosis, &item.message, locale)
}

/// Says how far an open fan-out has got, or else what the run's outcome is.
pub fn run_status(run: &Run, locale: Locale) -> String {
    match run.fan_out.filter(|_| run.state.is_open()) {
        Some(progress) => tr!(
            locale,
            items.so_far,
            succeeded = grouped(progress.succeeded),
            failed = grouped(progress.failed),
            total = grouped(progress.total)
        ),
        None => run_outcome(run, locale),
    }
}

/// A run in which several shards failed is summed up.
pub fn run_outcome(run: &Run, locale: Locale) -> String {
    match &run.failed_shards {
        Some(shards) => shards.describe(locale.into()),
        None => outcome(&run.reason, &run.diagnosis, &run.message, locale),
    }
}

/// Returns the server's reason if there is one, or else the executor's, or else the handler's message.
fn outcome(
    reason: &Option<Reason>,
    diagnosis: &Option<Box<Diagnosis>>,
    message: &str,
    locale: Locale,
) -> String {
    match (reason, diagnosis) {
        (Some(reason), _) => reason.localize(locale),
        (None, Some(diagnosis)) => diagnosis.describe(locale.into()),
        (None, None) => message.to_owned(),
    }
}

/// Returns what the hold's author wrote, unless that is a restore.
pub fn hold_reason(hold: &Hold, locale: Locale) -> String {
    if hold.after_restore {
        tr!(locale, holds.restore_reason)
    } else {
        hold.reason.clone()
    }
}

impl Localize for DeliveryFailure {
    fn localize(&self, locale: Locale) -> String {
        self.describe(locale.into())
    }
}

impl Localize for Obstacle {
    fn localize(&self, locale: Locale) -> String {
        self.describe(locale.into())
    }
}
