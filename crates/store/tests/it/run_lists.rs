//! Lists of runs. Each filter leads through another index, and all must give what a plain scan would.

use onbeat_model::{GroupId, JobId, LastRun, RunId, RunState, RunTime, Trigger};
use onbeat_records::{Lineage, RunRecord};
use onbeat_store::run_lists::{self, Filter, PageLimits, Segments};
use onbeat_store::{CHUNK, Pool};

use crate::builders::{add_retry, at, only, run, run_ids};
use crate::database::TestStore;

const JOB: JobId = JobId(1);
const GROUP: GroupId = GroupId(1);
const PAGE_SIZE: u64 = 4;

/// Stores a minute of runs: three jobs in a group each, four states, three history segments, and some backfills whose
/// scheduled times lie long before their ids.
async fn add_history(store: &TestStore) -> Vec<RunRecord> {
    let states = [
        RunState::Succeeded,
        RunState::Failed,
        RunState::Succeeded,
        RunState::Queued,
        RunState::Lost,
    ];
    let mut runs = Vec::new();
    for second in 0..60 {
        let number = second % 3 + 1;
        let mut run = run(
            JobId(number),
            GroupId(number),
            second.into(),
            states[second as usize % 5],
        );
        run.segment = second / 20 - 1;
        if second > 40 && second % 4 == 0 {
            run.facts.trigger = Trigger::Backfill;
            run.scheduled_at = at((second - 30).into());
        }
        runs.push(run);
    }
    store.add_runs(&runs).await;
    runs
}

/// Reads every page of a list, and compares it with a scan of `stored`.
async fn assert_lists(db: &Pool, stored: &[RunRecord], mut filter: Filter) {
    let matches = |run: &&RunRecord| {
        let time = match filter.by {
            RunTime::Scheduled => Some(run.scheduled_at),
            RunTime::Ended => run.ended_at(),
        };
        filter.groups.includes(run.group)
            && filter.job.is_none_or(|job| run.job == job)
            && filter.state.is_none_or(|state| run.state() == state)
            && filter.chain.is_none_or(|chain| run.chain() == chain)
            && filter
                .among_jobs
                .as_ref()
                .is_none_or(|jobs| jobs.contains(&run.job))
            && filter
                .from
                .is_none_or(|from| time.is_some_and(|time| time >= from))
            && filter
                .to
                .is_none_or(|to| time.is_some_and(|time| time <= to))
    };
    let expected = Vec::from_iter(stored.iter().rev().filter(matches).map(|run| run.id));
    assert!(!expected.is_empty(), "the filter matches no stored run");
    for page in expected.chunks(PAGE_SIZE as usize) {
        assert_eq!(
            run_ids(&run_lists::list(db, &filter, PAGE_SIZE).await.unwrap()),
            page
        );
        filter.before = page.last().copied();
    }
    assert!(
        run_lists::list(db, &filter, PAGE_SIZE)
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn all_runs_are_paged_newest_first() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    assert_lists(db, &stored, Filter::default()).await;
}

#[tokio::test]
async fn the_runs_of_a_job_are_paged_across_history_segments() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    assert_lists(
        db,
        &stored,
        Filter {
            job: Some(JOB),
            ..Filter::default()
        },
    )
    .await;
}

#[tokio::test]
async fn the_runs_of_several_groups_are_merged() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    assert_lists(
        db,
        &stored,
        Filter {
            groups: only(&[GROUP, GroupId(3)]),
            ..Filter::default()
        },
    )
    .await;
}

#[tokio::test]
async fn no_filter_reaches_a_run_outside_the_scope() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    let outside = || Filter {
        groups: only(&[GroupId(9)]),
        ..Filter::default()
    };
    for filter in [
        Filter {
            groups: only(&[]),
            ..Filter::default()
        },
        Filter {
            job: Some(JOB),
            ..outside()
        },
        Filter {
            state: Some(RunState::Failed),
            ..outside()
        },
        Filter {
            chain: Some(stored[0].id),
            ..outside()
        },
        Filter {
            from: Some(at(0)),
            ..outside()
        },
    ] {
        assert!(run_lists::list(db, &filter, 9).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn runs_are_filtered_by_state_alone_or_with_a_job_or_a_group() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    for state in [RunState::Succeeded, RunState::Failed] {
        let in_state = || Filter {
            state: Some(state),
            ..Filter::default()
        };
        assert_lists(db, &stored, in_state()).await;
        assert_lists(
            db,
            &stored,
            Filter {
                job: Some(JOB),
                ..in_state()
            },
        )
        .await;
        assert_lists(
            db,
            &stored,
            Filter {
                groups: only(&[GROUP]),
                ..in_state()
            },
        )
        .await;
    }
}

#[tokio::test]
async fn a_range_of_scheduled_times_includes_runs_that_were_recorded_much_later() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    let in_range = || Filter {
        from: Some(at(14)),
        to: Some(at(22)),
        ..Filter::default()
    };
    assert_lists(db, &stored, in_range()).await;
    assert_lists(
        db,
        &stored,
        Filter {
            job: Some(JOB),
            ..in_range()
        },
    )
    .await;
    assert_lists(
        db,
        &stored,
        Filter {
            state: Some(RunState::Lost),
            ..in_range()
        },
    )
    .await;
    assert_lists(
        db,
        &stored,
        Filter {
            from: None,
            ..in_range()
        },
    )
    .await;
    assert_lists(
        db,
        &stored,
        Filter {
            from: Some(at(45)),
            ..Filter::default()
        },
    )
    .await;
}

