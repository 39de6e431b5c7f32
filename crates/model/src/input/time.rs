//! Parses typed time zones, dates, times of day and instants.

use chrono::{
    DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, TimeZone,
};

use crate::text::{non_blank, normalize};
use crate::{FieldError, InputError, Time, Zone};

const VALID_YEARS: std::ops::RangeInclusive<i32> = 1970..=2999;

/// Which end of the day a date without a time stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

/// Reads an IANA zone name in any letter case, or an offset such as `GMT+8`, which lies east of
/// Greenwich as it does in Java and JDBC.
pub fn parse_zone(text: &str) -> Result<Zone, InputError> {
    parse_iana_zone(text).or_else(|error| parse_offset(text).ok_or(error))
}

/// Reads only a name. This is for variables such as `TZ`, in which `GMT+8` lies west.
pub fn parse_iana_zone(text: &str) -> Result<Zone, InputError> {
    let name = normalize(text).replace(' ', "_").to_lowercase();
    Zone::iana()
        .find(|zone| zone.name().eq_ignore_ascii_case(&name))
        .ok_or_else(|| InputError::UnknownZone {
            suggestion: nearest_zone(&name).to_owned(),
        })
}

/// Reads `+8`, `+08`, `+0800` or `+08:00`, alone or after `GMT` or `UTC`.
fn parse_offset(text: &str) -> Option<Zone> {
    let text = normalize(text).replace('−', "-").to_lowercase();
    let (prefix, amount) = text.split_once(['+', '-'])?;
    if !["", "gmt", "utc"].contains(&prefix.trim()) {
        return None;
    }
    let amount = amount.trim();
    let (hours, minutes) = match amount.split_once(':') {
        Some(parts) => parts,
        None if amount.len() > 2 => amount.split_at_checked(amount.len() - 2)?,
        None => (amount, "00"),
    };
    let number = |digits: &str| {
        let is_plain = digits.len() <= 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<i32>().ok().filter(|_| is_plain)
    };
    let minutes = number(minutes).filter(|value| *value < 60 && minutes.len() == 2)?;
    let sign = if text.contains('-') { -1 } else { 1 };
    Zone::fixed(sign * (number(hours)? * 60 + minutes))
}

/// Reads a request's `zone` field, or returns `default` if the field is blank.
pub(crate) fn zone_or(text: &Option<String>, default: Zone) -> Result<Zone, FieldError> {
    non_blank(text)
        .map_or(Ok(default), parse_zone)
        .map_err(|error| error.at("zone"))
}

/// Returns the zone whose city is spelled most like `name`, or a fixed example if none is close.
fn nearest_zone(name: &str) -> &'static str {
    let city = |name: &str| {
        name.rsplit('/')
            .next()
            .unwrap_or_default()
            .chars()
            .take(32)
            .collect::<String>()
    };
    let wanted = city(name);
    Zone::iana()
        .map(Zone::name)
        // `Etc/GMT+8` lies eight hours west, which is never what someone who typed `GMT+8` meant.
        .filter(|zone| zone.contains('/') && !zone.starts_with("Etc/"))
        .map(|zone| {
            (
                strsim::damerau_levenshtein(&city(&zone.to_lowercase()), &wanted),
                zone,
            )
        })
        .filter(|(distance, _)| distance * 4 <= wanted.len())
        .min()
        .map_or("Asia/Shanghai", |(_, zone)| zone)
}

/// Reads a date that starts with its year. Day-first and month-first dates cannot be told apart.
pub(crate) fn parse_date(text: &str) -> Result<NaiveDate, InputError> {
    let text = normalize(text)
        .replace(['/', '.', '年', '月'], "-")
        .replace('日', "");
    let format = if text.len() == 8 && !text.contains('-') {
        "%Y%m%d"
    } else {
        "%Y-%m-%d"
    };
    NaiveDate::parse_from_str(&text, format)
        .ok()
        .filter(|date| VALID_YEARS.contains(&date.year()))
        .ok_or(InputError::BadDate)
}

pub(crate) fn parse_time_of_day(text: &str) -> Result<NaiveTime, InputError> {
    let text = normalize(text);
    let format = if text.matches(':').count() == 1 {
        "%H:%M"
    } else {
        "%H:%M:%S%.f"
    };
    NaiveTime::parse_from_str(&text, format).map_err(|_| InputError::BadTimeOfDay)
}

