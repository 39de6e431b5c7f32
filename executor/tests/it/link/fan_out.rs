//! A fan-out's first task, its items and its `then`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use onbeat_executor::testing::TestRun;
use onbeat_executor::{Builder, Failure, Item, ItemCounts, ItemResult, Run};
use onbeat_protocol::link::{self, Call, ErrorCode, FromServer, Order, Outcome, Reply, Standing};

use super::server::{Server, call, error_reply, listing};
use crate::scripts::script;

fn numbered(run: &Run) -> impl Iterator<Item = Item> + use<> {
    let count: u32 = run.params().parse().unwrap();
    (0..count).map(|number| Item::json(number.to_string(), &[number]))
}

async fn at_once(run: Run) -> Result<(), Failure> {
    Ok(run.emit(numbered(&run)).await?)
}

async fn one_by_one(run: Run) -> Result<(), Failure> {
    for item in numbered(&run) {
        run.emit([item]).await?;
    }
    Ok(())
}

async fn summarise(run: Run) -> Result<String, Failure> {
    let counts: ItemCounts = run.params_as()?;
    let mut keys = Vec::new();
    let mut results = run.results();
    while let Some(page) = results.next_page().await? {
        keys.extend(page.into_iter().map(|result| result.key));
    }
    Ok(format!(
        "{} of {}: {}",
        counts.failed,
        counts.total,
        keys.join(" ")
    ))
}

const COUNTS: &str = r#"{"total":2,"succeeded":1,"failed":1,"params":""}"#;

fn builder(server: &Server) -> Builder {
    server
        .builder()
        .allow_scripts()
        .output_encoding("GBK")
        .handler("atOnce", at_once)
        .handler("oneByOne", one_by_one)
        .blocking_handler("blocking", |run| Ok(run.emit_blocking(numbered(&run))?))
        .handler("summarise", summarise)
}

fn keys(calls: &[Vec<link::Item>]) -> Vec<&str> {
    calls
        .iter()
        .flatten()
        .map(|item| item.key.as_str())
        .collect()
}

fn result(key: &str) -> ItemResult {
    ItemResult {
        key: key.into(),
        params: String::new(),
        succeeded: true,
        message: String::new(),
    }
}

#[tokio::test]
async fn items_arrive_in_order_and_in_few_calls_however_they_are_emitted() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    assert!(peer.hello.items);
    let expected = Vec::from_iter((0..10_500).map(|number| number.to_string()));
    for (attempt, handler) in (1..).zip(["atOnce", "oneByOne", "blocking"]) {
        let (calls, finished) = peer.run_listing(call(attempt, handler, "10500")).await;
        assert_eq!(finished.outcome, Outcome::Succeeded);
        assert_eq!(keys(&calls), expected);
        assert_eq!(calls[0][0].params, "[0]");
        assert!(calls.len() < 200, "{handler}: {}", calls.len());
    }
}

#[tokio::test]
async fn large_items_are_split_by_size() {
    let server = Server::new().await;
    let builder = server.builder().handler("large", |run| async move {
        let keys = Vec::from_iter(run.params().split(' '));
        let params = "\u{1}".repeat(30_000);
        Ok(run
            .emit(keys.iter().map(|key| Item::new(*key, &params)))
            .await?)
    });
    let (_executor, mut peer) = server.start(builder).await;
    let (calls, _) = peer.run_listing(call(1, "large", "a b c d e")).await;
    assert_eq!(Vec::from_iter(calls.iter().map(Vec::len)), [2, 2, 1]);
}

#[tokio::test]
async fn no_items_are_one_call_and_no_emit_is_none() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    assert_eq!(peer.run_listing(call(1, "atOnce", "0")).await.0, [[]]);
    assert!(
        peer.run_listing(call(2, "echo", "[done]"))
            .await
            .0
            .is_empty()
    );
}

