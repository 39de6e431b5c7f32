//! Timers on disk: by key, in the order of time, counted, and removed.

use std::collections::HashMap;
use std::sync::Arc;

use onbeat_model::{JobId, TimerState};
use onbeat_records::{
    Batch, Partition, Partitions, TimerFacts, TimerTally, WorkOwner, WorkPlace, WorkQuery,
    WorkRecord,
};

use onbeat_store::timers::Filter;
use onbeat_store::{timers, work};
use serde_json::json;

use crate::builders::*;
use crate::database::TestStore;

fn timer(job: JobId, key: &str, second: i64, state: TimerState) -> WorkRecord {
    let facts = TimerFacts {
        state,
        at: at(second),
        expires: None,
        set_at: at(0),
        is_command: false,
        run: None,
    };
    WorkRecord::of_timer(
        job,
        key.into(),
        Some(AWKWARD_TEXT.to_owned()),
        facts,
        at(second),
    )
}

fn pending(job: JobId, key: &str, second: i64) -> WorkRecord {
    timer(job, key, second, TimerState::Pending)
}

/// Stores the records, and a tally of those among them that are pending.
async fn save(store: &TestStore, job: JobId, records: &[WorkRecord]) {
    let mut batch = Batch::default();
    for record in records {
        batch.save_work(job, Arc::new(record.clone()));
    }
    let pending = records.iter().filter(|record| record.is_pending()).count() as u64;
    batch.timer_tallies.insert(
        job,
        TimerTally {
            pending,
            largest: 40,
        },
    );
    store.commit_batch(&batch).await.unwrap();
}

fn keys(records: &[WorkRecord]) -> Vec<&str> {
    records.iter().map(|record| &*record.place.key).collect()
}

fn all_pending(prefix: Option<&str>) -> Filter {
    Filter {
        state: TimerState::Pending,
        prefix: prefix.map(str::to_owned),
        from: WorkPlace::at(0),
        to: None,
    }
}

async fn list_in_pages(
    store: &TestStore,
    job: JobId,
    mut filter: Filter,
    limit: usize,
) -> Vec<WorkRecord> {
    let mut records = Vec::new();
    loop {
        let page = timers::list(store.db(), job, &filter, limit).await.unwrap();
        records.extend(page.records);
        let Some(next) = page.next else {
            return records;
        };
        filter.from = next;
    }
}

#[tokio::test]
async fn keys_differ_by_case_accent_space_and_job_and_a_record_is_replaced_whole() {
    let store = TestStore::open().await;
    let (job, other) = (JobId(1), JobId(2));
    let longest = "🎉".repeat(256);
    let names = ["A", "a", "a ", "ä", AWKWARD_TEXT, &longest];
    save(&store, job, &names.map(|key| pending(job, key, 5))).await;
    save(&store, other, &[pending(other, "a", 6)]).await;
    let cancelled = WorkRecord {
        params: None,
        ..timer(job, "a", 2, TimerState::Cancelled)
    };
    save(&store, job, std::slice::from_ref(&cancelled)).await;

    for key in names {
        let found = work::by_keys(store.db(), WorkOwner::Timers(job), &[key, "unknown"])
            .await
            .unwrap();
        assert_same(
            &found,
            &vec![if key == "a" {
                cancelled.clone()
            } else {
                pending(job, key, 5)
            }],
        );
    }
    let found = work::by_keys(store.db(), WorkOwner::Timers(other), &names)
        .await
        .unwrap();
    assert_same(&found, &vec![pending(other, "a", 6)]);
}

#[tokio::test]
async fn pages_go_by_time_and_then_by_the_bytes_of_the_key_and_say_what_comes_next() {
    let (store, job) = (TestStore::open().await, JobId(1));
    let mut records =
        Vec::from_iter(["b", "B", "a", "中", "🎉", "_", "ｚ"].map(|key| pending(job, key, 5)));
    records.extend([
        pending(job, "z", 4),
        pending(job, "late", 900),
        timer(job, "fired", 1, TimerState::Fired),
    ]);
    save(&store, job, &records).await;

    let (mut from, mut seen) = (WorkPlace::at(0), Vec::new());
    while from.position <= at(60).timestamp_millis() {
        let query = WorkQuery::Pending {
            owner: WorkOwner::Timers(job),
            from,
            until: at(60).timestamp_millis(),
            limit: 3,
        };
        let page = work::page(store.db(), &query).await.unwrap();
        seen.extend(page.records);
        from = page.next.unwrap();
    }
    assert_eq!(keys(&seen), ["z", "B", "_", "a", "b", "中", "ｚ", "🎉"]);
    assert_eq!(from, pending(job, "late", 900).place);
    assert_eq!(timers::next_at(store.db(), job).await.unwrap(), Some(at(4)));

    let count = async |after: Option<i64>, to: Option<i64>, max| {
        timers::count_due(store.db(), job, after.map(at), to.map(at), max)
            .await
            .unwrap()
    };
    assert_eq!(
        [
            count(None, Some(4), 99).await,
            count(Some(4), Some(5), 99).await,
            count(Some(5), None, 99).await,
            count(None, None, 3).await
        ],
        [1, 7, 1, 3]
    );
}

