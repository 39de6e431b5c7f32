//! The items of fan-outs on disk.

use std::sync::Arc;

use onbeat_model::{GroupId, ItemState, JobId, RunId, RunState};
use onbeat_records::{Batch, WorkFacts, WorkOwner, WorkPlace, WorkQuery, WorkRecord};

use onbeat_store::{items, work};

use crate::builders::*;
use crate::database::TestStore;

const JOB: JobId = JobId(1);

fn item(run: RunId, position: i64, state: ItemState) -> WorkRecord {
    let place = WorkPlace {
        position,
        key: format!("district-{position}").into(),
    };
    let attempts = match state {
        ItemState::Pending => Vec::new(),
        _ => crate::builders::run(JOB, GroupId(1), position, RunState::Failed).attempts,
    };
    WorkRecord {
        facts: WorkFacts::Item { state, attempts },
        ..WorkRecord::pending_item(run, place, AWKWARD_TEXT.to_owned())
    }
}

async fn save(store: &TestStore, items: impl IntoIterator<Item = WorkRecord>) {
    let mut batch = Batch::default();
    for item in items {
        batch.save_work(JOB, Arc::new(item));
    }
    store.commit_batch(&batch).await.unwrap();
}

#[tokio::test]
async fn items_are_listed_by_state_and_then_in_the_order_in_which_they_were_emitted() {
    use ItemState::*;
    let (store, run) = (TestStore::open().await, RunId(at(0).timestamp_micros()));
    let states = [
        Succeeded, Failed, Pending, Running, Failed, Cancelled, Succeeded,
    ];
    let all = Vec::from_iter(
        states
            .into_iter()
            .zip(0..)
            .map(|(state, position)| item(run, position, state)),
    );
    save(
        &store,
        all.iter()
            .cloned()
            .chain([item(RunId(run.0 + 64), 0, Failed)]),
    )
    .await;

    for limit in [1, 2, 9] {
        let (mut from, mut seen) = (Some(0), Vec::new());
        while let Some(cursor) = from {
            let page = work::page(
                store.db(),
                &WorkQuery::Unfinished {
                    run,
                    from: cursor,
                    limit,
                },
            )
            .await
            .unwrap();
            seen.extend(page.records);
            from = page.next.map(|next| next.position);
        }
        assert_same(
            &seen,
            &Vec::from([1, 4, 3, 2, 5].map(|index| all[index].clone())),
        );
    }
    let page = items::page(store.db(), run, &[Succeeded], 0, 9)
        .await
        .unwrap();
    assert_same(&page.records, &vec![all[0].clone(), all[6].clone()]);
}

#[tokio::test]
async fn only_the_named_runs_items_are_removed() {
    let store = TestStore::open().await;
    let runs = [0, 1, 2].map(|second| RunId(at(second).timestamp_micros()));
    for run in runs {
        save(
            &store,
            (0..MANY as i64).map(|position| item(run, position, ItemState::Pending)),
        )
        .await;
    }
    while items::delete_some(store.db(), &[runs[0], runs[2]])
        .await
        .unwrap()
    {}
    for (run, left) in runs.into_iter().zip([0, MANY, 0]) {
        let query = WorkQuery::Pending {
            owner: WorkOwner::Items(run),
            from: WorkPlace::at(0),
            until: i64::MAX,
            limit: 2 * MANY,
        };
        assert_eq!(
            work::page(store.db(), &query).await.unwrap().records.len(),
            left
        );
    }
}