#[tokio::test]
async fn an_endless_list_is_read_only_as_the_server_takes_it_and_ends_with_a_cancel() {
    let server = Server::new().await;
    let read = Arc::new(AtomicUsize::new(0));
    let builder = server
        .builder()
        .handler_with("endless", read.clone(), |read, run| async move {
            let items =
                std::iter::repeat_with(|| Item::new(read.fetch_add(1, Relaxed).to_string(), ""));
            Ok(run.emit(items).await?)
        });
    let (_executor, mut peer) = server.start(builder).await;
    peer.start(listing(call(1, "endless", ""))).await;
    for _ in 0..3 {
        peer.request().await;
    }
    assert_eq!(peer.standing(1).await, Standing::Running);
    assert!(read.load(Relaxed) < 10_000);
    peer.send(FromServer::Cancel { attempt: 1 }).await;
    assert_eq!(
        peer.finish(1).await.message,
        "Cancelled by the server: the run has been stopped, or has ended"
    );
    drop(peer);
    assert_eq!(
        server.accept_link().await.standing(9).await,
        Standing::Unknown
    );
}

#[tokio::test]
async fn the_result_waits_for_queued_items_over_a_new_link_and_a_refusal_fails_it() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    for (attempt, reply, expected) in [
        (1, Reply::Emitted, (Outcome::Succeeded, "")),
        (
            2,
            error_reply(ErrorCode::Refused, "too many"),
            (Outcome::Failed, "Cannot emit the items: too many"),
        ),
    ] {
        peer.start(listing(call(attempt, "oneByOne", "2"))).await;
        let (id, _) = peer.request().await;
        peer.respond(id, Reply::Emitted).await;
        let second = peer.request().await;
        assert_eq!(peer.standing(attempt).await, Standing::Running);
        drop(peer);
        peer = server.accept_link().await;
        assert_eq!(peer.request().await, second);
        peer.respond(second.0, reply).await;
        assert_eq!(peer.finish(attempt).await.outcome_and_message(), expected);
        assert_eq!(peer.standing(attempt).await, Standing::Ended);
    }
}

#[tokio::test]
async fn a_refusal_that_the_handler_passes_over_still_fails_the_attempt() {
    let server = Server::new().await;
    let builder = server.builder().handler("careless", |run| async move {
        run.log(run.emit([Item::new("", "")]).await.unwrap_err());
        Ok(())
    });
    let (_executor, mut peer) = server.start(builder).await;
    peer.start(listing(call(1, "careless", ""))).await;
    let (id, _) = peer.request().await;
    peer.respond(id, error_reply(ErrorCode::Refused, "no key"))
        .await;
    assert_eq!(
        peer.finish(1).await.outcome_and_message(),
        (Outcome::Failed, "Cannot emit the items: no key")
    );
}

#[tokio::test]
async fn only_a_first_task_emits() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    assert_eq!(
        peer.run(call(1, "atOnce", "1")).await.message,
        "only the first task of a fan-out can emit items"
    );
    assert_eq!(peer.run(call(2, "echo", "[1]")).await.message, "[1]");
    let finished = peer
        .run(script(3, "shell", "echo ${ONBEAT_ITEMS-unset}", ""))
        .await;
    assert_eq!(finished.log, "unset\n");
}

#[tokio::test]
async fn an_array_in_the_message_is_emitted_uncut() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    let expected = Vec::from_iter((0..5000).map(|number| format!("区 {number}")));
    let (calls, finished) = peer
        .run_listing(call(1, "echo", &serde_json::to_string(&expected).unwrap()))
        .await;
    assert_eq!(keys(&calls), expected);
    assert_eq!(finished.outcome, Outcome::Succeeded);
}

