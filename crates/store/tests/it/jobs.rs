//! Storing jobs, and finding them by what they name.

use onbeat_model::{DatabaseKind, JobId, Outcome, Time};
use onbeat_records::{Batch, Cursor, JobRecord, Partition, ReceiverKey};
use onbeat_store::{commit, groups, imports, jobs, schedules};
use serde_json::json;

use crate::builders::{
    ALL_GROUPS, AWKWARD_TEXT, MANY, add_group, add_job, add_many_jobs, add_parent, assert_same, at,
    cursor, delete_job, job, only,
};
use crate::database::TestStore;
use crate::sql;

fn ids(jobs: &[JobRecord]) -> Vec<JobId> {
    jobs.iter().map(|job| job.id).collect()
}

#[tokio::test]
async fn a_job_is_read_back_with_the_longest_name_and_long_text() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let settings =
        json!({"schedule": {"cron": "0 0 9 * * ?", "zone": "Asia/Shanghai"}, "retries": 2});
    // The lower case of this letter is two characters.
    let mut stored = job(&group, &"İ".repeat(128), settings);
    stored.spec.description = format!("\0{}", AWKWARD_TEXT.repeat(3000));
    jobs::insert(db, &mut stored).await.unwrap();
    assert_same(&jobs::get(db, stored.id).await.unwrap().unwrap(), &stored);
}

#[tokio::test]
async fn secret_headers_are_kept_apart_from_the_rest_and_go_when_the_job_is_deleted() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let task = json!({"http": {"url": "http://127.0.0.1:1/", "secret_headers": {"x-key": "hush"}}});
    let stored = add_job(db, &group, "call", json!({"task": task})).await;
    assert_eq!(
        jobs::get(db, stored.id).await.unwrap().unwrap().spec,
        stored.spec
    );
    assert!(!sql::rows(db, "SELECT spec, search_text FROM job").await[0].contains("hush"));
    delete_job(db, &stored).await;
    assert!(!sql::rows(db, "SELECT * FROM job").await[0].contains("hush"));
}

#[tokio::test]
async fn an_update_changes_only_its_own_job() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let other = add_job(db, &group, "other", json!({})).await;
    let mut changed = add_job(db, &group, "report", json!({}))
        .await
        .revised(at(5));
    changed.spec.name = "renamed".to_owned();
    changed.add_script_version();
    jobs::update(db, &changed).await.unwrap();
    assert_same(
        &jobs::get_many(db, vec![changed.id, other.id])
            .await
            .unwrap(),
        &vec![other, changed],
    );
}

#[tokio::test]
async fn a_name_is_found_in_any_letter_case_but_not_without_its_accents() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let other_group = add_group(db, "shipping").await;
    let stored = add_job(db, &group, "Résumé 🎉", json!({})).await;
    let found = jobs::by_name(db, group.id, "RÉSUMÉ 🎉").await.unwrap();
    assert_eq!(found, Some((stored.id, "Résumé 🎉".to_owned())));
    assert_eq!(
        jobs::by_name(db, group.id, "Resume 🎉").await.unwrap(),
        None
    );
    assert_eq!(
        jobs::by_name(db, group.id, "Résumé 🔥").await.unwrap(),
        None
    );
    assert_eq!(
        jobs::by_name(db, other_group.id, "Résumé 🎉")
            .await
            .unwrap(),
        None
    );
}

#[tokio::test]
async fn a_name_is_unique_within_its_group_until_the_job_is_deleted() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    add_job(db, &add_group(db, "shipping").await, "report", json!({})).await;
    for _ in 0..2 {
        let holder = add_job(db, &group, "report", json!({})).await;
        jobs::insert(db, &mut job(&group, "REPORT", json!({})))
            .await
            .unwrap_err();
        delete_job(db, &holder).await;
        assert!(jobs::get(db, holder.id).await.unwrap().unwrap().deleted);
        assert_eq!(jobs::by_name(db, group.id, "report").await.unwrap(), None);
    }
}

#[tokio::test]
async fn parents_keep_their_order_and_follow_a_renamed_group() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut group = add_group(db, "billing").await;
    let first = add_job(db, &group, "first", json!({})).await;
    let second = add_job(db, &group, "second", json!({})).await;
    let mut child = job(&group, "child", json!({}));
    add_parent(&mut child, &second, Outcome::Failure);
    add_parent(&mut child, &first, Outcome::Success);
    jobs::insert(db, &mut child).await.unwrap();
    group.name = "money".to_owned();
    groups::update(db, &group).await.unwrap();

    let found = jobs::get(db, child.id).await.unwrap().unwrap();
    assert_eq!(found.parents, child.parents);
    assert_eq!(found.spec.group, "money");
    assert_eq!(
        Vec::from_iter(found.spec.after.iter().map(|parent| &parent.job)),
        ["money/second", "money/first"]
    );
    assert_eq!(
        jobs::edges(db).await.unwrap(),
        [(second.id, child.id), (first.id, child.id)]
    );
}

