//! Searching jobs field by field.

use onbeat_model::JobId;
use onbeat_store::job_search::{FoundJobs, JobSearch, find};
use serde_json::json;

use crate::builders::{ALL_GROUPS, MANY, add_group, add_job, add_many_jobs, delete_job, only};
use crate::database::TestStore;

#[tokio::test]
async fn a_text_is_sought_only_in_its_own_field() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let named = add_job(db, &group, "Écu", json!({})).await.id;
    let described = add_job(db, &group, "a", json!({"description": "one\nÉCU\nthree"}))
        .await
        .id;
    let handled = add_job(db, &group, "b", json!({"task": {"handler": "écu"}}))
        .await
        .id;
    let owned = add_job(
        db,
        &group,
        "écus",
        json!({"description": "two\nlines", "owner": "Écu"}),
    )
    .await
    .id;
    let ids = async |search| find(db, &ALL_GROUPS, &search, 0..9).await.unwrap().on_page;
    let text = || "éCu".to_owned();
    assert_eq!(
        ids(JobSearch {
            description: vec![text()],
            ..Default::default()
        })
        .await,
        [described, named]
    );
    assert_eq!(
        ids(JobSearch {
            handler: Some(text()),
            ..Default::default()
        })
        .await,
        [handled]
    );
    assert_eq!(
        ids(JobSearch {
            owner: Some(text()),
            ..Default::default()
        })
        .await,
        [owned]
    );
}

#[tokio::test]
async fn a_job_is_scheduled_if_it_is_started_and_has_a_schedule() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let lookalike = r#","schedule":null,"task":{"#;
    let scheduled = json!({"schedule": {"every": "1m"}, "params": lookalike});
    let scheduled = add_job(db, &group, "a", scheduled).await.id;
    let stopped = add_job(
        db,
        &group,
        "b",
        json!({"schedule": {"every": "1m"}, "enabled": false}),
    )
    .await
    .id;
    let by_hand = add_job(db, &group, "c", json!({})).await.id;
    for (wanted, ids) in [(true, vec![scheduled]), (false, vec![by_hand, stopped])] {
        let search = JobSearch {
            is_scheduled: Some(wanted),
            ..Default::default()
        };
        assert_eq!(
            find(db, &ALL_GROUPS, &search, 0..9).await.unwrap().on_page,
            ids
        );
    }
}

#[tokio::test]
async fn a_page_comes_with_the_count_of_the_groups_jobs_on_all_pages() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    add_job(db, &add_group(db, "shipping").await, "label", json!({})).await;
    delete_job(db, &add_job(db, &group, "deleted", json!({})).await).await;
    let jobs = add_many_jobs(db, &group).await;
    let oldest: Vec<JobId> = vec![jobs[1].id, jobs[0].id];
    for handler in [None, Some("work".to_owned())] {
        let search = JobSearch {
            handler,
            ..Default::default()
        };
        for (page, on_page) in [
            (MANY - 2..usize::MAX, oldest.clone()),
            (MANY + 1..MANY + 9, Vec::new()),
        ] {
            let found = find(db, &only(&[group.id]), &search, page).await.unwrap();
            assert_eq!(
                found,
                FoundJobs {
                    total: MANY,
                    on_page
                }
            );
        }
    }
}
