//! The metrics that are read from what is stored.

use onbeat_model::PurgeRequest;
use onbeat_simulation::Work;
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};

const LAST_SUCCESS: &str =
    r#"job_last_success_timestamp_seconds{group="billing",job_name="report"}"#;

fn sample(world: &mut World, series: &str) -> Option<f64> {
    let page = as_admin!(world.metrics.render(1000)).unwrap();
    page.lines().find_map(|line| {
        line.strip_prefix("onbeat_")?
            .strip_prefix(series)?
            .trim()
            .parse()
            .ok()
    })
}

#[test]
fn a_run_is_counted_only_once_its_end_is_committed() {
    let succeeded = r#"runs_total{group="billing",state="succeeded"}"#;
    let mut world = World::with_executors(1);
    world.handler("report", |_| Work::succeeds_in(2.0));
    let job = world.job("report", json!({}));
    world.trigger(job);
    world.trigger(job);
    world.advance(1.0);
    assert_eq!(
        sample(&mut world, r#"running_runs{group="billing"}"#),
        Some(1.0)
    );
    assert_eq!(
        sample(&mut world, r#"queued_runs{group="billing"}"#),
        Some(1.0)
    );

    world.database_stalls = true;
    world.advance(1.5);
    assert_eq!(sample(&mut world, succeeded), Some(0.0));
    world.database_stalls = false;
    world.advance(10.0);
    assert_eq!(sample(&mut world, succeeded), Some(2.0));
    assert_eq!(
        sample(&mut world, r#"run_duration_seconds_count{group="billing"}"#),
        Some(2.0)
    );
    let prompt = r#"run_lateness_seconds_bucket{group="billing",le="1"}"#;
    assert_eq!(sample(&mut world, prompt), Some(1.0));
}

#[test]
fn the_last_success_outlasts_a_restart_and_the_run_and_goes_with_its_job() {
    let mut world = World::with_executors(1);
    world.handler("report", |_| Work::succeeds_in(2.0));
    let job = world.job("report", json!({}));
    assert_eq!(sample(&mut world, LAST_SUCCESS), None);
    let run = world.trigger(job);
    world.advance(10.0);
    let ended_at = Some(world.run(run).ended_at.unwrap().timestamp_millis() as f64 / 1000.0);
    as_admin!(world.runs.purge(&PurgeRequest {
        before: "2028-01-01".into(),
        job: None
    }))
    .unwrap();
    world.crash_server_for(1.0);

    assert_eq!(sample(&mut world, LAST_SUCCESS), ended_at);
    assert_eq!(
        sample(
            &mut world,
            r#"last_success_timestamp_seconds{group="billing"}"#
        ),
        ended_at
    );
    as_admin!(world.jobs.delete(job, Default::default())).unwrap();
    assert!(
        !as_admin!(world.metrics.render(1000))
            .unwrap()
            .contains("report")
    );
}
