//! Timer calls, and how any request is sent and repeated.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use onbeat_executor::{RequestError, Timer, TimerState};
use onbeat_protocol::link::{
    self, Call, ErrorCode, MIN_REQUEST_WEIGHT, NewTimer, REQUEST_WINDOW, Reply, Standing,
};
use tokio::time::Instant;

use super::server::{Server, call, error_reply};
use crate::constants::TRIGGERED_AT;
use crate::rig::Rig;

const JOB: &str = "cancel-order";
const MINUTE: Duration = Duration::from_secs(60);

fn time() -> DateTime<Utc> {
    DateTime::from_timestamp_millis(TRIGGERED_AT).unwrap()
}

/// The reply of a server that has stored these timers.
fn stored(call: &Call) -> Reply {
    let Call::SetTimers { timers, .. } = call else {
        panic!("no timers are set: {call:?}")
    };
    let pending = |timer: &NewTimer| link::Timer {
        key: timer.key.clone(),
        at: timer.at,
        params: timer.params.clone(),
        state: TimerState::Pending,
        run: None,
    };
    Reply::Timers {
        timers: timers.iter().map(pending).collect(),
    }
}

fn get(key: &str) -> Call {
    Call::GetTimer {
        job: JOB.into(),
        key: key.into(),
    }
}

#[tokio::test]
async fn a_timer_that_is_set_before_the_link_is_up_goes_out_with_all_its_settings() {
    let server = Server::new().await;
    let executor = server.builder().start().await.unwrap();
    let timers = executor.timers(JOB);
    let timer = Timer::at("订单 1", time())
        .json(&[1, 2])
        .keep_existing()
        .expires_after(MINUTE);
    let (result, ()) = tokio::join!(timers.set(timer), async {
        let mut peer = server.accept_link().await;
        let (id, call) = peer.request().await;
        let expected = NewTimer {
            key: "订单 1".into(),
            at: TRIGGERED_AT,
            params: Some("[1,2]".into()),
            keep: true,
            expires: Some(TRIGGERED_AT + 60_000),
        };
        assert_eq!(
            call,
            Call::SetTimers {
                job: JOB.into(),
                timers: vec![expected]
            }
        );
        peer.respond(id, stored(&call)).await;
    });
    let timer = result.unwrap();
    assert_eq!((timer.at, timer.state), (time(), TimerState::Pending));
}

#[tokio::test]
async fn each_error_of_the_server_is_a_variant_of_its_own() {
    let server = Server::new().await;
    let (executor, mut peer) = server.start(server.builder()).await;
    let timers = executor.timers(JOB);
    let fired = Reply::Error {
        code: ErrorCode::Fired,
        message: String::new(),
        run: Some(7),
    };
    for (reply, expected) in [
        (fired, RequestError::Fired { run: 7 }),
        (error_reply(ErrorCode::NoTimer, ""), RequestError::NoTimer),
        (error_reply(ErrorCode::NoJob, ""), RequestError::NoJob),
        (
            error_reply(ErrorCode::Forbidden, ""),
            RequestError::Forbidden,
        ),
        (
            error_reply(ErrorCode::Refused, "why"),
            RequestError::Refused("why".into()),
        ),
    ] {
        let (result, ()) = tokio::join!(timers.cancel("a"), async {
            let (id, call) = peer.request().await;
            assert_eq!(
                call,
                Call::CancelTimer {
                    job: JOB.into(),
                    key: "a".into()
                }
            );
            peer.respond(id, reply).await;
        });
        assert_eq!(result, Err(expected));
    }
}

#[tokio::test]
async fn a_handler_moves_a_timer() {
    let server = Server::new().await;
    let builder = server.builder().handler("move", |run| async move {
        run.timers(JOB).move_to(run.params(), time()).await?;
        Ok(())
    });
    let (_executor, mut peer) = server.start(builder).await;
    peer.start(call(1, "move", "a")).await;
    let (id, call) = peer.request().await;
    assert_eq!(
        call,
        Call::MoveTimer {
            job: JOB.into(),
            key: "a".into(),
            at: TRIGGERED_AT
        }
    );
    peer.respond(id, error_reply(ErrorCode::NoTimer, "")).await;
    assert_eq!(
        peer.finish(1).await.message,
        "the job has no timer with this key"
    );
}

