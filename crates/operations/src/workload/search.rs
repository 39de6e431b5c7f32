//! Bounds how many searches are open, and how many of them read at the same time.

use onbeat_model::OperationError;
use tokio::time::Instant;

use super::quota::{Permit, Wait};
use super::turn::{Turn, pause};

/// A request's place among the open searches. It has its own hold on the turn, since a search goes on while its reply
/// is sent, outside the request's task.
pub(crate) struct SearchPermit(Option<(Turn, Permit)>);

impl SearchPermit {
    pub async fn take() -> Result<Self, OperationError> {
        let Some(turn) = Turn::current() else {
            return Ok(Self(None));
        };
        let party = turn.party();
        let wait = Wait::Until(Instant::now() + turn.workload.lane(party).queue_timeout);
        let permit = pause(turn.workload.searches.take(party, 1, wait)).await?;
        Ok(Self(Some((turn, permit))))
    }

    /// Does one step of the search. The open searches take turns, so a long one keeps no other waiting.
    pub async fn step<T>(
        &self,
        step: impl Future<Output = Result<T, OperationError>>,
    ) -> Result<T, OperationError> {
        let mut _reading = None;
        if let Some((turn, _)) = &self.0 {
            let steps = &turn.workload.search_steps;
            _reading = Some(steps.take(turn.party(), 1, Wait::Forever).await?);
        }
        step.await
    }
}
