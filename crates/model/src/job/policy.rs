//! A job's policies for routing, overlap, misfires, retries and parents.

use super::request::MAX_CATCH_UP;
use crate::RunState;
use crate::keyword::keyword;

keyword! {
    /// How an executor is chosen.
    #[derive(Default)]
    pub enum Route {
        #[default]
        RoundRobin,
        First,
        Last,
        Random,
        ConsistentHash,
        LeastFrequentlyUsed,
        LeastRecentlyUsed,
        Failover,
        Busyover,
        Broadcast,
    }
}

keyword! {
    /// What a run does when it falls due while another of the job is under way.
    #[derive(Default)]
    pub enum Overlap {
        #[default]
        Queue,
        Skip,
        Replace,
        Allow,
    }
}

keyword! {
    /// Where runs count as overlapping.
    #[derive(Default)]
    pub enum OverlapScope {
        #[default]
        Cluster,
        Executor,
    }
}

keyword! {
    /// What becomes of scheduled times that are found more than a minute late.
    #[derive(Default)]
    pub enum Misfire {
        #[default]
        Skip,
        Once,
        All,
    }
}

keyword! {
    /// How the delay grows from one retry to the next.
    #[derive(Default)]
    pub enum Backoff {
        #[default]
        Fixed,
        Exponential,
    }
}

keyword! {
    /// How many of its parents a job waits for.
    #[derive(Default)]
    pub enum Join {
        #[default]
        Any,
        All,
    }
}

keyword! {
    /// Which outcome of a parent's run starts the child.
    #[derive(Default)]
    pub enum Outcome {
        #[default]
        Success,
        Failure,
        Either,
    }
}

keyword! {
    /// Which job goes first when several wait for room.
    #[derive(Default)]
    pub enum Priority {
        Low,
        #[default]
        Normal,
        High,
    }
}

impl Misfire {
    /// How many overdue times still run. They are always the latest ones.
    pub fn max_caught_up(self) -> u64 {
        match self {
            Self::Skip => 0,
            Self::Once => 1,
            Self::All => MAX_CATCH_UP as u64,
        }
    }
}

impl Outcome {
    /// A run that was cancelled, skipped or missed meets no outcome.
    pub fn is_met_by(self, state: RunState) -> bool {
        match self {
            Self::Success => state == RunState::Succeeded,
            Self::Failure => state.is_failure(),
            Self::Either => state == RunState::Succeeded || state.is_failure(),
        }
    }
}