#[tokio::test]
async fn the_same_call_is_repeated_after_unavailable_and_on_the_next_link() {
    let server = Server::new().await;
    let (executor, mut peer) = server.start(server.builder()).await;
    let timers = executor.timers(JOB);
    let (result, ()) = tokio::join!(timers.set(Timer::after("a", MINUTE)), async {
        let (id, first) = peer.request().await;
        peer.respond(id, error_reply(ErrorCode::Unavailable, ""))
            .await;
        assert_eq!(peer.request().await.1, first);
        drop(peer);
        let mut peer = server.accept_link().await;
        let (id, third) = peer.request().await;
        assert_eq!(third, first);
        peer.respond(id, stored(&third)).await;
    });
    assert!(result.unwrap().at > Utc::now());
}

#[tokio::test]
async fn a_call_gives_up_after_30_seconds_and_is_not_sent_later() {
    let server = Server::new().await;
    let (executor, mut peer) = server.start(server.builder()).await;
    let timers = executor.timers(JOB);
    let began = Instant::now();
    let outage = async {
        loop {
            let (id, _) = peer.request().await;
            peer.respond(id, error_reply(ErrorCode::Unavailable, ""))
                .await;
        }
    };
    tokio::select! {
        result = timers.get("given up") => assert_eq!(result, Err(RequestError::Unavailable)),
        () = outage => {}
    }
    assert!(began.elapsed() >= Duration::from_secs(30));

    drop(peer);
    tokio::spawn(async move { timers.get("wanted").await });
    assert_eq!(server.accept_link().await.request().await.1, get("wanted"));
}

#[tokio::test]
async fn a_dropped_call_is_not_sent_on_the_next_link() {
    let server = Server::new().await;
    let (executor, mut peer) = server.start(server.builder()).await;
    let timers = executor.timers(JOB);
    tokio::select! {
        result = timers.get("dropped") => panic!("{result:?}"),
        (_, call) = peer.request() => assert_eq!(call, get("dropped")),
    }
    drop(peer);
    tokio::spawn(async move { timers.get("wanted").await });
    assert_eq!(server.accept_link().await.request().await.1, get("wanted"));
}

#[tokio::test]
async fn no_more_requests_are_sent_than_the_window_holds() {
    let server = Server::new().await;
    let (executor, mut peer) = server.start(server.builder()).await;
    let room = REQUEST_WINDOW / MIN_REQUEST_WEIGHT;
    for number in 0..room + 2 {
        let timers = executor.timers(JOB);
        tokio::spawn(async move { timers.get(number.to_string()).await });
    }
    let mut id = 0;
    for _ in 0..room {
        id = peer.request().await.0;
    }
    assert_eq!(peer.standing(9).await, Standing::Unknown);
    peer.respond(id, error_reply(ErrorCode::NoTimer, "")).await;
    assert_eq!(peer.request().await.1, get(&room.to_string()));
    assert_eq!(peer.standing(9).await, Standing::Unknown);
}

#[tokio::test]
async fn many_timers_go_in_batches_and_come_back_in_order() {
    let server = Server::new().await;
    let (executor, mut peer) = server.start(server.builder()).await;
    let timers = executor.timers(JOB);
    let keys = Vec::from_iter((0..2500).map(|number| number.to_string()));
    let setting = timers.set_many(keys.iter().map(|key| Timer::at(key, time())));
    let (result, ()) = tokio::join!(setting, async {
        for _ in 0..3 {
            let (id, call) = peer.request().await;
            peer.respond(id, stored(&call)).await;
        }
    });
    assert!(result.unwrap().iter().map(|timer| &timer.key).eq(&keys));
}

#[tokio::test]
async fn a_timer_that_cannot_be_sent_is_refused_without_a_server() {
    let server = Server::new().await;
    let executor = server.builder().start().await.unwrap();
    let timers = executor.timers(JOB);
    for (timer, reason) in [
        (
            Timer::at("a", time()).params("x".repeat(1 << 20)),
            "too long",
        ),
        (
            Timer::at("a", time()).json(&BTreeMap::from([((1, 2), 3)])),
            "cannot be written as JSON",
        ),
    ] {
        let error = timers.set(timer).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_shutdown_ends_open_calls_and_later_ones_fail_at_once() {
    let server = Server::new().await;
    let executor = server.builder().start().await.unwrap();
    let timers = executor.timers(JOB);
    let began = Instant::now();
    let (open, ()) = tokio::join!(timers.get("a"), executor.shutdown());
    assert_eq!(open, Err(RequestError::Unavailable));
    assert_eq!(timers.get("a").await, Err(RequestError::ShutDown));
    assert!(began.elapsed() < Duration::from_secs(30));
}

#[tokio::test]
async fn a_listening_executor_has_no_timers() {
    let rig = Rig::new().await;
    let (executor, _client) = rig.start(rig.builder()).await;
    assert_eq!(
        executor.timers(JOB).get("a").await,
        Err(RequestError::NotOnLink)
    );
}
