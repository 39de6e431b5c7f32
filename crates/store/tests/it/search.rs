//! The search for a text in runs and logs.

use std::sync::Arc;

use onbeat_model::{
    AttemptId, Found, GroupId, ItemState, JobId, LogCursor, RunId, RunState, SearchedField,
};
use onbeat_records::{
    AttemptRecord, FanOutFacts, FiredTimer, LogTail, RunRecord, WorkFacts, WorkPlace, WorkRecord,
};
use onbeat_store::logs::Lines;
use onbeat_store::run_lists::{self, Filter, Tagged};
use onbeat_store::search::{LogSearch, Needle, RunSearch};
use serde_json::json;

use crate::builders::*;
use crate::database::TestStore;

const JOB: JobId = JobId(1);
const GROUP: GroupId = GroupId(1);
const OTHER_GROUP: GroupId = GroupId(2);

/// A matching line's attempt, item and number.
type Place = (AttemptId, Option<String>, u64);

fn succeeded(second: i64) -> RunRecord {
    run(JOB, GROUP, second, RunState::Succeeded)
}

fn set_tail(attempt: &mut AttemptRecord, first_line: u64, text: &str) {
    let text = text.to_owned();
    attempt.log_tail = Some(Box::new(LogTail { first_line, text }));
}

async fn add_chunk(store: &TestStore, run: RunId, attempt: AttemptId, first: u64, text: &str) {
    let lines = vec![Lines::new(first, text.to_owned())];
    store.append_copied_log(run, attempt, lines).await.unwrap();
}

/// Stores a run with items, whose keys and attempts' ids go in opposite directions. `change` gets each item's index,
/// parameters and attempt.
async fn add_fan_out(
    store: &TestStore,
    mut run: RunRecord,
    count: i64,
    change: impl Fn(i64, &mut String, &mut AttemptRecord),
) {
    run.facts.fan_out = Some(Box::new(FanOutFacts::default()));
    let mut batch = batch_of(std::slice::from_ref(&run));
    for index in 0..count {
        let mut attempt = AttemptRecord::new(item_attempt(run.id, index), 0, 1, at(0));
        let mut params = String::new();
        change(index, &mut params, &mut attempt);
        let place = WorkPlace {
            position: index,
            key: item_key(index).into(),
        };
        let facts = WorkFacts::Item {
            state: ItemState::Succeeded,
            attempts: vec![attempt],
        };
        let item = WorkRecord {
            facts,
            ..WorkRecord::pending_item(run.id, place, params)
        };
        batch.save_work(JOB, Arc::new(item));
    }
    store.commit_batch(&batch).await.unwrap();
}

fn item_key(index: i64) -> String {
    format!("区-{index:04}")
}

fn item_attempt(run: RunId, index: i64) -> AttemptId {
    AttemptId(run.0 + 64 * (5000 - index))
}

/// Searches to the end. After each step that has got anywhere, it begins afresh from the cursor.
async fn lines_in_steps_of(
    store: &TestStore,
    filter: &Filter,
    text: &str,
    limit: usize,
) -> Vec<Place> {
    let db = store.readers();
    let mut places = Vec::new();
    let mut start: Option<LogCursor> = None;
    loop {
        let needle = Needle::new(text).unwrap();
        let mut search = LogSearch::open(db, filter.clone(), needle, start)
            .await
            .unwrap();
        let first = search.cursor();
        while first.is_some() && search.cursor() == first {
            let lines = search.step(db, limit).await.unwrap();
            assert!(lines.len() <= limit);
            places.extend(
                lines
                    .into_iter()
                    .map(|line| (line.attempt, line.item, line.number)),
            );
        }
        start = search.cursor();
        if start.is_none() {
            return places;
        }
    }
}

