//! A timer as it is asked for, and as it is stored.

use std::time::Duration;

use chrono::{DateTime, Utc};
use onbeat_protocol::link::{self, NewTimer, TimerState};
use serde::Serialize;

use crate::requests::RequestError;

/// A timer to [set](crate::Timers::set): one run of a job, later, under a key of up to 256 characters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Timer {
    key: String,
    /// The time is in Unix milliseconds.
    at: i64,
    /// The error says why a value could not be written as JSON.
    params: Option<Result<String, String>>,
    keep: bool,
    expires_after: Option<Duration>,
}

impl Timer {
    /// A timer that fires at this time, or at once if the time is past.
    pub fn at(key: impl Into<String>, time: DateTime<Utc>) -> Self {
        Self {
            key: key.into(),
            at: time.timestamp_millis(),
            params: None,
            keep: false,
            expires_after: None,
        }
    }

    /// A timer that fires this long from now, by this machine's clock.
    ///
    /// The time is fixed here, so setting a clone of the timer again changes nothing.
    pub fn after(key: impl Into<String>, delay: Duration) -> Self {
        let now = Self::at(key, Utc::now());
        Self {
            at: later_by(now.at, delay),
            ..now
        }
    }

    /// Sets the run's parameters. Without any, it has the job's.
    pub fn params(mut self, params: impl Into<String>) -> Self {
        self.params = Some(Ok(params.into()));
        self
    }

    /// Sets the run's parameters to this value as JSON, for [`Run::params_as`](crate::Run::params_as).
    ///
    /// If JSON cannot hold the value, setting the timer fails.
    pub fn json(mut self, params: &(impl Serialize + ?Sized)) -> Self {
        self.params = Some(serde_json::to_string(params).map_err(|error| error.to_string()));
        self
    }

    /// Leaves a timer that already has this key as it is, whether it is pending or has ended.
    pub fn keep_existing(mut self) -> Self {
        self.keep = true;
        self
    }

    /// Gives the timer up if it has not started this long after its time. Otherwise it waits for any length of time.
    pub fn expires_after(mut self, lateness: Duration) -> Self {
        self.expires_after = Some(lateness);
        self
    }

    pub(super) fn into_request(self) -> Result<NewTimer, RequestError> {
        let params = self
            .params
            .transpose()
            .map_err(|reason| RequestError::not_json(&self.key, &reason))?;
        Ok(NewTimer {
            key: self.key,
            at: self.at,
            params,
            keep: self.keep,
            expires: self
                .expires_after
                .map(|lateness| later_by(self.at, lateness)),
        })
    }
}

fn later_by(millis: i64, delay: Duration) -> i64 {
    millis.saturating_add(delay.as_millis().try_into().unwrap_or(i64::MAX))
}

/// A timer as the server has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredTimer {
    /// The timer's key.
    pub key: String,
    /// When the timer fires, or was to.
    pub at: DateTime<Utc>,
    /// The timer's own parameters, if it has any.
    pub params: Option<String>,
    /// Where the timer stands.
    pub state: TimerState,
    /// The id of the run that the timer has become.
    pub run: Option<i64>,
}

impl StoredTimer {
    pub(super) fn from_reply(timer: link::Timer) -> Self {
        Self {
            key: timer.key,
            at: DateTime::from_timestamp_millis(timer.at).unwrap_or_default(),
            params: timer.params,
            state: timer.state,
            run: timer.run,
        }
    }
}