#[tokio::test]
async fn an_update_replaces_the_parents() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let parents = [
        add_job(db, &group, "old", json!({})).await,
        add_job(db, &group, "new", json!({})).await,
    ];
    let child = add_job(db, &group, "child", json!({})).await;
    for parent in &parents {
        let mut child = child.clone();
        add_parent(&mut child, parent, Outcome::Success);
        jobs::update(db, &child).await.unwrap();
    }
    assert_eq!(jobs::children(db, parents[0].id).await.unwrap(), []);
    assert_eq!(jobs::children(db, parents[1].id).await.unwrap(), [child.id]);
}

#[tokio::test]
async fn an_update_drops_the_earlier_schedules_that_the_cursor_has_passed() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let job = add_job(db, &group, "report", json!({"schedule": {"every": "1m"}})).await;
    let mut batch = Batch::default();
    batch.save_cursor(job.id, cursor(2, 60));
    store.commit_batch(&batch).await.unwrap();
    let job = job.revised(at(1)).revised(at(2)).revised(at(3));
    jobs::update(db, &job).await.unwrap();
    let found = jobs::get(db, job.id).await.unwrap().unwrap();
    assert_same(&found.earlier_schedules[..], &job.earlier_schedules[1..]);
}

#[tokio::test]
async fn a_deleted_job_keeps_its_name_after_its_group_is_gone() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let job = add_job(db, &group, "report", json!({})).await;
    delete_job(db, &job).await;
    let path = async || {
        jobs::path(
            &jobs::names(db, vec![job.id, job.id]).await.unwrap(),
            job.id,
        )
    };
    assert_eq!(path().await, "billing/report");
    groups::delete(db, group.id).await.unwrap();
    assert_eq!(path().await, "/report");
}

#[tokio::test]
async fn jobs_are_found_by_their_groups() {
    let store = TestStore::open().await;
    let db = store.db();
    let billing = add_group(db, "billing").await;
    let report = add_job(db, &billing, "report", json!({})).await;
    let label = add_job(db, &add_group(db, "shipping").await, "label", json!({})).await;
    delete_job(db, &add_job(db, &billing, "deleted", json!({})).await).await;
    assert_eq!(
        ids(&jobs::among(db, &ALL_GROUPS).await.unwrap()),
        [report.id, label.id]
    );
    assert_eq!(
        ids(&jobs::among(db, &only(&[billing.id])).await.unwrap()),
        [report.id]
    );
    assert_eq!(ids(&jobs::among(db, &only(&[])).await.unwrap()), []);
}

#[tokio::test]
async fn jobs_are_found_by_their_calendar() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let with = |calendar| json!({"schedule": {"cron": "0 0 9 * * ?", "calendar": calendar}});
    let job = add_job(db, &group, "report", with("Holidays")).await;
    add_job(db, &group, "other", with("Weekends")).await;
    assert_eq!(
        ids(&jobs::with_calendar(db, "HOLIDAYS", JobId(0)).await.unwrap()),
        [job.id]
    );
}

#[tokio::test]
async fn jobs_are_found_by_the_whole_name_of_a_channel() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let with = |channel| json!({"alarm": {"channels": ["pager", channel]}});
    let job = add_job(db, &group, "report", with("On_Call")).await;
    add_job(db, &group, "longer", with("on_call_2")).await;
    add_job(db, &group, "alike", with("on-call")).await;
    assert_eq!(
        ids(&jobs::naming(db, &ReceiverKey::channel("ON_CALL"), 9)
            .await
            .unwrap()),
        [job.id]
    );
    assert_eq!(
        jobs::naming(db, &ReceiverKey::channel("pager"), 2)
            .await
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn the_receivers_of_a_group_are_those_of_its_started_jobs() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let alarm = json!({"channels": ["Pager"], "email": ["ann@example.com"]});
    add_job(db, &group, "report", json!({"alarm": alarm})).await;
    add_job(db, &group, "quiet", json!({})).await;
    add_job(
        db,
        &group,
        "stopped",
        json!({"enabled": false, "alarm": {"channels": ["chat"]}}),
    )
    .await;
    let expected = [
        ReceiverKey::channel("pager"),
        ReceiverKey::Mail("ann@example.com".to_owned()),
    ];
    assert_eq!(
        jobs::receivers_in(db, group.id).await.unwrap(),
        expected.into()
    );
}

#[tokio::test]
async fn only_a_job_whose_cursor_has_a_next_time_is_given_one() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut batch = Batch::default();
    batch.save_cursor(JobId(1), cursor(1, 60));
    batch.save_cursor(JobId(2), Cursor::default());
    batch.save_cursor(JobId(4), cursor(1, 60));
    store.commit_batch(&batch).await.unwrap();
    assert_eq!(
        jobs::next_times(db, &[1, 2, 3].map(JobId)).await.unwrap(),
        [(JobId(1), at(60))].into()
    );
}

