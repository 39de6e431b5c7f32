//! The stored forms of alarms and channels.

use onbeat_model::{
    AlarmEnd, AlarmId, ChannelKind, ChannelSpec, Diagnosis, FailedShard, FailedShards, GroupId,
    JobId, Language, Reason, RunId, RunState, SetAsideCause, Span, Time, Trouble, Zone,
};
use onbeat_records::{AlarmRecord, ChannelRecord, Pause};
use serde::{Deserialize, Serialize};

use super::form::{self, stored_as};

/// The column `alarm.facts`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "AlarmRecord")]
struct StoredAlarmRecord {
    id: AlarmId,
    group: GroupId,
    job: Option<JobId>,
    #[serde(with = "form")]
    trouble: Trouble,
    count: u64,
    began_at: Time,
    ended: Option<(Time, AlarmEnd)>,
    relapses: u32,
    calm_since: Option<Time>,
    strikes: u32,
    #[serde(with = "form")]
    pause: Option<Pause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unrepaired: Vec<Time>,
}
stored_as!(AlarmRecord => StoredAlarmRecord);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Trouble", tag = "condition", rename_all = "snake_case")]
enum StoredTrouble {
    Failing {
        run: RunId,
        state: RunState,
        #[serde(with = "form")]
        reason: Option<Reason>,
        message: String,
        #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
        diagnosis: Option<Box<Diagnosis>>,
        #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
        failed_shards: Option<Box<FailedShards>>,
    },
    Slow {
        run: RunId,
        expected: Span,
    },
    Overdue {
        within: Span,
    },
    NoExecutor,
    Stuck {
        run: RunId,
        after: Span,
    },
    QueueFull {
        run: RunId,
        limit: u32,
    },
    TimersLate {
        after: Span,
    },
    PeriodUnmet {
        periods: u64,
        from: Time,
        zone: Zone,
    },
    PeriodAssumed,
    SetAside {
        cause: SetAsideCause,
        revision: i64,
    },
    ClockLeap {
        seconds: i64,
    },
    ClockBehind {
        until: Time,
    },
    DiskLow {
        free_bytes: u64,
    },
}
stored_as!(Trouble => StoredTrouble);

#[derive(Serialize, Deserialize)]
#[serde(remote = "FailedShards")]
struct StoredFailedShards {
    count: u32,
    total: u32,
    #[serde(with = "form")]
    first: Vec<FailedShard>,
}
stored_as!(FailedShards => StoredFailedShards);

#[derive(Serialize, Deserialize)]
#[serde(remote = "FailedShard")]
struct StoredFailedShard {
    shard: u32,
    #[serde(with = "form")]
    reason: Option<Reason>,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    diagnosis: Option<Box<Diagnosis>>,
}
stored_as!(FailedShard => StoredFailedShard);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pause")]
struct StoredPause {
    revision: i64,
    count: u64,
}
stored_as!(Pause => StoredPause);

/// The column `channel.settings`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ChannelRecord")]
struct StoredChannelRecord {
    #[serde(with = "form")]
    spec: ChannelSpec,
    groups: Vec<GroupId>,
    revision: i64,
}
stored_as!(ChannelRecord => StoredChannelRecord);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ChannelSpec")]
struct StoredChannelSpec {
    name: String,
    kind: ChannelKind,
    to: Vec<String>,
    url: String,
    secret: Option<String>,
    language: Language,
    everything: bool,
    groups: Vec<String>,
    remind_every: Span,
}
stored_as!(ChannelSpec => StoredChannelSpec);
