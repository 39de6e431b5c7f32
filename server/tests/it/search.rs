//! Searching runs and logs through REST and the command line, and the copies that make listening executors' logs searchable.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use onbeat_executor::{Builder, Failure, Run};

use crate::fan_out::emit_numbers;
use crate::harness::mock::Mock;
use crate::timers::echo;
use crate::*;

async fn pay(run: Run) -> Result<String, Failure> {
    run.log("Connecting");
    run.log(format!("Paid {}", run.params()));
    Ok(format!("receipt-{}", run.params()))
}

fn handlers(builder: Builder) -> Builder {
    builder.handler("pay", pay).handler("list", emit_numbers)
}

/// Runs a job to its success, and gives the run's id.
async fn finish(server: &Server, job: &Value, params: &str) -> Value {
    let path = format!("/jobs/{job}/trigger");
    let run = server.call("POST", &path, json!({"params": params})).await;
    server.await_run(&run["id"], "succeeded").await;
    run["id"].clone()
}

fn column(items: &[Value], field: &str) -> Vec<Value> {
    items.iter().map(|item| item[field].clone()).collect()
}

async fn await_lines(server: &Server, search: &str, count: usize) -> Vec<Value> {
    let path = format!("/logs?limit=1000&search={search}");
    let found = async || Some(server.items(&path).await).filter(|lines| lines.len() >= count);
    eventually(&format!("{count} lines with {search}"), found).await
}

async fn group_that_copies(server: &Server, mut group: Value) {
    group["name"] = json!("billing");
    group["copy_logs"] = json!(true);
    server.call("POST", "/groups", group).await;
}

