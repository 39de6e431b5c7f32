//! Slows down the guessing of passwords.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};

use chrono::TimeDelta;
use onbeat_model::Time;

const FREE_TRIES: u32 = 5;
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(60);
const FORGOTTEN_AFTER: TimeDelta = TimeDelta::minutes(15);

/// Counts by where tries come from, not by user name, so that a stranger cannot lock a user out.
#[derive(Default)]
pub(crate) struct Throttle(HashMap<IpAddr, Tries>);

struct Tries {
    count: u32,
    last: Time,
}

impl Throttle {
    /// Counts a try before it is checked, so that many at once gain nothing. If it is too soon, gives the wait.
    pub fn admit(&mut self, from: IpAddr, now: Time) -> Result<(), TimeDelta> {
        self.0.retain(|_, tries| now - tries.last < FORGOTTEN_AFTER);
        let tries = self.0.entry(network(from)).or_insert(Tries { count: 0, last: now });
        if let Some(excess) = tries.count.checked_sub(FREE_TRIES) {
            let wait = tries.last + LONGEST_WAIT.min(TimeDelta::seconds(1 << excess.min(6))) - now;
            if wait > TimeDelta::zero() {
                return Err(wait);
            }
        }
        *tries = Tries { count: tries.count + 1, last: now };
        Ok(())
    }

    pub fn succeeded(&mut self, from: IpAddr) {
        self.0.remove(&network(from));
    }
}

/// One IPv6 host usually has a whole /64 to choose from.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_after_five_tries_and_hold_for_one_network_only() {
        let (mut throttle, mut now) = (Throttle::default(), Time::UNIX_EPOCH);
        let mut waits = Vec::new();
        for host in 0..20 {
            if let Err(wait) = throttle.admit(format!("2001:db8::{host}").parse().unwrap(), now) {
                waits.push(wait.num_seconds());
                now += wait;
            }
        }
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(throttle.admit("2001:db8:1::1".parse().unwrap(), now), Ok(()));
    }
}
