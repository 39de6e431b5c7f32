//! The operations on runs, and results that arrive after their run has ended.

use onbeat_model::RunState::{Cancelled, Lost, Succeeded};
use onbeat_model::{
    BackfillRequest, Conflict, InputError, Reason, RerunRequest, TotalsQuery, TriggerRequest,
};
use onbeat_simulation::{Work, at, attempt_states};
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};

#[test]
fn one_idempotency_key_gives_one_run() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({}));
    let request = |params: &str| TriggerRequest {
        executor: None,
        traceparent: None,
        params: Some(params.into()),
        idempotency_key: Some("deploy-7".into()),
        scheduled_at: None,
        zone: None,
    };
    let first = as_admin!(world.runs.trigger(job, &request("a")))
        .unwrap()
        .id;
    assert_eq!(
        as_admin!(world.runs.trigger(job, &request("a")))
            .unwrap()
            .id,
        first
    );
    world.advance(1.0);
    world.crash_server_for(1.0);
    assert_eq!(
        as_admin!(world.runs.trigger(job, &request("a")))
            .unwrap()
            .id,
        first
    );
    assert_eq!(
        as_admin!(world.runs.trigger(job, &request("b"))),
        Err(Conflict::KeyReused.into())
    );
    world.advance(1.0);
    assert_eq!(world.starts.len(), 1);
}

#[test]
fn a_cancellation_gives_the_run_as_it_then_stands_and_names_its_caller() {
    let mut world = World::with_executors(1);
    world.handler("job", |_| Work::succeeds_in(10.0));
    let job = world.job("job", json!({}));
    let running = world.trigger(job);
    let queued = world.trigger(job);

    assert_eq!(
        as_admin!(world.runs.cancel(queued)).unwrap().state,
        Cancelled
    );
    assert!(as_admin!(world.runs.cancel(running)).unwrap().stopping);
    world.settle();
    assert_eq!(
        world.run(running).reason,
        Some(Reason::Cancelled {
            by: "API token".into()
        })
    );
}

#[test]
fn a_rerun_of_what_failed_repeats_only_those_shards_and_is_refused_after_a_success() {
    let mut world = World::with_executors(2);
    let mut work = [Work::fails_in(0.0)].into_iter();
    world.handler("split", move |_| {
        work.next().unwrap_or(Work::succeeds_in(0.0))
    });
    let job = world.job("split", json!({"route": "broadcast"}));
    let run = world.trigger(job);

    let rerun = as_admin!(world.runs.rerun(
        run,
        RerunRequest {
            failed_only: true,
            ..RerunRequest::default()
        }
    ))
    .unwrap();
    assert_eq!(rerun.rerun_of, Some(run));
    world.advance(1.0);
    let rerun = rerun.id;
    assert_eq!(attempt_states(&world.run(rerun)), [Succeeded]);
    assert_eq!(
        as_admin!(world.runs.rerun(
            rerun,
            RerunRequest {
                failed_only: true,
                ..RerunRequest::default()
            }
        )),
        Err(Conflict::NothingFailed.into())
    );
}

#[test]
fn a_backfill_takes_the_past_times_of_the_schedule_and_refuses_too_many_or_none() {
    let mut world = World::beginning_at("2027-01-04T16:01:00Z", 1);
    let schedule = json!({"cron": "0 59 23 * * ?", "zone": "Asia/Shanghai"});
    let job = world.job("close", json!({"schedule": schedule}));
    let range = |from: &str, to: &str| BackfillRequest {
        from: from.into(),
        to: to.into(),
        skip_succeeded: false,
    };

    let runs = as_admin!(world.runs.backfill(job, &range("2027-01-01", "2027-01-03"))).unwrap();
    let times: Vec<_> = runs.iter().map(|run| run.scheduled_at).collect();
    assert_eq!(
        times,
        [
            "2027-01-01T15:59:00Z",
            "2027-01-02T15:59:00Z",
            "2027-01-03T15:59:00Z"
        ]
        .map(at)
    );
    assert_eq!(
        as_admin!(world.runs.backfill(job, &range("2020-01-01", "2027-01-01"))),
        Err(InputError::TooManyTimes { max: 500 }.at("to").into())
    );
    assert_eq!(
        as_admin!(world.runs.backfill(job, &range("2027-02-01", "2027-02-03"))),
        Err(InputError::NoPastTimes.at("from").into())
    );

    let child = world.job("report", json!({"after": ["close"]}));
    let range = range("2027-01-01", "2027-01-03");
    assert_eq!(
        as_admin!(world.runs.backfill(child, &range)),
        Err(InputError::NoFixedTimes.at("from").into())
    );
}

#[test]
fn late_results_are_matched_to_first_and_later_attempts_and_correct_the_daily_totals() {
    let mut world = World::with_executors(2);
    for executor in &mut world.executors {
        executor.sends_results = false;
    }
    let job = world.job("split", json!({"route": "broadcast"}));
    let run = world.trigger(job);
    world.advance(100.0);
    assert_eq!(attempt_states(&world.run(run)), [Lost; 2]);

    for executor in &mut world.executors {
        executor.sends_results = true;
    }
    world.settle();

    assert_eq!(attempt_states(&world.run(run)), [Succeeded; 2]);
    let totals = as_admin!(world.dashboard.daily_totals(&TotalsQuery::default())).unwrap();
    assert_eq!(totals[0].runs, [(Succeeded, 1)].into());
}