#[tokio::test]
async fn a_prefix_is_plain_text_whether_few_keys_have_it_or_many() {
    let (store, job) = (TestStore::open().await, JobId(1));
    let many = Vec::from_iter(
        (0..20_010).map(|index| pending(job, &format!("订单-{index}"), 30_000 - index)),
    );
    save(&store, job, &many).await;
    let few = [
        pending(job, "a%1", 9),
        pending(job, "a%🎉", 8),
        pending(job, "a%2", 8),
        pending(job, "ab", 7),
        pending(job, "A%3", 7),
        timer(job, "a%4", 7, TimerState::Fired),
    ];
    save(&store, job, &few).await;

    assert_eq!(
        keys(&list_in_pages(&store, job, all_pending(Some("a%")), 1).await),
        ["a%2", "a%🎉", "a%1"]
    );
    let fired = Filter {
        state: TimerState::Fired,
        ..all_pending(Some("a"))
    };
    assert_eq!(keys(&list_in_pages(&store, job, fired, 9).await), ["a%4"]);
    let early = |prefix| Filter {
        to: Some(at(9_993)),
        ..all_pending(prefix)
    };
    assert_eq!(
        keys(&list_in_pages(&store, job, early(Some("订单")), 2).await),
        ["订单-20009", "订单-20008", "订单-20007"]
    );
    assert_eq!(list_in_pages(&store, job, early(None), 2).await.len(), 8);
}

#[tokio::test]
async fn a_groups_count_leaves_out_deleted_jobs_and_its_earliest_time_stopped_ones_too() {
    let store = TestStore::open().await;
    let db = store.db();
    let (billing, shop) = (add_group(db, "billing").await, add_group(db, "shop").await);
    let mut jobs = Vec::new();
    for (group, name, enabled, second) in [
        (&billing, "started", true, 7),
        (&billing, "stopped", false, 2),
        (&billing, "deleted", true, 1),
        (&shop, "other", true, 9),
    ] {
        let job = add_job(db, group, name, json!({"enabled": enabled})).await;
        save(
            &store,
            job.id,
            &[
                pending(job.id, "a", second),
                pending(job.id, "b", 99),
                timer(job.id, "c", 0, TimerState::Fired),
            ],
        )
        .await;
        jobs.push(job);
    }
    delete_job(db, &jobs[2]).await;

    assert_eq!(
        timers::pending_by_group(db).await.unwrap(),
        HashMap::from([(billing.id, 4), (shop.id, 2)])
    );
    assert_eq!(
        timers::earliest_by_group(db, &ALL_GROUPS).await.unwrap(),
        HashMap::from([(billing.id, at(7)), (shop.id, at(9))])
    );
    assert_eq!(
        timers::earliest_by_group(db, &only(&[shop.id]))
            .await
            .unwrap(),
        HashMap::from([(shop.id, at(9))])
    );
    let (first, tally) = (
        jobs[0].id,
        TimerTally {
            pending: 2,
            largest: 40,
        },
    );
    assert_eq!(timers::tally(db, first).await.unwrap(), tally);
    assert_eq!(
        timers::tallies(db, Partitions::from_iter([Partition::from(first)]))
            .await
            .unwrap(),
        [(first, tally)]
    );
    let owners = timers::owners(db).await.unwrap();
    assert_eq!(
        Vec::from_iter(
            owners
                .iter()
                .filter(|owner| owner.is_deleted)
                .map(|owner| owner.job)
        ),
        [jobs[2].id]
    );
}

#[tokio::test]
async fn ended_timers_go_by_age_and_pending_ones_only_with_their_job() {
    let (store, job) = (TestStore::open().await, JobId(1));
    let db = store.db();
    let mut records = Vec::from_iter(
        (0..MANY).map(|index| timer(job, &format!("old-{index}"), 1, TimerState::Fired)),
    );
    records.extend([
        timer(job, "cancelled", 1, TimerState::Cancelled),
        timer(job, "expired", 1, TimerState::Expired),
        timer(job, "recent", 9, TimerState::Fired),
        pending(job, "overdue", 1),
    ]);
    save(&store, job, &records).await;
    let left = async || {
        work::by_keys(db, WorkOwner::Timers(job), &keys(&records))
            .await
            .unwrap()
    };

    while timers::delete_some_ended(db, job, at(9)).await.unwrap() {}
    assert_eq!(
        keys(&left().await)
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>(),
        ["overdue", "recent"].into()
    );
    while timers::delete_some_of_deleted(db, job).await.unwrap() {}
    assert!(left().await.is_empty() && timers::owners(db).await.unwrap().is_empty());
}
