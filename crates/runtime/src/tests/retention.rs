//! The removal of old runs.

use chrono::TimeDelta;
use onbeat_model::RunState::{Failed, Queued, Running, Succeeded};
use onbeat_model::{
    AuditFilter, Conflict, DeleteOptions, GroupDraft, PurgeRequest, Span, TotalsQuery,
    TriggerRequest,
};
use onbeat_records::WorkOwner;
use onbeat_simulation::{Work, seconds, states};
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};
use crate::{Retention, pruner};

fn sweep_on_day(world: &mut World, day: i64, retention: Retention) {
    let now = world.began + TimeDelta::days(day) + seconds(60);
    let sweep = pruner::sweep(world.store(), now, retention, true);
    world.block_on(sweep).unwrap();
}

#[test]
fn runs_go_by_their_jobs_retention_or_the_servers_while_open_runs_and_totals_stay() {
    let mut world = World::with_executors(1);
    let mut jobs = Vec::new();
    for (name, settings) in [
        ("default", json!({})),
        (
            "short",
            json!({"retention": "1d", "failure_retention": "7d"}),
        ),
        ("long", json!({"retention": "90d"})),
    ] {
        let mut work = [Work::succeeds_in(0.0), Work::fails_in(0.0)].into_iter();
        world.handler(name, move |_| work.next().unwrap_or(Work::succeeds_in(1e7)));
        let job = world.job(name, settings);
        for _ in 0..3 {
            world.trigger(job);
        }
        jobs.push(job);
    }

    let server = Retention {
        failures: Some(Span::days(60)),
        ..Retention::default()
    };
    for (day, kept) in [
        (0, [3, 3, 3]),
        (1, [3, 2, 3]),
        (7, [3, 1, 3]),
        (29, [3, 1, 3]),
        (30, [2, 1, 3]),
        (60, [1, 1, 3]),
        (90, [1, 1, 1]),
    ] {
        sweep_on_day(&mut world, day, server);
        for (job, kept) in jobs.iter().zip(kept) {
            assert_eq!(
                states(&world.runs(*job)),
                [Succeeded, Failed, Running][3 - kept..],
                "day {day}, job {job}"
            );
        }
    }
    let query = TotalsQuery {
        zone: Some("America/New_York".into()),
        ..TotalsQuery::default()
    };
    let totals = as_admin!(world.dashboard.daily_totals(&query)).unwrap();
    assert_eq!(totals[0].day.to_string(), "2027-01-03");
    assert_eq!(totals[0].runs, [(Succeeded, 3), (Failed, 3)].into());
}

#[test]
fn a_purge_by_hand_works_through_many_batches_and_spares_other_jobs() {
    let mut world = World::with_executors(1);
    world.handler("stuck", |_| Work::succeeds_in(1e7));
    let stuck = world.job("stuck", json!({"overlap": "skip"}));
    let other = world.job("other", json!({}));
    world.trigger(other);
    for _ in 0..1201 {
        world
            .engine()
            .trigger(stuck, Default::default(), None)
            .unwrap();
    }
    world.advance(2.0);

    let request = PurgeRequest {
        before: world.now().to_rfc3339(),
        job: Some(stuck),
    };
    assert_eq!(as_admin!(world.runs.purge(&request)).unwrap().removed, 1200);
    assert_eq!(states(&world.runs(stuck)), [Running]);
    assert_eq!(states(&world.runs(other)), [Succeeded]);
}

#[test]
fn a_fast_job_without_an_executor_levels_off_in_what_is_stored_and_in_what_waits() {
    let mut world = World::with_executors(0);
    let job = world.job(
        "fast",
        json!({"schedule": {"every": 2}, "retention": "1m", "failure_retention": "2m"}),
    );
    world.advance(181.0);
    for _ in 0..3 {
        world.advance(60.0);
        let sweep = pruner::sweep(world.store(), world.now(), Retention::default(), false);
        world.block_on(sweep).unwrap();
        assert_eq!(
            states(&world.runs(job)),
            [[Failed; 60].as_slice(), &[Queued; 30]].concat()
        );
    }
    assert_eq!(
        as_admin!(world.dashboard.daily_totals(&TotalsQuery::default())).unwrap()[0].runs,
        [(Failed, 150)].into()
    );
}