#[tokio::test]
async fn each_line_of_a_scripts_file_is_an_item() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    let mut lines = async |attempt, bytes: &str| {
        let source = format!(r#"test ! -e "$ONBEAT_ITEMS" && printf '{bytes}' > "$ONBEAT_ITEMS""#);
        let (calls, _) = peer
            .run_listing(script(attempt, "shell", &source, ""))
            .await;
        assert!(!calls.is_empty());
        Vec::from_iter(
            calls
                .into_iter()
                .flatten()
                .map(|item| format!("{}={}", item.key, item.params)),
        )
    };
    assert_eq!(
        lines(1, r" a \r\n\r\n\266\324\nlast").await,
        ["a=a", "对=对", "last=last"]
    );
    assert_eq!(lines(2, r"\357\273\277对\n").await, ["对=对"]);
    assert_eq!(lines(3, r"\377\376a\0\r\0\n\0").await, ["a=a"]);
    assert_eq!(
        lines(4, r"a\tb\n").await,
        ["#a68d632b258b5822836dbc79784c5ccf=a\tb"]
    );
    assert!(lines(5, "").await.is_empty());
}

#[tokio::test]
async fn a_long_file_loses_no_line() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    let (calls, _) = peer
        .run_listing(script(1, "shell", r#"seq 50000 > "$ONBEAT_ITEMS""#, ""))
        .await;
    assert_eq!(
        keys(&calls),
        Vec::from_iter((1..=50_000).map(|number| number.to_string()))
    );
}

#[tokio::test]
async fn a_script_that_fails_or_leaves_no_good_file_gives_no_list() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    for (attempt, source, message) in [
        (1, "true", ""),
        (
            2,
            r#"echo a > "$ONBEAT_ITEMS"; exit 3"#,
            "Exited with code 3",
        ),
        (
            3,
            r#"mkfifo "$ONBEAT_ITEMS""#,
            "$ONBEAT_ITEMS is not an ordinary file",
        ),
        (
            4,
            r#"printf %01000000d 1 > "$ONBEAT_ITEMS""#,
            "A line of $ONBEAT_ITEMS is too long for an item",
        ),
        (
            5,
            r#"printf 'a\n\377\n' > "$ONBEAT_ITEMS""#,
            "$ONBEAT_ITEMS is not in GBK, the encoding of this executor's scripts",
        ),
    ] {
        let (calls, finished) = peer.run_listing(script(attempt, "shell", source, "")).await;
        assert_eq!((calls.len(), finished.message.as_str()), (0, message));
    }
}

#[tokio::test]
async fn a_handler_and_a_script_get_their_work_key() {
    let server = Server::new().await;
    let builder =
        builder(&server).handler(
            "key",
            |run| async move { Ok(format!("{:?}", run.work_key())) },
        );
    let (_executor, mut peer) = server.start(builder).await;
    let keyed = |order| Order {
        work_key: Some("north".into()),
        ..order
    };
    assert_eq!(peer.run(call(1, "key", "")).await.message, "None");
    assert_eq!(
        peer.run(keyed(call(2, "key", ""))).await.message,
        r#"Some("north")"#
    );
    assert_eq!(
        peer.run(keyed(script(3, "shell", "echo $ONBEAT_WORK_KEY", "")))
            .await
            .log,
        "north\n"
    );
}

#[tokio::test]
async fn then_pages_through_the_results() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(builder(&server)).await;
    peer.start(call(1, "summarise", COUNTS)).await;
    for (cursor, items, next) in [
        (None, vec![result("a")], Some(5)),
        (Some(5), vec![], Some(6)),
        (Some(6), vec![result("b")], None),
    ] {
        let (id, call) = peer.request().await;
        assert_eq!(call, Call::Results { attempt: 1, cursor });
        peer.respond(id, Reply::Results { items, next }).await;
    }
    assert_eq!(peer.finish(1).await.message, "1 of 2: a b");
}

#[tokio::test]
async fn the_handlers_of_a_fan_out_can_be_tested_with_no_server() {
    let test = TestRun::new().params("2");
    one_by_one(test.run()).await.unwrap();
    assert_eq!(
        test.emitted(),
        [Item::new("0", "[0]"), Item::new("1", "[1]")]
    );
    assert_eq!(TestRun::new().work_key("a").run().work_key(), Some("a"));
    let test = TestRun::new()
        .params(COUNTS)
        .results([result("a"), result("b")]);
    assert_eq!(summarise(test.run()).await.unwrap(), "1 of 2: a b");
}
