//! Cancels an order that is not paid in time. In the group `shop`, create a job `cancel-unpaid-order` with the handler
//! `cancelOrder` and no schedule, and start it. This program places three orders and pays for the second.

use std::time::Duration;

use onbeat_executor::{Executor, Failure, RequestError, Run, Timer, Timers};
use serde::{Deserialize, Serialize};

const TIME_TO_PAY: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
}

impl Order {
    fn timer_key(&self) -> String {
        format!("order-{}", self.id)
    }
}

async fn place(timeouts: &Timers, order: &Order) -> Result<(), RequestError> {
    let timer = timeouts
        .set(Timer::after(order.timer_key(), TIME_TO_PAY).json(order))
        .await?;
    println!("Order {} must be paid by {}", order.id, timer.at);
    Ok(())
}

/// Either the payment or the timeout wins, never both.
async fn pay(timeouts: &Timers, order: &Order) -> Result<(), RequestError> {
    match timeouts.cancel(order.timer_key()).await {
        Ok(_) => println!("Order {} is paid", order.id),
        Err(RequestError::Fired { run }) => {
            println!("Order {} is paid too late: run {run} cancels it", order.id)
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn cancel_order(run: Run) -> Result<String, Failure> {
    let Order { id } = run.params_as()?;
    println!("Order {id} is cancelled");
    Ok(format!("Cancelled order {id}"))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let executor = Executor::builder("shop")
        .server(std::env::var("ONBEAT_SERVER").unwrap_or("http://127.0.0.1:8080".into()))
        .token(std::env::var("ONBEAT_EXECUTOR_TOKEN").unwrap_or_default())
        .handler("cancelOrder", cancel_order)
        .start()
        .await?;

    let timeouts = executor.timers("cancel-unpaid-order");
    for id in 1..=3 {
        place(&timeouts, &Order { id }).await?;
    }
    pay(&timeouts, &Order { id: 2 }).await?;

    executor.run_until(tokio::signal::ctrl_c()).await;
    Ok(())
}
