//! How long the dialer waits for a server's answer, and between two rounds of dials.

use std::time::Duration;

use tokio::time::Instant;

const MIN_BACKOFF: Duration = Duration::from_millis(100);
/// The back-off stays short, because a server gives up on an absent executor's attempts after 15 seconds.
const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// For this long after the loss of a server of a cluster, the dialer hurries. A load balancer may lead it to servers that
/// are not ready, or back to a frozen one, which still accepts connections.
const FAILOVER_TIME: Duration = Duration::from_secs(10);
const MAX_FAILOVER_BACKOFF: Duration = Duration::from_millis(400);
const SHORT_TIMEOUT: Duration = Duration::from_millis(500);
/// After this many, the servers may just be slow.
const MAX_SHORT_TIMEOUTS: u32 = 6;

pub(super) struct Patience {
    backoff: Duration,
    failover_until: Option<Instant>,
    timeouts: u32,
}

impl Patience {
    /// `failover_began` is when the link to a server of a cluster was lost, if it was.
    pub fn new(failover_began: Option<Instant>) -> Self {
        Self {
            backoff: MIN_BACKOFF,
            failover_until: failover_began.map(|began| began + FAILOVER_TIME),
            timeouts: 0,
        }
    }

    /// Gives the time for a server's first answer, if that is to be shorter than usual.
    pub fn short_timeout(&self, now: Instant) -> Option<Duration> {
        (self.is_failover(now) && self.timeouts < MAX_SHORT_TIMEOUTS).then_some(SHORT_TIMEOUT)
    }

    pub fn note_timeout(&mut self) {
        self.timeouts = self.timeouts.saturating_add(1);
    }

    /// The pauses grow, and are jittered.
    pub fn next_pause(&mut self, now: Instant) -> Duration {
        let limit = if self.is_failover(now) {
            MAX_FAILOVER_BACKOFF
        } else {
            MAX_BACKOFF
        };
        let shortest = (self.backoff / 2).max(MIN_BACKOFF);
        let longest = (self.backoff * 3 / 2).min(limit);
        self.backoff = (self.backoff * 2).min(limit);
        rand::random_range(shortest..=longest)
    }

    fn is_failover(&self, now: Instant) -> bool {
        self.failover_until.is_some_and(|until| now < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failover_stays_quick_while_servers_refuse_and_then_backs_off() {
        let began = Instant::now();
        let mut now = began;
        let mut patience = Patience::new(Some(began));
        while now - began < Duration::from_secs(10) {
            assert_eq!(
                patience.short_timeout(now),
                Some(Duration::from_millis(500))
            );
            let pause = patience.next_pause(now);
            assert!((100..=400).contains(&pause.as_millis()), "{pause:?}");
            now += pause;
        }
        assert_eq!(patience.short_timeout(now), None);
        let pauses = [(); 5].map(|()| patience.next_pause(now).as_millis());
        assert!((1000..=2000).contains(&pauses[4]), "{pauses:?}");
    }

    #[test]
    fn slow_servers_and_a_server_that_is_alone_get_the_usual_time() {
        let now = Instant::now();
        assert_eq!(Patience::new(None).short_timeout(now), None);
        let mut patience = Patience::new(Some(now));
        for _ in 0..6 {
            assert!(patience.short_timeout(now).is_some());
            patience.note_timeout();
        }
        assert_eq!(patience.short_timeout(now), None);
    }
}
