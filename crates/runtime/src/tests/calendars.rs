//! Edits of a calendar, and of the bounds within which a job fires.

use onbeat_model::{ApplyOptions, CalendarDraft, Conflict, Definitions};
use onbeat_simulation::{job_draft, seconds};
use serde_json::{Value, json};

use super::world::{Admin, Server, World, as_admin};

fn office(mut rules: Value) -> CalendarDraft {
    rules["name"] = json!("office");
    serde_json::from_value(rules).unwrap()
}

#[test]
fn a_rate_or_a_delay_keeps_its_next_time_when_only_its_end_zone_or_calendar_changes() {
    for cadence in ["every", "delay"] {
        let mut world = World::with_executors(1);
        as_admin!(world.calendars.save(&office(json!({})))).unwrap();
        let mut schedule = json!({cadence: "1h"});
        let job = world.job("job", json!({"schedule": schedule}));
        world.advance(600.0);
        let next_at = as_admin!(world.jobs.get(job)).unwrap().next_at.unwrap();
        assert!(next_at > world.now() + seconds(2900));
        for (field, value) in [
            ("end", "2030-01-01"),
            ("zone", "Asia/Shanghai"),
            ("calendar", "office"),
        ] {
            schedule[field] = json!(value);
            let edited = world.edit(job, "job", json!({"schedule": schedule}));
            assert_eq!(edited.next_at, Some(next_at), "{cadence} {field}");
            world.advance(100.0);
        }
    }
}

#[test]
fn a_calendar_that_leaves_a_started_job_no_time_is_refused_unless_that_job_changes_with_it() {
    let mut world = World::with_executors(1);
    as_admin!(world.calendars.save(&office(json!({})))).unwrap();
    let at = |hour: u32| json!({"schedule": {"cron": format!("0 0 {hour} * * ?"), "calendar": "office"}});
    world.job("night", at(2));
    world.job("noon", at(12));
    let by_day = || office(json!({"windows": [{"from": "09:00", "to": "18:00"}]}));

    let jobs = vec!["billing/night".to_owned()];
    assert_eq!(
        as_admin!(world.calendars.save(&by_day())),
        Err(Conflict::LeavesNoTime { jobs }.into())
    );
    for (hour, is_accepted) in [(2, false), (10, true)] {
        let definitions = Definitions {
            calendars: vec![by_day()],
            jobs: vec![job_draft("night", at(hour))],
            ..Definitions::default()
        };
        let applied = as_admin!(
            world
                .definitions
                .apply(definitions, ApplyOptions::default())
        );
        assert_eq!(applied.is_ok(), is_accepted, "{applied:?}");
    }
}

#[test]
fn the_overview_points_out_started_jobs_whose_calendar_has_no_days_for_the_coming_year() {
    let mut world = World::with_executors(1);
    as_admin!(world.calendars.save(&office(json!({})))).unwrap();
    let schedule = json!({"cron": "0 0 9 * * ?", "calendar": "office"});
    let job = world.job("started", json!({"schedule": schedule}));
    world.job("stopped", json!({"schedule": schedule, "enabled": false}));
    for (excluded, expected) in [
        (json!([]), vec![]),
        (json!(["2026-10-01"]), vec![job]),
        (json!(["2026-10-01", "2027-10-01"]), vec![]),
    ] {
        as_admin!(world.calendars.save(&office(json!({"excluded": excluded})))).unwrap();
        let overview = as_admin!(world.dashboard.overview()).unwrap();
        let listed = overview.outdated_calendars.iter().map(|entry| entry.job);
        assert_eq!(Vec::from_iter(listed), expected);
    }
}
