use onbeat_model::{Address, GroupId, Time};
use onbeat_protocol::link::Task;

use super::*;

fn link(capacity: u32) -> (Arc<Connection>, LinkOutput) {
    Connection::new(
        LinkId {
            group: GroupId(1),
            address: Address::from_stored("link://a/b"),
            number: 1,
        },
        capacity,
        false,
    )
}

fn sending(attempt: i64, at: i64) -> LogKey {
    LogKey {
        attempt: AttemptId(attempt),
        time: Time::from_timestamp(at, 0).unwrap(),
    }
}

/// Gives what came of an order that the executor would accept, and whether it went out.
async fn order(connection: &Connection, output: &mut LinkOutput, log: LogKey) -> (Delivery, bool) {
    let attempt = log.attempt.0;
    let order = serde_json::json!({
        "attempt": attempt, "run_key": "", "number": 1, "job": 1, "scheduled_at": 0,
        "task": Task::Handler("work".into()), "params": "", "shard": 0, "shard_total": 1,
    });
    let mut delivery = std::pin::pin!(async {
        connection
            .run(vec![RelayedOrder {
                order: serde_json::from_value(order).unwrap(),
                log,
                will_wait: false,
            }])
            .await
            .remove(0)
    });
    tokio::select! {
        delivery = &mut delivery => (delivery, false),
        Some(FromServer::Run(_)) = output.next() => {
            connection.take_reply(Question::Run(attempt), FromExecutor::Accepted { attempt });
            (delivery.await, true)
        }
    }
}

#[tokio::test]
async fn an_order_that_comes_after_the_inquiry_about_it_never_goes_out_but_a_new_sending_does() {
    let (connection, mut output) = link(2);
    let deny = async {
        assert_eq!(
            output.next().await,
            Some(FromServer::Inquire { attempt: 7 })
        );
        connection.take_reply(
            Question::Inquire(7),
            FromExecutor::Status {
                attempt: 7,
                standing: Standing::Unknown,
                waited_ms: 0,
            },
        );
    };
    let (finding, ()) = tokio::join!(connection.inquire(7, Some(sending(7, 1))), deny);
    assert_eq!(finding.unwrap().trace, Trace::NeverArrived);
    assert_eq!(
        order(&connection, &mut output, sending(7, 1)).await,
        (Delivery::NotTaken, false)
    );
    assert_eq!(
        order(&connection, &mut output, sending(7, 2)).await,
        (Delivery::Accepted, true)
    );
}

#[tokio::test]
async fn an_executor_gets_no_more_than_its_capacity_from_all_servers_together() {
    let (connection, mut output) = link(1);
    assert_eq!(
        order(&connection, &mut output, sending(1, 1)).await,
        (Delivery::Accepted, true)
    );
    assert_eq!(
        order(&connection, &mut output, sending(2, 1)).await,
        (Delivery::Full, false)
    );
    connection.result_stored(AttemptId(1));
    assert_eq!(
        output.next().await,
        Some(FromServer::ResultStored { attempt: 1 })
    );
    assert_eq!(
        order(&connection, &mut output, sending(2, 2)).await,
        (Delivery::Accepted, true)
    );
}