#[tokio::test]
async fn a_chain_is_its_first_run_and_all_that_follow_from_it() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored =
        Vec::from_iter((0..9).map(|second| run(JOB, GROUP, second, RunState::Succeeded)));
    let chain: RunId = stored[1].id;
    for child in &mut stored[3..8] {
        child.facts.lineage = Some(Box::new(Lineage {
            chain,
            origin: JOB,
            parents: vec![chain],
            results: Vec::new(),
            merged: Vec::new(),
        }));
    }
    store.add_runs(&stored).await;
    assert_lists(
        db,
        &stored,
        Filter {
            chain: Some(chain),
            ..Filter::default()
        },
    )
    .await;
}

#[tokio::test]
async fn the_runs_of_a_job_are_found_in_more_segments_than_fit_in_one_statement() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut stored =
        Vec::from_iter((0..6).map(|second| run(JOB, GROUP, second, RunState::Succeeded)));
    for (run, number) in stored.iter_mut().zip(0..) {
        run.segment = number * CHUNK as i32 / 2;
    }
    store.add_runs(&stored).await;
    assert_lists(
        db,
        &stored,
        Filter {
            job: Some(JOB),
            ..Filter::default()
        },
    )
    .await;
}

#[tokio::test]
async fn the_last_ended_runs_of_each_job_leave_out_open_ones_and_cross_segments() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_history(&store).await;
    assert_eq!(Segments::read(db).await.unwrap().latest(), 1);
    // These take several statements, and most of them have no runs.
    let jobs = Vec::from_iter((1..=100).rev().map(JobId));
    let mut found = run_lists::last_ended(db, &jobs, &Default::default(), 10)
        .await
        .unwrap();
    assert!(found.len() > 1 && found[&JOB].len() == 10, "{found:?}");
    for job in jobs {
        let of_job = stored.iter().rev().filter(|run| run.job == job);
        let ended = of_job.filter_map(|run| {
            Some(LastRun {
                id: run.id,
                state: run.state(),
                ended_at: run.ended_at()?,
            })
        });
        assert_eq!(
            found.remove(&job).unwrap_or_default(),
            Vec::from_iter(ended.take(10))
        );
    }
}

#[tokio::test]
async fn a_page_ends_with_the_run_that_fills_it_and_says_whether_more_follow() {
    let store = TestStore::open().await;
    let mut runs = Vec::from_iter((0..3).map(|second| run(JOB, GROUP, second, RunState::Failed)));
    for _ in 0..600 {
        add_retry(&mut runs[1]);
    }
    store.add_runs(&runs).await;
    let limits = PageLimits {
        runs: 10,
        bytes: 100,
        bytes_of: |run| run.attempts.len(),
    };
    let page = async |before| {
        let filter = Filter {
            before,
            ..Filter::default()
        };
        let page = run_lists::page(store.readers(), filter, &limits)
            .await
            .unwrap();
        (run_ids(&page.runs), page.has_more)
    };
    assert_eq!(page(None).await, (vec![runs[2].id, runs[1].id], true));
    assert_eq!(page(Some(runs[1].id)).await, (vec![runs[0].id], false));
}

#[tokio::test]
async fn a_range_of_ends_includes_runs_that_were_recorded_days_before() {
    const DAY: i64 = 86_400;

    let store = TestStore::open().await;
    let mut stored = add_history(&store).await;
    for (second, state) in [
        (-2 * DAY, RunState::Failed),
        (-3 * DAY, RunState::Succeeded),
    ] {
        let mut long = run(JOB, GROUP, second, state);
        long.segment = -1;
        long.attempts[0].ended_at = Some(at(20));
        store.add_runs(std::slice::from_ref(&long)).await;
        stored.insert(0, long);
    }
    for state in [None, Some(RunState::Succeeded), Some(RunState::Failed)] {
        for job in [None, Some(JOB)] {
            let filter = Filter {
                by: RunTime::Ended,
                from: Some(at(14)),
                to: Some(at(45)),
                state,
                job,
                ..Filter::default()
            };
            assert_lists(store.db(), &stored, filter).await;
        }
    }
}

#[tokio::test]
async fn the_runs_of_several_jobs_are_merged() {
    let store = TestStore::open().await;
    let stored = add_history(&store).await;
    for state in [None, Some(RunState::Lost)] {
        let filter = Filter {
            among_jobs: Some(vec![JOB, JobId(3)]),
            state,
            ..Filter::default()
        };
        assert_lists(store.db(), &stored, filter).await;
        let of_none = Filter {
            among_jobs: Some(Vec::new()),
            state,
            ..Filter::default()
        };
        assert!(
            run_lists::list(store.db(), &of_none, 9)
                .await
                .unwrap()
                .is_empty()
        );
    }
}
