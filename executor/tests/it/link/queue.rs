//! Orders that wait in the executor, for their time or for room.

use std::time::Duration;

use onbeat_protocol::link::{FromExecutor, FromServer, Order, Outcome, Standing, Start};
use tokio::time::Instant;

use super::server::{Peer, Server, call};

const HOUR: Duration = Duration::from_secs(3600);

fn starting_in(time_left: Duration, order: Order) -> Order {
    let start = Start {
        at: time_left.as_millis() as i64,
        in_us: time_left.as_micros() as u64,
        priority: 0,
    };
    Order {
        start: Some(start),
        ..order
    }
}

async fn queue(peer: &mut Peer, time_left: Duration, order: Order) {
    let attempt = order.attempt;
    assert_eq!(
        peer.send_order(starting_in(time_left, order)).await,
        FromExecutor::Queued { attempt }
    );
}

async fn withdraw(peer: &mut Peer, attempt: i64) -> FromExecutor {
    peer.send(FromServer::Withdraw { attempt }).await;
    peer.next().await
}

fn status(attempt: i64, standing: Standing) -> FromExecutor {
    FromExecutor::Status {
        attempt,
        standing,
        waited_ms: 0,
    }
}

#[tokio::test]
async fn an_order_starts_no_sooner_than_its_time_and_is_then_not_withdrawn() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder()).await;
    let time_left = Duration::from_millis(150);
    let sent_at = Instant::now();
    queue(&mut peer, time_left, call(1, "wait", "")).await;
    let FromExecutor::Started {
        attempt: 1,
        waited_ms,
    } = peer.next().await
    else {
        panic!("the start is not reported")
    };
    assert!(sent_at.elapsed() >= time_left);
    let running = FromExecutor::Status {
        attempt: 1,
        standing: Standing::Running,
        waited_ms,
    };
    assert_eq!(withdraw(&mut peer, 1).await, running);
}

#[tokio::test]
async fn a_queued_order_outlasts_its_link_until_it_is_withdrawn() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder()).await;
    queue(&mut peer, HOUR, call(1, "echo", "first")).await;
    drop(peer);

    let mut peer = server.accept_link().await;
    assert_eq!(peer.standing(1).await, Standing::Running);
    queue(&mut peer, HOUR, call(1, "echo", "repeat")).await;
    assert_eq!(withdraw(&mut peer, 1).await, status(1, Standing::Unknown));
    let again = peer
        .run(starting_in(Duration::ZERO, call(1, "echo", "again")))
        .await;
    assert_eq!(again.message, "again");
}

#[tokio::test]
async fn a_cancelled_order_gets_a_result_and_never_starts() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder()).await;
    queue(&mut peer, HOUR, call(1, "echo", "started")).await;
    peer.send(FromServer::Cancel { attempt: 1 }).await;
    let cancelled = peer.finish(1).await;
    assert_eq!(
        (cancelled.outcome, cancelled.log.as_str()),
        (Outcome::Failed, "")
    );
}

#[tokio::test]
async fn the_capacity_bounds_the_handlers_at_work_and_not_the_results() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder().capacity(1)).await;
    peer.start(starting_in(Duration::ZERO, call(1, "wait", "")))
        .await;
    for attempt in 2..=4 {
        queue(&mut peer, Duration::ZERO, call(attempt, "quiet", "")).await;
    }
    assert_eq!(withdraw(&mut peer, 3).await, status(3, Standing::Unknown));

    server.gate.add_permits(1);
    let mut ended = Vec::new();
    while ended.len() < 3 {
        if let FromExecutor::Result { attempt, .. } = peer.next().await {
            ended.push(attempt);
        }
    }
    assert_eq!(ended, [1, 2, 4]);
}

#[tokio::test]
async fn an_order_that_is_sent_again_for_later_does_not_start_at_its_first_time() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder().capacity(1)).await;
    peer.start(call(1, "wait", "")).await;
    queue(&mut peer, Duration::ZERO, call(2, "quiet", "")).await;
    queue(&mut peer, Duration::ZERO, call(3, "quiet", "")).await;
    withdraw(&mut peer, 2).await;
    queue(&mut peer, HOUR, call(2, "quiet", "")).await;

    server.gate.add_permits(1);
    while !matches!(peer.next().await, FromExecutor::Result { attempt: 3, .. }) {}
    assert_eq!(withdraw(&mut peer, 2).await, status(2, Standing::Unknown));
}

#[tokio::test]
async fn timers_and_items_leave_a_slot_to_other_runs() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder().capacity(2)).await;
    let keyed = |attempt, handler| Order {
        work_key: Some("key".into()),
        ..call(attempt, handler, "")
    };
    peer.start(starting_in(Duration::ZERO, keyed(1, "wait")))
        .await;
    queue(&mut peer, Duration::ZERO, keyed(2, "quiet")).await;
    peer.run(starting_in(Duration::ZERO, call(3, "quiet", "")))
        .await;
    assert_eq!(withdraw(&mut peer, 2).await, status(2, Standing::Unknown));
}