#[tokio::test]
async fn an_order_number_leads_to_its_run_and_to_its_line_of_the_log() {
    let server = Server::start().await;
    let _executor = server.linked(handlers).await;
    let job = server.job("pay", json!({})).await;
    let wanted = finish(&server, &job, "订单 ORD-7_%").await;
    finish(&server, &job, "订单 ORD-7xx").await;

    let runs = server.get("/runs?search=+订单%20ord-7_%25+").await;
    assert_eq!(
        column(runs["items"].as_array().unwrap(), "id"),
        std::slice::from_ref(&wanted)
    );
    let found = json!({"field": "params", "item": null, "text": "订单 ORD-7_%"});
    assert_eq!(
        (&runs["items"][0]["found"], &runs["next"]),
        (&found, &Value::Null)
    );
    assert_eq!(server.items("/runs?search=RECEIPT-").await.len(), 2);
    assert_eq!(server.items("/runs?search=").await.len(), 2);

    let lines = server.items("/logs?search=ord-7_%25").await;
    let [line] = &lines[..] else {
        panic!("{lines:?}")
    };
    assert_eq!([&line["run"], &line["job"]], [&wanted, &job]);
    assert_eq!([&line["group"], &line["job_name"]], ["billing", "pay"]);
    let from_there = format!(
        "/runs/{wanted}/log?attempt={}&cursor={}",
        line["attempt"], line["line_number"]
    );
    let log = server.get(&from_there).await;
    assert_eq!(
        log["text"].as_str().unwrap().lines().next(),
        line["text"].as_str()
    );
    assert!(
        line["text"]
            .as_str()
            .unwrap()
            .ends_with("Paid 订单 ORD-7_%")
    );
    assert!(
        server
            .items("/logs?search=ord-7&to=2020-01-01")
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn pages_that_end_by_count_or_by_time_give_each_match_once() {
    let server = Server::start().await;
    let _executor = server.linked(handlers).await;
    let job = server
        .job("list", json!({"fan_out": {"task": {"handler": "pay"}}}))
        .await;
    for _ in 0..2 {
        finish(&server, &job, "3").await;
    }
    for (list, count) in [("/logs?search=paid", 6), ("/runs?search=receipt-2", 2)] {
        let whole = server.items(list).await;
        assert_eq!(whole.len(), count);
        for bound in ["limit=1", "within=0"] {
            let mut page = server.get(&format!("{list}&{bound}")).await;
            assert!(!page["next"].is_null(), "{list}&{bound}");
            let mut items = page["items"].as_array().unwrap().clone();
            while !page["next"].is_null() {
                let cursor = page["next"].to_string().replace('"', "");
                page = server.get(&format!("{list}&{bound}&cursor={cursor}")).await;
                items.extend(page["items"].as_array().unwrap().clone());
            }
            assert_eq!(items, whole, "{list}&{bound}");
        }
    }
}

#[tokio::test]
async fn a_search_stays_in_the_callers_groups_and_a_run_in_the_group_in_which_it_ran() {
    let server = Server::start().await;
    let _billing = server.linked(handlers).await;
    server
        .call("POST", "/groups", json!({"name": "sales"}))
        .await;
    let job = server.job("pay", json!({"tags": ["money"]})).await;
    let run = finish(&server, &job, "ORD-7").await;
    let moved =
        json!({"group": "sales", "name": "merger", "task": {"handler": "pay"}, "tags": ["merger"]});
    server.call("PUT", &format!("/jobs/{job}"), moved).await;

    for (group, expected) in [("billing", vec![run]), ("sales", vec![])] {
        let viewer = json!({"grants": [{"group": group, "role": "viewer"}]});
        let (_, token) = server.user_with_token(group, viewer, json!({})).await;
        for (list, id) in [("runs", "id"), ("logs", "run")] {
            let found = async |query: &str| {
                let path = format!("/{list}?search=ord-7{query}");
                let (status, page) = server.send_as(&token, "GET", &path, "").await;
                assert!(
                    status == 200 && !page.to_string().contains("merger"),
                    "{page}"
                );
                column(page["items"].as_array().unwrap(), id)
            };
            assert_eq!(found("").await, expected, "{list} of {group}");
            assert_eq!(
                found(&format!("&job={job}")).await,
                expected,
                "{list} of {group}"
            );
            assert!(found("&tag=merger").await.is_empty(), "{list} of {group}");
        }
    }
    assert_eq!(server.items("/runs?tag=Merger").await.len(), 1);
}

#[tokio::test]
async fn a_search_that_cannot_be_understood_is_refused_with_its_field() {
    let server = Server::start().await;
    let too_long = format!("/runs?search={}", "x".repeat(501));
    for (path, field) in [
        ("/logs", "search"),
        ("/logs?search=+", "search"),
        ("/logs?search=a%0Ab", "search"),
        ("/runs?search=a%00b", "search"),
        (&too_long, "search"),
        ("/logs?search=a&cursor=7-x", "cursor"),
        ("/logs?search=a&within=1h", "within"),
        ("/logs?search=a&limit=0", "limit"),
        ("/logs?search=a&from=soon", "from"),
        ("/runs?tag=a,b", "tag"),
    ] {
        let (status, problem) = server.send("GET", path, "").await;
        assert_eq!(
            (status, problem["errors"][0]["field"].as_str()),
            (422, Some(field)),
            "{path}"
        );
    }
}

/// The reply is several times what the sockets between the two can hold, so the search cannot end unless it is read.
#[tokio::test]
async fn a_search_sends_before_it_has_ended_and_a_hang_up_frees_its_place() {
    const SEARCHES_OF_A_CALLER: usize = 4;
    let server = Server::start().await;
    let _executor = server
        .linked(|builder| builder.handler("pay", async |_: Run| Ok(())))
        .await;
    let job = server
        .job("pay", json!({"route": "broadcast", "shards": 250}))
        .await;
    for _ in 0..2 {
        finish(&server, &job, &"needle ".repeat(9000)).await;
    }
    let mut unread = Vec::new();
    for _ in 0..SEARCHES_OF_A_CALLER {
        let request = server.request("GET", "/api/v1/runs?search=needle");
        let mut reply = request.bearer_auth(API_TOKEN).send().await.unwrap();
        assert!(
            reply
                .chunk()
                .await
                .unwrap()
                .unwrap()
                .starts_with(b"{\"items\":[")
        );
        unread.push(reply);
    }
    assert_eq!(server.send("GET", "/logs?search=needle", "").await.0, 429);
    finish(&server, &job, "other requests go on").await;

    unread.pop();
    assert_eq!(server.send("GET", "/logs?search=needle", "").await.0, 200);
}

#[tokio::test]
async fn the_logs_of_successes_and_of_their_items_outlive_a_listening_executor_if_the_group_copies_them()
 {
    const ITEMS: usize = 100;
    let server = Server::start().await;
    group_that_copies(&server, json!({})).await;
    let executor = server
        .executor(|builder| builder.handler("pay", pay).handler("list", echo))
        .await;
    let single = finish(&server, &server.job("pay", json!({})).await, "ORD-7").await;
    let fan_out = server
        .job("list", json!({"fan_out": {"task": {"handler": "pay"}}}))
        .await;
    let items = Value::from_iter((0..ITEMS).map(|item| format!("district-{item}")));
    finish(&server, &fan_out, &items.to_string()).await;
    await_lines(&server, "paid", ITEMS + 1).await;
    executor.shutdown().await;

    assert!(server.log(&single).await.contains("Paid ORD-7"));
    assert_eq!(
        column(&server.items("/logs?search=paid+ord-7").await, "run"),
        [single]
    );
    let lines = server.items("/logs?search=paid+district-&limit=1000").await;
    let keys = BTreeSet::from_iter(lines.iter().map(|line| line["item"].as_str().unwrap()));
    assert_eq!((lines.len(), keys.len()), (ITEMS, ITEMS));
}

#[tokio::test]
async fn a_copy_that_the_executor_turns_away_is_tried_again() {
    let server = Server::start().await;
    let has_failed = Arc::new(AtomicBool::new(false));
    let executor = Mock::start(move |call| match (call.path.as_str(), call.body["fromLineNum"].as_u64()) {
        ("/log", _) if !has_failed.swap(true, SeqCst) => (500, json!("Busy")),
        ("/log", Some(1)) => (200, json!({"code": 200, "content": {"fromLineNum": 1, "toLineNum": 1, "logContent": "Paid ORD-7\n"}})),
        _ => (200, json!({"code": 200})),
    })
    .await;
    group_that_copies(&server, json!({"addresses": [executor.address]})).await;
    let run = server.trigger(&server.job("pay", json!({})).await).await;
    executor.call("/run", 0).await;
    server.report_success(EXECUTOR_TOKEN, &run).await;
    assert_eq!(
        column(&await_lines(&server, "ord-7", 1).await, "run"),
        [run]
    );
}

#[tokio::test]
async fn the_command_line_prints_matches_and_says_when_it_stopped_early() {
    let server = Server::start().await;
    let _executor = server.linked(handlers).await;
    let job = server.job("pay", json!({"tags": ["money"]})).await;
    let older = finish(&server, &job, "-ORD-7").await;
    let newer = finish(&server, &job, "-ORD-77").await;

    let first = server
        .cli(&["logs", "--search", "-ord-7", "--limit", "1"])
        .await;
    assert!(first.err.contains("--limit"), "{first:?}");
    let printed = first.ok();
    assert!(
        printed.starts_with(&format!("{newer}  billing/pay"))
            && printed.ends_with("Paid -ORD-77\n"),
        "{printed}"
    );
    let lines = server
        .cli(&["logs", "billing/pay", "--search", "ord-7", "--json"])
        .await
        .ok();
    let lines = Vec::from_iter(
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()),
    );
    assert_eq!(column(&lines, "run"), [newer.clone(), older.clone()]);

    let runs = server
        .cli(&["runs", "--search", "ord-7", "--tag", "Money", "--json"])
        .await
        .json();
    assert_eq!(column(runs.as_array().unwrap(), "id"), [newer, older]);
    let none = server
        .cli(&["logs", "--search", "ord-7", "--tag", "other"])
        .await;
    assert!(none.err.contains("No stored log") && none.ok().is_empty());
    assert_eq!(
        server
            .cli(&["logs", "billing/pay", "--tag", "money"])
            .await
            .code,
        2
    );
}

#[tokio::test]
async fn the_commands_of_the_search_page_work() {
    docs::Reader::start().await.follow("search.md").await;
}
