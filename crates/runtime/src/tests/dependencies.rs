//! The operations on jobs that run after other jobs, and on their chains.

use onbeat_model::RunState::{Cancelled, Succeeded};
use onbeat_model::{Conflict, InputError, JobId, RunFilter};
use onbeat_simulation::{Work, job_draft, states};
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};

/// Job `a` runs first, then `b` and `c`, and then `d`, which joins them.
fn diamond(join: &str) -> (World, [JobId; 4]) {
    let mut world = World::with_executors(2);
    for (name, takes) in [("a", 1.0), ("b", 2.0), ("c", 5.0)] {
        world.handler(name, move |_| {
            Work::succeeds_in(takes).saying(&name.to_uppercase())
        });
    }
    let a = world.job("a", json!({}));
    let b = world.job("b", json!({"after": ["billing/a"]}));
    let c = world.job("c", json!({"after": ["A"]}));
    let params = "${parent.message:a}${parent.message:b}${parent.message:billing/c}";
    let d = world.job(
        "d",
        json!({"after": ["b", "c"], "join": join, "params": params}),
    );
    (world, [a, b, c, d])
}

#[test]
fn a_cycle_is_refused_with_its_path_and_an_awaited_job_cannot_be_deleted() {
    let (mut world, [a, _, _, d]) = diamond("all");
    let path = ["a", "b", "d", "a"]
        .map(|name| format!("billing/{name}"))
        .to_vec();
    assert_eq!(
        as_admin!(
            world
                .jobs
                .update(a, &job_draft("a", json!({"after": ["d"]})))
        ),
        Err(InputError::Cycle { path }.at("after").into())
    );
    let jobs = vec!["billing/b".to_owned(), "billing/c".to_owned()];
    assert_eq!(
        as_admin!(world.jobs.delete(a, Default::default())),
        Err(Conflict::Awaited { jobs }.into())
    );
    assert_eq!(as_admin!(world.jobs.delete(d, Default::default())), Ok(()));
}

#[test]
fn a_renamed_parent_keeps_its_children() {
    let (mut world, [a, b, ..]) = diamond("all");
    as_admin!(world.jobs.update(a, &job_draft("collect", json!({})))).unwrap();
    world.trigger(a);
    assert_eq!(
        as_admin!(world.jobs.get(b)).unwrap().spec.after[0].job,
        "billing/collect"
    );
    assert_eq!(world.start_times(b), [0.0]);
}

#[test]
fn a_chain_is_listed_and_cancelled_through_any_of_its_runs_apart_from_other_chains() {
    let (mut world, [a, b, ..]) = diamond("all");
    let cancelled = world.trigger(a);
    world.advance(3.5);
    let other = world.trigger(a);
    let member = world.runs(b)[0].id;
    as_admin!(world.runs.cancel_chain(member)).unwrap();
    world.advance(20.0);

    for (root, expected) in [
        (cancelled, vec![Cancelled, Succeeded, Succeeded]),
        (other, vec![Succeeded; 4]),
    ] {
        let filter = RunFilter {
            chain: Some(root),
            ..RunFilter::default()
        };
        let chain = as_admin!(world.runs.list(&filter)).unwrap().items;
        assert_eq!(states(&chain), expected);
        assert!(chain.iter().all(|run| run.chain == root));
    }
}