/// Splits what follows a date into the time of day and the zone of its offset, or else `default`.
fn split_offset(text: &str, default: Zone) -> Option<(&str, Zone)> {
    let is_of_time = |c: char| c.is_ascii_digit() || ":. ".contains(c);
    let (time, offset) = text.split_at(text.find(|c| !is_of_time(c)).unwrap_or(text.len()));
    let zone = match offset {
        "" => default,
        "Z" | "z" => Zone::UTC,
        _ => parse_offset(offset)?,
    };
    Some((time.trim(), zone))
}

/// Reads RFC 3339, or a date with an optional time of day as it stands on the clock in `zone`.
/// An offset after the time takes the place of `zone`.
pub fn parse_instant(text: &str, zone: Zone, edge: Edge) -> Result<Time, InputError> {
    let text = normalize(text);
    if let Ok(exact) = DateTime::parse_from_rfc3339(&text) {
        return Some(exact.to_utc().trunc_subsecs(3))
            .filter(|at| VALID_YEARS.contains(&at.year()))
            .ok_or(InputError::BadInstant);
    }
    let (date, time) = text.split_once([' ', 'T', 't']).unwrap_or((&text, ""));
    let date = parse_date(date).map_err(|_| InputError::BadInstant)?;
    let (time, zone) = split_offset(time, zone).ok_or(InputError::BadInstant)?;
    let midnight = date.and_time(NaiveTime::MIN);
    Ok(match (time, edge) {
        ("", Edge::Start) => first_instant_from(midnight, zone),
        ("", Edge::End) => {
            first_instant_from(midnight + TimeDelta::days(1), zone) - TimeDelta::milliseconds(1)
        }
        _ => {
            let time = parse_time_of_day(time).map_err(|_| InputError::BadInstant)?;
            first_instant_from(date.and_time(time), zone).trunc_subsecs(3)
        }
    })
}

/// Whether a text that [`parse_instant`] reads means the same in every zone.
pub(crate) fn has_offset(text: &str) -> bool {
    static OTHER_ZONE: std::sync::LazyLock<Zone> =
        std::sync::LazyLock::new(|| parse_offset("+01:00").unwrap_or(Zone::UTC));
    parse_instant(text, Zone::UTC, Edge::Start) == parse_instant(text, *OTHER_ZONE, Edge::Start)
}

pub(crate) fn optional_instant(
    text: &Option<String>,
    zone: Zone,
    edge: Edge,
) -> Result<Option<Time>, InputError> {
    non_blank(text)
        .map(|text| parse_instant(text, zone, edge))
        .transpose()
}

/// Reads one end of a request's time range, and reports an error under `field`.
pub(crate) fn optional_bound(
    text: &Option<String>,
    field: &str,
    zone: Zone,
    edge: Edge,
) -> Result<Option<Time>, FieldError> {
    optional_instant(text, zone, edge).map_err(|error| error.at(field))
}

/// Reads the `from`, `to` and `zone` fields of a filter.
pub(crate) fn optional_range(
    from: &Option<String>,
    to: &Option<String>,
    zone: &Option<String>,
    default_zone: Zone,
) -> Result<(Option<Time>, Option<Time>), FieldError> {
    let zone = zone_or(zone, default_zone)?;
    let from = optional_bound(from, "from", zone, Edge::Start)?;
    let to = optional_bound(to, "to", zone, Edge::End)?;
    Ok((from, to))
}

