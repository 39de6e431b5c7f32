//! For how long this server can be sure that no other has taken its partitions.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// On the database's clock, from each renewal.
pub(crate) const LEASE: Duration = Duration::from_secs(3);
/// For clocks that run at different rates, and for the way from the check to the wire.
const MARGIN: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Lease(watch::Sender<Term>);

#[derive(Clone, Copy, Default)]
enum Term {
    #[default]
    Over,
    /// On the monotonic clock, which goes on while a process is frozen.
    Until(Instant),
    /// The lock on the data folder stands in for it.
    ForGood,
}

impl Term {
    fn runs(&self) -> bool {
        match self {
            Self::Over => false,
            Self::Until(end) => Instant::now() < *end,
            Self::ForGood => true,
        }
    }
}

impl Lease {
    /// `asked` is a moment before the database stamped the renewal.
    pub(super) fn renewed(&self, asked: Instant) {
        self.0.send_replace(Term::Until(asked + LEASE - MARGIN));
    }

    pub(super) fn grant_for_good(&self) {
        self.0.send_replace(Term::ForGood);
    }

    pub(super) fn end(&self) {
        self.0.send_replace(Term::Over);
    }

    pub fn is_held(&self) -> bool {
        self.0.borrow().runs()
    }

    pub async fn held(&self) {
        if !self.is_held() {
            _ = self.0.subscribe().wait_for(Term::runs).await;
        }
    }

    pub(super) async fn lapsed(&self) {
        loop {
            let term = *self.0.borrow();
            match term {
                Term::Until(end) if term.runs() => sleep_until(end).await,
                Term::ForGood => std::future::pending().await,
                Term::Over | Term::Until(_) => return,
            }
        }
    }
}
