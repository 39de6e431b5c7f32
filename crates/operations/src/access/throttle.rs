//! Slows down the guessing of passwords.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};

use chrono::TimeDelta;
use onbeat_model::{Time, name_key};
use onbeat_records::fingerprint;

/// A network may try this often at one name before it has to wait.
const FREE_TRIES_PER_NAME: u32 = 5;
/// A network may try this often at all names together before it has to wait.
const FREE_TRIES_PER_NETWORK: u32 = 50;
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(60);
const FORGOTTEN_AFTER: TimeDelta = TimeDelta::minutes(15);

/// Tries are counted by network, and by network and name. They are never counted by name alone, so
/// that a stranger cannot lock a user out.
#[derive(Default)]
pub(crate) struct Throttle {
    counters: HashMap<(IpAddr, Option<String>), Tries>,
}

struct Tries {
    count: u32,
    last: Time,
}

impl Tries {
    /// Once the free tries are used up, the wait after each try doubles.
    fn next_allowed(&self, free: u32) -> Option<Time> {
        let doublings = self.count.checked_sub(free)?.min(6);
        Some(self.last + LONGEST_WAIT.min(TimeDelta::seconds(1 << doublings)))
    }
}

impl Throttle {
    /// Counts a try before its password is checked, so that many tries at once gain nothing. If the
    /// try comes too soon, the error is the remaining wait.
    pub fn admit(&mut self, from: IpAddr, name: &str, now: Time) -> Result<(), TimeDelta> {
        self.counters
            .retain(|_, tries| now - tries.last < FORGOTTEN_AFTER);
        let limits = [
            (
                (network(from), Some(name_digest(name))),
                FREE_TRIES_PER_NAME,
            ),
            ((network(from), None), FREE_TRIES_PER_NETWORK),
        ];
        let next_allowed = limits
            .iter()
            .filter_map(|(key, free)| self.counters.get(key)?.next_allowed(*free))
            .max();
        if let Some(next_allowed) = next_allowed.filter(|at| *at > now) {
            return Err(next_allowed - now);
        }
        for (key, _) in limits {
            let count = self.counters.get(&key).map_or(0, |tries| tries.count) + 1;
            self.counters.insert(key, Tries { count, last: now });
        }
        Ok(())
    }

    /// Takes back one try, whose password could not be checked.
    pub fn withdraw(&mut self, from: IpAddr, name: &str) {
        for name in [Some(name_digest(name)), None] {
            if let Some(tries) = self.counters.get_mut(&(network(from), name)) {
                tries.count = tries.count.saturating_sub(1);
            }
        }
    }

    /// Forgets only the tries at this name, so that signing in to one account buys no tries at
    /// another.
    pub fn succeeded(&mut self, from: IpAddr, name: &str) {
        let at_name = self
            .counters
            .remove(&(network(from), Some(name_digest(name))));
        let forgotten = at_name.map_or(0, |tries| tries.count);
        if let Some(tries) = self.counters.get_mut(&(network(from), None)) {
            tries.count = tries.count.saturating_sub(forgotten);
        }
    }
}

/// A digest has a fixed length, however long the typed name is.
fn name_digest(name: &str) -> String {
    fingerprint(&name_key(name))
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
    fn waits_double_after_five_tries_at_a_name_whatever_else_succeeds_and_hold_for_one_network_only()
     {
        let mut throttle = Throttle::default();
        let mut now = Time::UNIX_EPOCH;
        let mut waits = Vec::new();
        for host in 0..20 {
            let from = format!("2001:db8::{host}").parse().unwrap();
            assert_eq!(throttle.admit(from, "own", now), Ok(()));
            throttle.succeeded(from, "own");
            if let Err(wait) = throttle.admit(from, "Admin", now) {
                waits.push(wait.num_seconds());
                now += wait;
            }
        }
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(
            throttle.admit("2001:db8:1::1".parse().unwrap(), "admin", now),
            Ok(())
        );
    }

    #[test]
    fn trying_many_names_is_slowed_too() {
        let mut throttle = Throttle::default();
        let mut admitted = 0;
        for name in 0..100 {
            let result = throttle.admit([192, 0, 2, 1].into(), &name.to_string(), Time::UNIX_EPOCH);
            admitted += usize::from(result.is_ok());
        }
        assert_eq!(admitted, 50);
    }
}