/// Searches to the end in one go, and checks that stopping and going on gives the same.
async fn lines(store: &TestStore, filter: &Filter, text: &str) -> Vec<Place> {
    let db = store.readers();
    let needle = Needle::new(text).unwrap();
    let mut search = LogSearch::open(db, filter.clone(), needle, None)
        .await
        .unwrap();
    let mut places = Vec::new();
    while search.cursor().is_some() {
        let lines = search.step(db, 1000).await.unwrap();
        places.extend(
            lines
                .into_iter()
                .map(|line| (line.attempt, line.item, line.number)),
        );
    }
    for limit in [1, 7, 1000] {
        assert_eq!(
            lines_in_steps_of(store, filter, text, limit).await,
            places,
            "in steps of {limit}"
        );
    }
    places
}

/// Takes one run at a time, each with a new search from the cursor.
async fn runs(store: &TestStore, filter: &Filter, text: &str) -> Vec<(RunId, Found)> {
    let db = store.readers();
    let mut filter = filter.clone();
    let mut found = Vec::new();
    loop {
        let mut search = RunSearch::open(db, &filter, Needle::new(text).unwrap())
            .await
            .unwrap();
        let known = found.len();
        while search.cursor().is_some() && found.len() == known {
            let runs = search.step(db, 1).await.unwrap();
            found.extend(runs.into_iter().map(|(run, found)| (run.id, found)));
        }
        filter.before = search.cursor();
        if filter.before.is_none() {
            return found;
        }
    }
}

async fn run_ids_with(store: &TestStore, filter: &Filter, text: &str) -> Vec<RunId> {
    let runs = runs(store, filter, text).await;
    runs.into_iter().map(|(id, _)| id).collect()
}

#[tokio::test]
async fn lines_are_found_once_in_chunks_and_tails_of_every_attempt_newest_first() {
    let store = TestStore::open().await;
    let only_chunks = succeeded(0);
    let mut only_tail = succeeded(1);
    set_tail(&mut only_tail.attempts[0], 1, "start\nORD-7 paid\n");
    let mut retried = succeeded(2);
    let first_try = retried.attempts[0].id;
    let retry = add_retry(&mut retried);
    set_tail(
        &mut retried.attempts[0],
        2,
        "ord-7 in both\nord-7 in the tail\n",
    );
    let mut in_retrys_tail = succeeded(3);
    let late_retry = add_retry(&mut in_retrys_tail);
    set_tail(&mut in_retrys_tail.attempts[1], 1, "Ord-7\n");
    store
        .add_runs(&[
            only_chunks.clone(),
            only_tail.clone(),
            retried.clone(),
            in_retrys_tail,
            succeeded(4),
        ])
        .await;
    add_chunk(
        &store,
        only_chunks.id,
        only_chunks.attempts[0].id,
        1,
        "ord-7\nord-8\n",
    )
    .await;
    add_chunk(
        &store,
        only_chunks.id,
        only_chunks.attempts[0].id,
        900,
        "after a gap: ord-7\n",
    )
    .await;
    add_chunk(
        &store,
        retried.id,
        first_try,
        1,
        "ord-7 in a chunk\nord-7 in both\n",
    )
    .await;
    add_chunk(&store, retried.id, retry, 1, "again\nord-7\n").await;

    let expected = [
        (late_retry, 1),
        (retry, 2),
        (first_try, 3),
        (first_try, 2),
        (first_try, 1),
        (only_tail.attempts[0].id, 2),
        (only_chunks.attempts[0].id, 900),
        (only_chunks.attempts[0].id, 1),
    ];
    let expected = expected.map(|(attempt, line)| (attempt, None, line));
    assert_eq!(lines(&store, &Filter::default(), "oRd-7").await, expected);
}