/// Returns the instant at which the clocks of `zone` first show `local`. If they skip that time,
/// this is the end of the gap.
pub fn first_instant_from(local: NaiveDateTime, zone: Zone) -> Time {
    zone.from_local_datetime(&local)
        .earliest()
        .map(|at| at.to_utc())
        .or_else(|| zone.end_of_gap(&local))
        .unwrap_or(local.and_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str) -> Result<Time, InputError> {
        Ok(text.parse().unwrap())
    }

    #[test]
    fn zones_are_read_in_any_case_and_near_misses_get_a_suggestion() {
        assert_eq!(
            parse_zone(" asia/SHANGHAI "),
            Ok("Asia/Shanghai".parse().unwrap())
        );
        assert_eq!(
            parse_zone("America/New York"),
            Ok("America/New_York".parse().unwrap())
        );
        for (typed, meant) in [
            ("Berlin", "Europe/Berlin"),
            ("Asia/Tokio", "Asia/Tokyo"),
            ("Beijing time", "Asia/Shanghai"),
        ] {
            assert_eq!(
                parse_zone(typed),
                Err(InputError::UnknownZone {
                    suggestion: meant.into()
                })
            );
        }
    }

    #[test]
    fn an_offset_with_a_plus_lies_east_as_in_java() {
        for text in [
            "GMT+8",
            "GMT+08:00",
            "UTC+8",
            "gmt+0800",
            "+08:00",
            " UTC + 8\r",
            "ＧＭＴ＋８：００",
        ] {
            let zone = parse_zone(text).unwrap();
            assert_eq!(zone.name(), "UTC+08:00", "{text}");
            assert_eq!(
                parse_instant("2027-01-10 09:00", zone, Edge::Start),
                utc("2027-01-10T01:00:00Z")
            );
        }
        for (text, name) in [
            ("GMT-3:30", "UTC-03:30"),
            ("UTC+0545", "UTC+05:45"),
            ("UTC+0", "UTC"),
            ("Etc/GMT+8", "Etc/GMT+8"),
        ] {
            assert_eq!(parse_zone(text).map(Zone::name), Ok(name));
        }
    }

    #[test]
    fn an_offset_that_is_unclear_or_that_no_clock_has_is_refused() {
        for text in [
            "GMT8", "GMT+", "GMT+-8", "GMT+19", "GMT+5.5", "GMT+8:0", "GMT+8:20", "GMT+7:60",
            "CST-8", "+八",
        ] {
            assert!(parse_zone(text).is_err(), "{text}");
        }
        assert!(parse_iana_zone("GMT+8").is_err());
    }

    #[test]
    fn dates_are_read_year_first_and_never_guessed() {
        for text in [
            "2027-02-01",
            "2027/2/1",
            "2027.02.01",
            "20270201",
            "2027年2月1日",
            " ２０２７-02-01\r",
        ] {
            assert_eq!(
                parse_date(text),
                Ok(NaiveDate::from_ymd_opt(2027, 2, 1).unwrap()),
                "{text}"
            );
        }
        for text in ["01/02/2027", "27-02-01", "2027-02-30", ""] {
            assert_eq!(parse_date(text), Err(InputError::BadDate), "{text}");
        }
    }

    #[test]
    fn an_offset_counts_however_the_date_and_the_time_are_spelled() {
        let read = |text| parse_instant(text, "Europe/Berlin".parse().unwrap(), Edge::Start);
        for text in [
            "2027-02-01T01:30Z",
            "2027-02-01t01:30z",
            "2027-02-01 09:30+08:00",
            "2027-02-01 09:30:00 +0800",
            "2027/2/1 9:30 GMT+8",
            "2027-01-31 20:30-05",
        ] {
            assert_eq!(read(text), utc("2027-02-01T01:30:00Z"), "{text}");
        }
        for text in ["2027-02-01 09:30 CST", "2027-02-01 9:30 pm"] {
            assert_eq!(read(text), Err(InputError::BadInstant), "{text}");
        }
    }

    #[test]
    fn local_instants_are_read_in_the_zone() {
        let read = |text, edge| parse_instant(text, "Asia/Shanghai".parse().unwrap(), edge);
        assert_eq!(
            read("2027-02-01 09:30", Edge::End),
            utc("2027-02-01T01:30:00Z")
        );
        assert_eq!(
            read("2027-02-01T09:30:00+01:00", Edge::End),
            utc("2027-02-01T08:30:00Z")
        );
        assert_eq!(read("2027-02-01", Edge::Start), utc("2027-01-31T16:00:00Z"));
        assert_eq!(
            read("2027-02-01", Edge::End),
            utc("2027-02-01T15:59:59.999Z")
        );
        assert_eq!(
            parse_instant(
                "2027-03-28 02:30",
                "Europe/Berlin".parse().unwrap(),
                Edge::Start
            ),
            utc("2027-03-28T01:00:00Z")
        );
    }
}