#[tokio::test]
async fn started_jobs_are_counted_by_partition() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let first = add_job(db, &group, "first", json!({})).await;
    add_job(db, &group, "stopped", json!({"enabled": false})).await;
    let mut neighbour = job(&group, "neighbour", json!({}));
    neighbour.id = JobId(first.id.0 + 64);
    imports::save_jobs(db, &[&neighbour]).await.unwrap();
    assert_eq!(
        jobs::started_by_partition(db).await.unwrap(),
        [(Partition::from(first.id), 2)]
    );
}

#[tokio::test]
async fn only_the_schedules_of_started_jobs_in_the_scope_are_visited() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let scheduled = json!({"schedule": {"every": "1m"}});
    let job = add_job(db, &group, "report", scheduled.clone()).await;
    add_job(db, &group, "manual", json!({})).await;
    add_job(
        db,
        &group,
        "stopped",
        json!({"enabled": false, "schedule": {"every": "1m"}}),
    )
    .await;
    add_job(db, &add_group(db, "shipping").await, "label", scheduled).await;
    let mut visited: Vec<(JobId, Time, _)> = Vec::new();
    schedules::visit_started(db, &only(&[group.id]), |job| {
        visited.push((job.id, job.since, job.schedule))
    })
    .await
    .unwrap();
    assert_eq!(
        visited,
        [(job.id, job.since, job.spec.schedule.unwrap().into())]
    );
}

#[tokio::test]
async fn more_jobs_are_read_than_fit_in_one_statement() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let stored = add_many_jobs(db, &group).await;
    let names = Vec::from_iter(stored.iter().map(|job| job.spec.name.clone()));
    assert_eq!(
        ids(&jobs::get_many(db, ids(&stored)).await.unwrap()),
        ids(&stored)
    );
    assert_eq!(
        ids(&jobs::named(db, group.id, &names).await.unwrap()),
        ids(&stored)
    );
    assert_eq!(jobs::names(db, ids(&stored)).await.unwrap().len(), MANY);
    assert_eq!(imports::job_places(db).await.unwrap().len(), MANY);
    let mut visited = Vec::new();
    schedules::visit_started(db, &ALL_GROUPS, |job| visited.push(job.id))
        .await
        .unwrap();
    assert_eq!(visited, ids(&stored));
}

#[tokio::test]
async fn names_and_links_are_read_whole_over_several_pages() {
    let store = TestStore::open().await;
    let db = store.db();
    let group = add_group(db, "billing").await;
    let parents = add_many_jobs(db, &group).await;
    let mut child = job(&group, "child", json!({}));
    for parent in parents.iter().rev() {
        add_parent(&mut child, parent, Outcome::Success);
    }
    jobs::insert(db, &mut child).await.unwrap();

    let links = parents.iter().rev().map(|parent| (parent.id, child.id));
    assert_eq!(jobs::edges(db).await.unwrap(), Vec::from_iter(links));
    let keys = jobs::keys_in(db, group.id).await.unwrap();
    assert_eq!(keys.len(), parents.len() + 1);
    assert_eq!(keys[0], (child.id, "child".to_owned()));
}

#[tokio::test]
async fn jobs_that_are_inserted_together_get_their_own_ids() {
    let store = TestStore::open().await;
    let groups = [
        add_group(store.db(), "one").await,
        add_group(store.db(), "other").await,
    ];
    add_many_jobs(store.db(), &groups[0]).await;
    let new_job = |number: usize| {
        job(
            &groups[number % 2],
            &format!("New {}", number / 2),
            json!({}),
        )
    };
    let mut new_jobs = Vec::from_iter((0..600).map(new_job));

    let db = store.write_with_edit_lock().await.unwrap();
    jobs::insert_many(&db, &mut Vec::from_iter(&mut new_jobs))
        .await
        .unwrap();
    commit(db).await.unwrap();

    let names = jobs::names(store.db(), new_jobs.iter().map(|job| job.id))
        .await
        .unwrap();
    for job in new_jobs {
        assert_eq!(jobs::path(&names, job.id), job.spec.path());
    }
}

#[tokio::test]
async fn postgresql_keeps_no_plan_from_the_start_of_an_edit() {
    let store = TestStore::open().await;
    if store.kind() != DatabaseKind::Postgresql {
        return;
    }
    let group = add_group(store.db(), "one").await;
    let db = store.write_large_edit().await.unwrap();
    // Left to itself, it considers a lasting plan from the sixth time on.
    for _ in 0..10 {
        jobs::by_name(&db, group.id, "report").await.unwrap();
    }
    let plans = "SELECT generic_plans, custom_plans FROM pg_prepared_statements WHERE statement LIKE 'SELECT \"job\".%'";
    assert_eq!(sql::rows(&db, plans).await, ["0 10"]);
}
