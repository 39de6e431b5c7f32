//! Logs that the server holds.

use onbeat_model::{AttemptId, GroupId, LogQuery, PurgeRequest, RunId};
use onbeat_store::logs;
use onbeat_store::logs::Lines;
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};

fn ended_run() -> (World, RunId) {
    let mut world = World::with_executors(0);
    world.add_linked("host", &["job"], 1);
    let job = world.job("job", json!({}));
    let run = world.trigger(job);
    (world, run)
}

pub(super) fn append(world: &World, group: i32, run: RunId, chunks: Vec<Lines>) {
    let attempt = AttemptId(run.0);
    let chunks = chunks.into_iter().map(|lines| (attempt, lines)).collect();
    world.block_on(async {
        let db = world.store().write().await.unwrap();
        logs::append(&db, GroupId(group), chunks).await.unwrap();
        onbeat_store::commit(db).await.unwrap();
    });
}

fn read(world: &mut World, run: RunId, mut query: LogQuery) -> String {
    let mut text = String::new();
    loop {
        let page_query = query.clone();
        let page = as_admin!(world.logs.read(run, page_query)).unwrap();
        text += &page.text;
        let Some(next) = page.next else { return text };
        query.cursor = Some(next);
    }
}

#[test]
fn lines_sent_again_in_other_pieces_are_stored_once_and_another_groups_not_at_all() {
    let (mut world, run) = ended_run();
    append(&world, 1, run, vec![Lines::new(1, "一\n二\n".into())]);
    append(
        &world,
        1,
        run,
        vec![
            Lines::new(1, "一\n".into()),
            Lines::new(2, "二\n三\n".into()),
            Lines::new(6, "六\n".into()),
        ],
    );
    append(&world, 2, run, vec![Lines::new(7, "forged\n".into())]);

    let gap = "[2 lines were cut here: a log keeps its first and last 5 MB]\n";
    assert_eq!(
        read(&mut world, run, LogQuery::default()),
        format!("一\n二\n三\n{gap}六\n")
    );
    assert_eq!(
        read(
            &mut world,
            run,
            LogQuery {
                cursor: Some(3),
                ..LogQuery::default()
            }
        ),
        format!("三\n{gap}六\n")
    );
    assert_eq!(
        read(
            &mut world,
            run,
            LogQuery {
                tail: Some(1),
                ..LogQuery::default()
            }
        ),
        "六\n"
    );
}

#[test]
fn a_long_log_keeps_its_start_and_end_and_goes_with_its_run() {
    let (mut world, run) = ended_run();
    let line = |number: usize| format!("{number:01023}\n");
    let whole: String = (1..=14 * 1024).map(line).collect();
    for lines in Lines::split(1, &whole) {
        append(&world, 1, run, vec![lines]);
    }

    let kept = read(&mut world, run, LogQuery::default());
    let (start, rest) = kept.split_once('[').unwrap();
    let (label, end) = rest.split_once("]\n").unwrap();
    assert!(whole.starts_with(start) && whole.ends_with(end));
    assert!(
        [start, end]
            .iter()
            .all(|part| (5 << 20..(5 << 20) + (256 << 10)).contains(&part.len()))
    );
    assert!(label.starts_with(&format!(
        "{} lines were cut",
        (whole.len() - start.len() - end.len()) / 1024
    )));

    as_admin!(world.runs.purge(&PurgeRequest {
        before: "2028-01-01".into(),
        job: None
    }))
    .unwrap();
    assert_eq!(
        world
            .block_on(logs::end(world.store().readers(), AttemptId(run.0), None))
            .unwrap(),
        None
    );
    assert!(
        as_admin!(world.logs.read(run, LogQuery::default()))
            .unwrap_err()
            .to_string()
            .contains("expire")
    );
}
