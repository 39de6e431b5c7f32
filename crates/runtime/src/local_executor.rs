//! The executor of the built-in group `local`. It makes HTTP calls from the server's own process, over
//! a link like any other.

use onbeat_outbound::CallAttempt;
use onbeat_protocol::link::Masker;
use std::collections::HashMap;
use std::time::Duration;

use onbeat_model::{Group, GroupId};
use onbeat_operations::{LinkPass, secret};
use onbeat_outbound::{CallOutcome, HttpClient};
use onbeat_protocol::link::{
    Diagnosis, FromExecutor, FromServer, Hello, Order, Outcome, Standing, Task, VERSION,
};
use onbeat_records::Admission;
use onbeat_store::logs::Lines;
use onbeat_store::{Store, groups};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::endpoints::{LinkEndpoint, LinkInput};
use crate::link::LinkOutput;

const CAPACITY: u32 = 256;
const REOPEN_DELAY: Duration = Duration::from_secs(1);
/// How long calls under way may take to finish when the server shuts down.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

struct LocalExecutor {
    http: HttpClient,
    calls: JoinSet<(i64, CallOutcome)>,
    /// Attempts whose results are not stored yet.
    attempts: HashMap<i64, Attempt>,
    interrupt: CancellationToken,
}

enum Attempt {
    Running(CancellationToken),
    Ended(CallOutcome),
}

/// Returns after `drain`, once all that it had started is reported.
pub(crate) async fn run(
    store: Store,
    endpoint: LinkEndpoint,
    http: HttpClient,
    drain: CancellationToken,
) {
    let mut executor = LocalExecutor {
        http,
        calls: JoinSet::new(),
        attempts: HashMap::new(),
        interrupt: CancellationToken::new(),
    };
    let hello = Hello {
        protocol: VERSION,
        group: Group::LOCAL.to_owned(),
        name: "server".to_owned(),
        instance: secret::generate(12),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        http: true,
        secrets: true,
        capacity: CAPACITY,
        ..Hello::default()
    };
    let interrupt = executor.interrupt.clone();
    let deadline = async {
        drain.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
        interrupt.cancel();
        std::future::pending::<()>().await;
    };
    let serving = async {
        loop {
            if let Ok(Some(group)) = groups::by_name(store.readers(), Group::LOCAL).await
                && let Ok((input, output)) = endpoint.open(pass_for(group.id), hello.clone()).await
            {
                executor.serve(&input, output, &drain).await;
            }
            if drain.is_cancelled() && executor.attempts.is_empty() {
                return;
            }
            tokio::time::sleep(REOPEN_DELAY).await;
        }
    };
    tokio::select! {
        () = serving => {}
        () = deadline => {}
    }
}

fn pass_for(group: GroupId) -> LinkPass {
    LinkPass {
        admission: Admission {
            group,
            is_shared: true,
        },
        token: secret::generate(32),
        timer_caller: None,
    }
}

impl LocalExecutor {
    async fn serve(
        &mut self,
        input: &LinkInput,
        mut output: LinkOutput,
        drain: &CancellationToken,
    ) {
        for (id, attempt) in &self.attempts {
            if let Attempt::Ended(exchange) = attempt {
                report(input, *id, exchange).await;
            }
        }
        let mut is_draining = false;
        loop {
            tokio::select! {
                // An order that was sent before `draining` is still taken.
                biased;
                message = output.next() => {
                    let Some(message) = message else { return };
                    if let Some(reply) = self.take(message) {
                        input.take(reply).await;
                    }
                }
                Some(Ok((id, exchange))) = self.calls.join_next() => {
                    report(input, id, &exchange).await;
                    self.attempts.insert(id, Attempt::Ended(exchange));
                }
                () = drain.cancelled(), if !is_draining => {
                    is_draining = true;
                    input.take(FromExecutor::Draining).await;
                }
                // Unlike an empty future, this is not ready while the task has used up its turn and `output` only seems empty.
                () = tokio::task::consume_budget(), if is_draining && self.attempts.is_empty() => return,
            }
        }
    }

    fn take(&mut self, message: FromServer) -> Option<FromExecutor> {
        match message {
            FromServer::Run(order) => return Some(self.start(*order)),
            FromServer::Inquire { attempt } => {
                let standing = match self.attempts.get(&attempt) {
                    Some(Attempt::Running(_)) => Standing::Running,
                    Some(Attempt::Ended(_)) => Standing::Ended,
                    None => Standing::Unknown,
                };
                return Some(FromExecutor::Status {
                    attempt,
                    standing,
                    waited_ms: 0,
                });
            }
            FromServer::Cancel { attempt } => {
                if let Some(Attempt::Running(stop)) = self.attempts.get(&attempt) {
                    stop.cancel();
                }
            }
            FromServer::ResultStored { attempt } => _ = self.attempts.remove(&attempt),
            _ => {}
        }
        None
    }

    fn start(
        &mut self,
        Order {
            attempt,
            task,
            run_key,
            lists_items,
            traceparent,
            secrets,
            ..
        }: Order,
    ) -> FromExecutor {
        let Task::Http(call) = task else {
            return FromExecutor::refusal(attempt, Diagnosis::OnlyHttpCalls);
        };
        self.attempts.entry(attempt).or_insert_with(|| {
            let http = self.http.clone();
            let interrupt = self.interrupt.clone();
            let stop = self.interrupt.child_token();
            let running = Attempt::Running(stop.clone());
            self.calls.spawn(async move {
                let own = CallAttempt {
                    idempotency_key: &run_key,
                    traceparent: traceparent.as_deref(),
                    masker: Masker::new(&secrets.masks),
                    lists_items,
                };
                let mut exchange = stop
                    .run_until_cancelled(http.call_for(&call, own))
                    .await
                    .unwrap_or_else(|| {
                        let cause = if interrupt.is_cancelled() {
                            Diagnosis::CallInterrupted
                        } else {
                            Diagnosis::CallCancelled
                        };
                        CallOutcome {
                            succeeded: false,
                            timed_out: false,
                            message: cause.to_string(),
                            log: format!("{cause}\n"),
                            diagnosis: Some(cause),
                            list: None,
                        }
                    });
                if let Some(list) = exchange.list.take().filter(|_| lists_items) {
                    exchange.message = list;
                }
                (attempt, exchange)
            });
            running
        });
        FromExecutor::Accepted { attempt }
    }
}

async fn report(input: &LinkInput, attempt: i64, exchange: &CallOutcome) {
    for lines in Lines::split(1, &exchange.log) {
        input
            .take(FromExecutor::Log {
                attempt,
                line: lines.first,
                text: lines.text,
            })
            .await;
    }
    let outcome = match exchange {
        CallOutcome {
            succeeded: true, ..
        } => Outcome::Succeeded,
        CallOutcome {
            timed_out: true, ..
        } => Outcome::TimedOut,
        _ => Outcome::Failed,
    };
    input
        .take(FromExecutor::Result {
            attempt,
            outcome,
            message: exchange.message.clone(),
            diagnosis: exchange.diagnosis.clone().map(Box::new),
            ago_ms: 0,
            waited_ms: 0,
        })
        .await;
}