#[tokio::test]
async fn a_log_of_more_chunks_than_one_read_takes_is_searched_whole() {
    let store = TestStore::open().await;
    let all = [succeeded(0), succeeded(1)];
    store.add_runs(&all).await;
    let mut expected = Vec::new();
    for run in &all {
        let attempt = run.attempts[0].id;
        // A gap in the numbers keeps each line in a chunk of its own.
        let line = |index: u64| {
            Lines::new(
                2 * index + 1,
                if index % 16 == 6 { "needle" } else { "hay" }.to_owned(),
            )
        };
        store
            .append_copied_log(run.id, attempt, (0..150).map(line).collect())
            .await
            .unwrap();
        expected.extend(
            (6..150)
                .step_by(16)
                .map(|index| (attempt, None, 2 * index + 1)),
        );
    }
    expected.reverse();
    assert_eq!(lines(&store, &Filter::default(), "needle").await, expected);
}

#[tokio::test]
async fn the_logs_of_items_are_found_on_every_page() {
    let store = TestStore::open().await;
    let with_chunks = succeeded(0);
    let with_tails = succeeded(1);
    for run in [&with_chunks, &with_tails] {
        let mut run = run.clone();
        set_tail(&mut run.attempts[0], 1, "listed the needle\n");
        add_fan_out(&store, run, 1000, |index, _, attempt| {
            set_tail(
                attempt,
                5,
                if [0, 499, 500, 999].contains(&index) {
                    "needle\n"
                } else {
                    "hay\n"
                },
            );
        })
        .await;
    }
    add_chunk(
        &store,
        with_chunks.id,
        item_attempt(with_chunks.id, 700),
        1,
        "needle\n",
    )
    .await;

    let of_item =
        |run: &RunRecord, index, line| (item_attempt(run.id, index), Some(item_key(index)), line);
    let expected = [
        (with_tails.attempts[0].id, None, 1),
        of_item(&with_tails, 500, 5),
        of_item(&with_tails, 999, 5),
        of_item(&with_tails, 0, 5),
        of_item(&with_tails, 499, 5),
        (with_chunks.attempts[0].id, None, 1),
        of_item(&with_chunks, 500, 5),
        of_item(&with_chunks, 700, 1),
        of_item(&with_chunks, 999, 5),
        of_item(&with_chunks, 0, 5),
        of_item(&with_chunks, 499, 5),
    ];
    assert_eq!(lines(&store, &Filter::default(), "needle").await, expected);
}