#[test]
fn an_idempotency_key_outlasts_a_purge_until_the_jobs_retention_is_over() {
    for (settings, days) in [(json!({}), 30), (json!({"retention": "40d"}), 40)] {
        let mut world = World::with_executors(1);
        let job = world.job("job", settings);
        let keyed = || TriggerRequest {
            executor: None,
            traceparent: None,
            params: None,
            idempotency_key: Some("pay-day".into()),
            scheduled_at: None,
            zone: None,
        };
        as_admin!(world.runs.trigger(job, &keyed())).unwrap();
        world.advance(1.0);
        let purge = PurgeRequest {
            before: "2030-01-01".into(),
            job: None,
        };
        assert_eq!(as_admin!(world.runs.purge(&purge)).unwrap().removed, 1);

        sweep_on_day(&mut world, days - 1, Retention::default());
        let repeat = as_admin!(world.runs.trigger(job, &keyed()));
        assert_eq!(repeat, Err(Conflict::KeySpent.into()));
        sweep_on_day(&mut world, days, Retention::default());
        assert!(as_admin!(world.runs.trigger(job, &keyed())).is_ok());
    }
}

#[test]
fn runs_keep_the_retention_that_their_job_had_when_it_left_their_group() {
    for (settings, days) in [(json!({}), 30), (json!({"retention": "90d"}), 90)] {
        let mut world = World::with_executors(1);
        let sales = GroupDraft {
            name: "sales".into(),
            ..GroupDraft::default()
        };
        as_admin!(world.groups.create(&sales)).unwrap();
        let job = world.job("job", settings);
        world.trigger(job);
        world.edit(job, "job", json!({"group": "sales", "retention": "1s"}));
        sweep_on_day(&mut world, days - 1, Retention::default());
        assert_eq!(world.runs(job).len(), 1);
        sweep_on_day(&mut world, days, Retention::default());
        assert_eq!(world.runs(job).len(), 0);
    }
}

#[test]
fn a_deleted_job_goes_with_its_last_run_and_its_audit_a_year_later() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({"retention": "40d"}));
    world.trigger(job);
    world.edit(job, "job", json!({"retention": "40d", "params": "other"}));
    as_admin!(world.jobs.delete(job, Default::default())).unwrap();
    let filter = move || AuditFilter {
        job: Some(job),
        ..AuditFilter::default()
    };
    for (day, is_stored, entries) in [(39, true, 4), (40, false, 4), (365, false, 0)] {
        sweep_on_day(&mut world, day, Retention::default());
        let db = world.store().readers();
        let stored = world.block_on(onbeat_store::jobs::get(db, job)).unwrap();
        let task = world.block_on(onbeat_store::earlier_tasks::get(db, job, 0));
        assert_eq!(stored.is_some(), is_stored, "day {day}");
        assert_eq!(task.unwrap().is_some(), is_stored, "day {day}");
        let audit = as_admin!(world.audit.list(&filter())).unwrap();
        assert_eq!(audit.items.len(), entries, "day {day}");
    }
}

#[test]
fn the_audit_keeps_only_the_start_of_a_triggers_parameters() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({}));
    let params = "数".repeat(5000);
    let run = world.trigger_with(job, &params);
    assert_eq!(world.run(run).params, params);
    let audit = as_admin!(world.audit.list(&AuditFilter::default())).unwrap();
    let audited = audit.items[0].after.as_ref().unwrap();
    assert_eq!(
        audited["params"],
        "数".repeat(1000) + " [4000 characters cut]"
    );
}

#[test]
fn ended_timers_and_items_go_with_the_retention_and_pending_timers_with_their_job() {
    let mut world = World::with_executors(1);
    world.handler("list", |_| Work::succeeds_in(0.0).saying(r#"["north"]"#));
    let job = world.job(
        "list",
        json!({"retention": "3d", "fan_out": {"task": {"handler": "sync"}}}),
    );
    let batch = json!({"items": [{"key": "due", "in": 0}, {"key": "far", "in": "300d"}]});
    let batch = serde_json::from_value(batch).unwrap();
    as_admin!(world.timers.set_many(job, &batch)).unwrap();
    world.advance(5.0);
    let run = world.runs(job)[0].id;
    let stored = |world: &mut World| {
        let db = world.store().readers();
        [
            (WorkOwner::Timers(job), "due"),
            (WorkOwner::Items(run), "north"),
            (WorkOwner::Timers(job), "far"),
        ]
        .map(|(owner, key)| {
            world
                .block_on(onbeat_store::work::by_keys(db, owner, &[key]))
                .unwrap()
                .len()
        })
    };
    for (day, left) in [(2, [1, 1, 1]), (3, [0, 0, 1])] {
        sweep_on_day(&mut world, day, Retention::default());
        assert_eq!(stored(&mut world), left, "day {day}");
    }
    as_admin!(world.jobs.delete(
        job,
        DeleteOptions {
            discard_timers: true
        }
    ))
    .unwrap();
    sweep_on_day(&mut world, 3, Retention::default());
    assert_eq!(stored(&mut world), [0, 0, 0]);
}
