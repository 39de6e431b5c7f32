//! The W3C trace of a run. Its ids follow from those of the run and its attempts, so only a trigger's trace is stored.

use onbeat_model::{Address, AttemptId, JobId, RunId, RunState, Time, TraceParent};

use crate::{AttemptRecord, JobRecord, RunRecord};

/// A run or an attempt that has ended. It holds nothing that a user or a handler has written, but for names.
pub struct EndedSpan {
    pub own: TraceParent,
    pub parent_span: Option<u64>,
    pub group: String,
    pub job: JobId,
    pub job_name: String,
    pub run: RunId,
    /// This is `None` for the span of the run itself.
    pub attempt: Option<SpanAttempt>,
    pub state: RunState,
    pub began_at: Time,
    pub ended_at: Time,
}

pub struct SpanAttempt {
    pub id: AttemptId,
    pub number: u32,
    pub shard: u32,
    pub executor: Option<Address>,
}

/// Spreads an id over all 64 bits, since samplers take ids for random numbers. This is SplitMix64's last step, so no two
/// ids give the same.
pub fn scatter(id: u64) -> u64 {
    let id = (id ^ (id >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let id = (id ^ (id >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    id ^ (id >> 31)
}

impl RunRecord {
    /// The span of the run, which is the parent of its attempts' and its items' spans.
    pub fn span(&self) -> TraceParent {
        // A run shares its id with its first attempt, whose span must be another.
        let span_id = scatter(!self.shown_id().0.cast_unsigned());
        match self.facts.trace.as_deref() {
            Some(trigger) => TraceParent {
                span_id,
                ..*trigger
            },
            None => TraceParent {
                trace_id: u128::from(span_id) << 64 | u128::from(scatter(span_id)),
                span_id,
                is_sampled: true,
            },
        }
    }

    pub fn span_of(&self, attempt: &AttemptRecord) -> TraceParent {
        TraceParent {
            span_id: scatter(attempt.id.0.cast_unsigned()),
            ..self.span()
        }
    }

    /// Gives the run's span or, with an `attempt`, that attempt's. It is `None` if that is still open or was never tried, or
    /// its trace is not sampled.
    pub fn ended_span(
        &self,
        attempt: Option<&AttemptRecord>,
        group: &str,
        job: &JobRecord,
    ) -> Option<EndedSpan> {
        let own = attempt.map_or(self.span(), |attempt| self.span_of(attempt));
        let (parent_span, state, began_at, ended_at) = match attempt {
            Some(attempt) => (
                Some(self.span().span_id),
                attempt.state(),
                attempt.started_at?,
                attempt.ended_at?,
            ),
            None => {
                let trigger = self.facts.trace.as_ref().map(|trigger| trigger.span_id);
                let has_failed = self.state().is_failure().then_some(self.facts.due_at);
                (
                    trigger,
                    self.state(),
                    self.started_at().or(has_failed)?.min(self.facts.due_at),
                    self.ended_at()?,
                )
            }
        };
        own.is_sampled.then(|| EndedSpan {
            own,
            parent_span,
            group: group.to_owned(),
            job: self.job,
            job_name: job.spec.name.clone(),
            run: self.shown_id(),
            attempt: attempt.map(|attempt| SpanAttempt {
                id: attempt.id,
                number: attempt.number,
                shard: attempt.shard,
                executor: attempt.executor.clone(),
            }),
            state,
            began_at,
            ended_at: ended_at.max(began_at),
        })
    }
}