#[tokio::test]
async fn the_text_is_literal_and_in_any_case_wherever_it_is_stored() {
    let store = TestStore::open().await;
    let texts = [
        ("100% paid!", "0% PAID!"),
        ("1000 paid", "1000"),
        ("order-20270", "ORDER-20270"),
        ("a_b", "A_B"),
        ("axb", "AXB"),
        (r#"{"id":"7"}"#, r#""ID":"7""#),
        (r"C:\new\table", r"c:\NEW\t"),
        ("cell\tcell", "l\tc"),
        ("订单已支付", "订单"),
        ("ЗАКАЗ Über", "заказ über"),
        ("it's (so)? 🎉", "'S (so)? 🎉"),
    ];
    let mut all = Vec::new();
    for ((text, _), second) in texts.iter().zip(0..) {
        let mut run = succeeded(second);
        run.facts.params = (*text).to_owned();
        set_tail(&mut run.attempts[0], 2, &format!("{text}\n"));
        store.add_runs(std::slice::from_ref(&run)).await;
        add_chunk(&store, run.id, run.attempts[0].id, 1, text).await;
        all.push(run);
    }
    let everything = Filter::default();
    for ((_, wanted), run) in texts.iter().zip(&all) {
        let expected = [2, 1].map(|line| (run.attempts[0].id, None, line));
        assert_eq!(
            lines(&store, &everything, wanted).await,
            expected,
            "{wanted}"
        );
        assert_eq!(
            run_ids_with(&store, &everything, wanted).await,
            [run.id],
            "{wanted}"
        );
    }
    // These are in the stored JSON, but in no user's text.
    for absent in ["succeeded", "first_line", r"l\tc", r#"\""#] {
        assert_eq!(lines(&store, &everything, absent).await, [], "{absent}");
        assert_eq!(
            run_ids_with(&store, &everything, absent).await,
            [],
            "{absent}"
        );
    }
}

#[tokio::test]
async fn a_run_is_found_by_each_of_its_parameters_keys_and_results_and_says_where() {
    use SearchedField::{Key, Params, Result};
    let store = TestStore::open().await;
    let mut all = Vec::from_iter((0..8).map(succeeded));
    all[0].facts.params = "first line\nfor ORD-0\nlast line".to_owned();
    all[1].idempotency_key = Some("ord-1".to_owned());
    all[2].facts.timer = Some(Box::new(FiredTimer {
        key: "ord-2".into(),
        expires: None,
    }));
    all[3].attempts[0].message = "Sent ord-3".to_owned();
    add_retry(&mut all[4]);
    all[4].attempts[1].message = "Sent ord-4".to_owned();
    all[5].attempts[0].shard_params = Some("ord-5".to_owned());
    all[6].facts.params = "or${parent.message?}d-${attempt.number}${scheduled:ss}".to_owned();
    all[7].facts.params = "another order".to_owned();
    store.add_runs(&all).await;
    let fan_outs = Vec::from_iter((8..11).map(succeeded));
    add_fan_out(&store, fan_outs[0].clone(), 600, |index, params, _| {
        *params = if index == 3 { "ord-8" } else { "hay" }.to_owned();
    })
    .await;
    add_fan_out(&store, fan_outs[1].clone(), 2, |index, _, attempt| {
        attempt.message = if index == 1 { "ord-9" } else { "hay" }.to_owned();
    })
    .await;
    add_fan_out(&store, fan_outs[2].clone(), 2, |_, _, attempt| {
        set_tail(attempt, 1, "ord-10\n")
    })
    .await;

    let found = |run: &RunRecord, field, item: Option<i64>, text: &str| {
        (
            run.id,
            Found {
                field,
                item: item.map(item_key),
                text: text.to_owned(),
            },
        )
    };
    let expected = [
        found(&fan_outs[1], Result, Some(1), "ord-9"),
        found(&fan_outs[0], Params, Some(3), "ord-8"),
        found(&all[6], Params, None, "ord-106"),
        found(&all[5], Params, None, "ord-5"),
        found(&all[4], Result, None, "Sent ord-4"),
        found(&all[3], Result, None, "Sent ord-3"),
        found(&all[2], Key, None, "ord-2"),
        found(&all[1], Key, None, "ord-1"),
        found(&all[0], Params, None, "for ORD-0"),
    ];
    assert_eq!(runs(&store, &Filter::default(), "Ord-").await, expected);
    let by_key = runs(&store, &Filter::default(), "区-0042").await;
    assert_eq!(by_key, [found(&fan_outs[0], Key, Some(42), "区-0042")]);
}

#[tokio::test]
async fn a_search_looks_through_exactly_the_runs_that_the_list_has() {
    let store = TestStore::open().await;
    let mut all = Vec::new();
    for second in 0..1200 {
        let group = if second % 3 == 0 { OTHER_GROUP } else { GROUP };
        let state = if second % 5 == 0 {
            RunState::Failed
        } else {
            RunState::Succeeded
        };
        let mut run = run(JobId(1 + second as i32 % 2), group, second, state);
        run.segment = second as i32 / 500;
        if second % 53 == 0 {
            run.facts.params = "needle".to_owned();
            set_tail(&mut run.attempts[0], 1, "needle\n");
        }
        if second == 22 * 53 {
            // As in a backfill, the id is no guide to the time.
            run.scheduled_at = at(150) + chrono::TimeDelta::milliseconds(1);
        }
        all.push(run);
    }
    store.add_runs(&all).await;

    let any = Filter::default;
    let filters = [
        any(),
        Filter {
            groups: only(&[OTHER_GROUP]),
            ..any()
        },
        Filter {
            groups: only(&[GROUP, OTHER_GROUP]),
            ..any()
        },
        Filter {
            groups: only(&Vec::from_iter((2..20).map(GroupId))),
            ..any()
        },
        Filter {
            groups: only(&[GROUP]),
            job: Some(JobId(2)),
            ..any()
        },
        Filter {
            among_jobs: Some((2..20).map(JobId).collect()),
            ..any()
        },
        Filter {
            groups: only(&[GROUP]),
            state: Some(RunState::Failed),
            ..any()
        },
        Filter {
            state: Some(RunState::Succeeded),
            ..any()
        },
        Filter {
            chain: Some(all[53].id),
            ..any()
        },
        Filter {
            from: Some(at(100)),
            to: Some(at(400)),
            ..any()
        },
    ];
    for (index, filter) in filters.iter().enumerate() {
        let mut listed = run_lists::list(store.db(), filter, 2000).await.unwrap();
        listed.retain(|run| run.facts.params == "needle");
        assert!(!listed.is_empty(), "filter {index}");
        assert_eq!(
            run_ids_with(&store, filter, "needle").await,
            run_ids(&listed),
            "filter {index}"
        );
        let expected = Vec::from_iter(listed.iter().map(|run| (run.attempts[0].id, None, 1)));
        assert_eq!(
            lines(&store, filter, "needle").await,
            expected,
            "filter {index}"
        );
    }
    let no_rights = Filter {
        groups: only(&[]),
        ..any()
    };
    assert_eq!(run_ids_with(&store, &no_rights, "needle").await, []);
    assert_eq!(lines(&store, &no_rights, "needle").await, []);
}

#[tokio::test]
async fn a_tag_narrows_lists_and_searches_for_few_jobs_and_for_many() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let mut all = Vec::new();
    for index in 0..203 {
        let tags = match index {
            0 => json!(["nightly-2"]),
            1 => json!(["nightly", "rare"]),
            _ => json!(["nightly"]),
        };
        let job = add_job(db, &group, &format!("job {index}"), json!({"tags": tags})).await;
        let mut run = run(job.id, group.id, index, RunState::Succeeded);
        run.facts.params = if index < 3 { "needle" } else { "hay" }.to_owned();
        all.push(run);
    }
    store.add_runs(&all).await;

    let tagged = async |filter: Filter, tag: &str, groups| {
        let tag = tag.to_owned();
        filter.with_tag(db, Tagged { tag, groups }).await.unwrap()
    };
    let listed = async |filter: &Filter| run_ids(&run_lists::list(db, filter, 1000).await.unwrap());
    let many = tagged(Filter::default(), "nightly", ALL_GROUPS).await;
    assert_eq!(
        listed(&many).await,
        Vec::from_iter(all[1..].iter().rev().map(|run| run.id))
    );
    assert_eq!(
        run_ids_with(&store, &many, "needle").await,
        [all[2].id, all[1].id]
    );
    let few = tagged(Filter::default(), "rare", ALL_GROUPS).await;
    assert_eq!(listed(&few).await, [all[1].id]);
    assert_eq!(run_ids_with(&store, &few, "needle").await, [all[1].id]);

    let of_job = Filter {
        job: Some(all[1].job),
        ..Filter::default()
    };
    assert_eq!(
        listed(&tagged(of_job.clone(), "rare", ALL_GROUPS).await).await,
        [all[1].id]
    );
    assert_eq!(
        listed(&tagged(of_job.clone(), "nightly-2", ALL_GROUPS).await).await,
        []
    );
    assert_eq!(listed(&tagged(of_job, "rare", only(&[])).await).await, []);
}

#[tokio::test]
async fn a_copied_log_is_not_stored_for_a_run_that_has_been_removed() {
    let store = TestStore::open().await;
    let run = succeeded(0);
    let attempt = run.attempts[0].id;
    add_chunk(&store, run.id, attempt, 1, "late\n").await;
    assert_eq!(
        onbeat_store::logs::end(store.db(), attempt, None)
            .await
            .unwrap(),
        None
    );
}
