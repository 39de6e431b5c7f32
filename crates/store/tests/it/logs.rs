//! Attempts' logs.

use onbeat_model::{AttemptId, DatabaseKind, GroupId, JobId, RunState};
use onbeat_records::LogTail;
use onbeat_store::Pool;
use onbeat_store::logs::{self, Lines};
use sea_orm::ConnectionTrait;

use crate::builders::{AWKWARD_TEXT, add_retry, run};
use crate::database::TestStore;

const GROUP: GroupId = GroupId(1);

/// Stores a run, and gives its first attempt and its retry.
async fn add_attempts(store: &TestStore) -> [AttemptId; 2] {
    let mut run = run(JobId(1), GROUP, 0, RunState::Failed);
    let attempts = [run.attempts[0].id, add_retry(&mut run)];
    store.add_runs(&[run]).await;
    attempts
}

async fn append(db: &Pool, attempt: AttemptId, first: u64, text: &str) {
    logs::append(
        db,
        GROUP,
        vec![(attempt, Lines::new(first, text.to_owned()))],
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn each_attempt_has_a_log_that_is_read_from_any_line() {
    let store = TestStore::open().await;
    let db = store.db();
    let [first, retry] = add_attempts(&store).await;
    append(db, first, 1, "one\ntwo\n").await;
    append(db, first, 3, "three\n").await;
    append(db, retry, 1, "again\n").await;
    assert_eq!(
        logs::read(db, first, None, 2).await.unwrap(),
        Lines::new(2, "two\nthree\n".to_owned())
    );
    assert_eq!(
        logs::read(db, first, None, 4).await.unwrap(),
        Lines::new(4, String::new())
    );
    assert_eq!(
        logs::read(db, retry, None, 1).await.unwrap().text,
        "again\n"
    );
    assert_eq!(logs::end(db, first, None).await.unwrap(), Some(4));
}

#[tokio::test]
async fn lines_that_are_sent_again_are_stored_once() {
    let store = TestStore::open().await;
    let db = store.db();
    let [attempt, _] = add_attempts(&store).await;
    append(db, attempt, 1, "one\ntwo\n").await;
    append(db, attempt, 1, "one\n").await;
    append(db, attempt, 2, "two\nthree\n").await;
    assert_eq!(
        logs::read(db, attempt, None, 1).await.unwrap().text,
        "one\ntwo\nthree\n"
    );
}

#[tokio::test]
async fn lines_for_an_unknown_attempt_or_from_another_group_are_passed_over() {
    let store = TestStore::open().await;
    let db = store.db();
    let [first, retry] = add_attempts(&store).await;
    let attempts = [first, retry, AttemptId(5)];
    let lines = attempts.map(|attempt| (attempt, Lines::new(1, "stray".to_owned())));
    logs::append(db, GroupId(2), lines.into()).await.unwrap();
    for attempt in attempts {
        assert_eq!(logs::end(db, attempt, None).await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_log_keeps_any_text_but_a_nul() {
    let store = TestStore::open().await;
    let db = store.db();
    let [attempt, _] = add_attempts(&store).await;
    append(db, attempt, 1, &format!("a\0b\r\n{AWKWARD_TEXT}\n")).await;
    assert_eq!(
        logs::read(db, attempt, None, 1).await.unwrap().text,
        format!("a\u{fffd}b\r\n{AWKWARD_TEXT}\n")
    );
}

#[tokio::test]
async fn a_log_over_the_limit_keeps_its_start_and_its_end() {
    let store = TestStore::open().await;
    let db = store.db();
    let [attempt, _] = add_attempts(&store).await;
    // Sixteen of these lines are a megabyte, so the log has twelve.
    let line = format!("{}\n", "x".repeat((64 << 10) - 1));
    let lines = (1..=192).map(|number| (attempt, Lines::new(number, line.clone())));
    logs::append(db, GROUP, lines.collect()).await.unwrap();

    let first_page = logs::read(db, attempt, None, 1).await.unwrap();
    assert!(first_page == Lines::new(1, line.repeat(4)));
    assert!(
        logs::read(db, attempt, None, 80)
            .await
            .unwrap()
            .text
            .starts_with(&line)
    );
    let gap = logs::read(db, attempt, None, 81).await.unwrap().text;
    assert_eq!(
        gap.lines().next(),
        Some("[32 lines were cut here: a log keeps its first and last 5 MB]")
    );
    assert!(logs::read(db, attempt, None, 192).await.unwrap().text == line);
}

#[tokio::test]
async fn lines_that_were_not_kept_take_one_row_and_leave_a_label() {
    let store = TestStore::open().await;
    let db = store.db();
    let [attempt, _] = add_attempts(&store).await;
    append(db, attempt, 1, "one\n").await;
    for first in [1, 3, 1] {
        let lines = [(attempt, Lines::new(first, "lost\nlost\n".to_owned()))];
        logs::omit(db, GROUP, &lines).await.unwrap();
    }
    append(db, attempt, 5, "five\n").await;

    assert_eq!(crate::sql::count(db, "log_chunk").await, 3);
    let label = |lines| {
        format!(
            "[{lines} lines were not kept: the disk was nearly full, or the database refused them]"
        )
    };
    let whole = logs::read(db, attempt, None, 1).await.unwrap();
    assert_eq!(whole.text, format!("one\n{}\nfive\n", label(3)));
    let rest = logs::read(db, attempt, None, 3).await.unwrap();
    assert_eq!(rest.text, format!("{}\nfive\n", label(2)));
}

#[tokio::test]
async fn lines_that_the_database_refuses_are_left_out_and_the_others_are_kept() {
    let store = TestStore::open().await;
    let db = store.db();
    let [refused, kept] = add_attempts(&store).await;
    let refuse = match store.kind() {
        DatabaseKind::Sqlite => {
            "CREATE TRIGGER refuse BEFORE INSERT ON log_chunk WHEN NEW.text LIKE 'bad%' \
             BEGIN SELECT RAISE(ABORT, 'no'); END"
        }
        _ => "ALTER TABLE log_chunk ADD CONSTRAINT refuse CHECK (text NOT LIKE 'bad%')",
    };
    db.execute_unprepared(refuse).await.unwrap();
    let line = |text: &str| Lines::new(1, text.to_owned());
    let lines = vec![(refused, line("bad\n")), (kept, line("good\n"))];
    store.append_logs(GROUP, lines).await.unwrap();

    assert_eq!(logs::read(db, kept, None, 1).await.unwrap().text, "good\n");
    let gap = logs::read(db, refused, None, 1).await.unwrap().text;
    assert!(gap.starts_with("[1 lines were not kept"), "{gap}");
}

#[tokio::test]
async fn the_lines_that_came_with_the_result_follow_the_last_page_once() {
    let store = TestStore::open().await;
    let db = store.db();
    let [long, short] = add_attempts(&store).await;
    let tail = |first_line| LogTail {
        first_line,
        text: "nearly\ndone\n".into(),
    };
    let line = "x".repeat(60_000) + "\n";
    for number in 1..=8 {
        append(db, long, number, &line).await;
    }
    // A line that is sent again after a reconnection can be in both places.
    append(db, long, 9, "nearly\n").await;

    for (attempt, tail, expected) in [
        (long, tail(9), line.repeat(8)),
        (short, tail(1), String::new()),
    ] {
        let mut text = String::new();
        let mut from = 1;
        while let page = logs::read(db, attempt, Some(&tail), from).await.unwrap()
            && !page.text.is_empty()
        {
            text += &page.text;
            from = page.next;
        }
        assert!(text == expected + "nearly\ndone\n");
        assert_eq!(
            logs::end(db, attempt, Some(&tail)).await.unwrap(),
            Some(from)
        );
    }
}
