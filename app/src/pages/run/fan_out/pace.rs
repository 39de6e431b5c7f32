//! Estimates how fast a fan-out's items end.

use chrono::TimeDelta;
use onbeat_model::Time;

const WINDOW: TimeDelta = TimeDelta::seconds(60);
/// A window with less than this says too little, and the rate of the whole run is used instead.
const MIN_SPAN: TimeDelta = TimeDelta::seconds(10);
const MIN_ITEMS: u32 = 10;

/// The counts of ended items that the page has lately seen. With them the estimate follows an executor that joins or
/// leaves.
#[derive(Clone, Default, PartialEq)]
pub struct Pace(Vec<(Time, u32)>);

impl Pace {
    pub fn note(&mut self, now: Time, ended: u32) {
        self.0.retain(|(at, _)| now - *at <= WINDOW);
        self.0.push((now, ended));
    }

    pub fn per_second(&self, began_at: Time) -> Option<f64> {
        let &(first_at, first) = self.0.first()?;
        let &(last_at, last) = self.0.last()?;
        let recent = last.saturating_sub(first);
        if last_at - first_at >= MIN_SPAN && recent >= MIN_ITEMS {
            per_second(recent, last_at - first_at)
        } else {
            per_second(last, last_at - began_at)
        }
    }
}

pub fn per_second(items: u32, took: TimeDelta) -> Option<f64> {
    let millis = took.num_milliseconds();
    (items > 0 && millis > 0).then(|| f64::from(items) * 1000.0 / millis as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_that_of_the_last_minute_once_that_says_enough() {
        let at = |seconds| Time::UNIX_EPOCH + TimeDelta::seconds(seconds);
        let mut pace = Pace::default();
        for (seconds, ended, rate) in [
            (50, 0, None),
            (200, 100, Some(0.5)),
            (205, 205, Some(1.0)),
            (220, 500, Some(20.0)),
            (280, 620, Some(2.0)),
            (1240, 620, Some(0.5)),
        ] {
            pace.note(at(seconds), ended);
            assert_eq!(pace.per_second(at(0)), rate, "after {seconds} s");
        }
    }
}
