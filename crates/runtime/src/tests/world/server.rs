//! The runtime's parts around a world's engine, without the driver or any other task that would move by itself.
//!
//! Tests are synchronous, like the world. Asynchronous work goes on only while a test waits for some of it.

use onbeat_records::{WorkOwner, WorkPage, WorkQuery, WorkRecord};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock};

use onbeat_engine::Engine;
use onbeat_model::GroupDraft;
use onbeat_operations::{Caller, Operations, ServerTokens};
use onbeat_records::{Batch, Clock, Report};
use onbeat_simulation::{Backend, SHARED_TOKEN};
use onbeat_store::Store;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::database::TestDatabase;
use crate::Settings;
use crate::cluster::Cluster;
use crate::engine_handle::{Request, Requests};
use crate::membership::Membership;
use crate::membership::balancer::{Balancer, NextRound};
use crate::wiring::{Parts, wire};
use crate::xxl::Client;

const API_TOKEN: &str = "an-api-token-for-tests";
const ORIGIN: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const ENGINE_SEED: u64 = 1;

/// The client never calls anything. All tests share one, because it is slow to build.
static CLIENT: LazyLock<Client> = LazyLock::new(|| Client::new(&Default::default()).unwrap());

pub type World = onbeat_simulation::World<DatabaseBackend>;

pub struct DatabaseBackend {
    /// There is no process while the server is down.
    process: Option<Process>,
    database: TestDatabase,
    runtime: Runtime,
}

/// What a crash of the server loses, apart from the engine.
struct Process {
    store: Store,
    operations: Operations,
    requests: Requests,
    /// The balancer is used up by the one claim of all partitions.
    balancer: Option<Balancer>,
}

/// What happens next while a task runs.
enum Event<T> {
    Request(Request),
    Ended(T),
}

impl DatabaseBackend {
    fn process(&self) -> &Process {
        self.process.as_ref().expect("the server is down")
    }

    /// Runs asynchronous work until there is a request for the engine, or the task has ended.
    fn next_event<T>(&mut self, task: &mut JoinHandle<T>) -> Event<T> {
        let requests = &mut self.process.as_mut().unwrap().requests;
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                Some(request) = requests.recv() => Event::Request(request),
                result = task => Event::Ended(result.unwrap()),
            }
        })
    }
}

impl Backend for DatabaseBackend {
    fn empty() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        Self {
            process: None,
            database: runtime.block_on(TestDatabase::create()),
            runtime,
        }
    }

    fn connect(&mut self, clock: Clock) -> Engine {
        let settings = Settings {
            tokens: ServerTokens {
                api: Some(API_TOKEN.into()),
                executor: Some(SHARED_TOKEN.into()),
            },
            ..Settings::default()
        };
        self.runtime.block_on(async {
            let store = self.database.open().await;
            let alone = Arc::new(Cluster::new(Default::default(), None));
            let Parts {
                operations,
                supervisor,
                requests,
                ..
            } = wire(
                &settings,
                &store,
                &alone,
                &clock,
                &CLIENT,
                self.runtime.handle(),
                None,
            );
            let Membership { id, engine } = supervisor.join(ENGINE_SEED).await.unwrap();
            self.process = Some(Process {
                store,
                operations,
                requests,
                balancer: Some(supervisor.balancer(id)),
            });
            engine
        })
    }

    fn claim_partitions(&mut self, engine: &mut Engine) {
        let mut balancer = self.process.as_mut().unwrap().balancer.take().unwrap();
        let mut balancing = self
            .runtime
            .spawn(async move { while let NextRound::AtOnce = balancer.round().await.unwrap() {} });
        while let Event::Request(request) = self.next_event(&mut balancing) {
            request(engine);
        }
    }

    fn read_work(&mut self, query: &WorkQuery) -> WorkPage {
        self.runtime
            .block_on(onbeat_store::work::page(
                self.process().store.engine_readers(),
                query,
            ))
            .unwrap()
    }

    fn find_work(&mut self, owner: WorkOwner, keys: &[&str]) -> Vec<WorkRecord> {
        self.runtime
            .block_on(onbeat_store::work::by_keys(
                self.process().store.readers(),
                owner,
                keys,
            ))
            .unwrap()
    }

    fn commit(&mut self, batch: Batch) {
        let commit = self.process().store.commit_batch(&batch);
        self.runtime.block_on(commit).unwrap();
    }

    fn disconnect(&mut self) {
        let process = self.process.take().unwrap();
        self.runtime.block_on(async move {
            process.store.close().await.unwrap();
            drop(process);
        });
    }

    fn add_group(world: &mut World, draft: GroupDraft) {
        let creating = world.spawn(move |operations, caller| async move {
            operations.groups.create(&caller, &draft).await
        });
        world.serve(creating).unwrap();
    }

    fn report_late(world: &mut World, results: Vec<Report>) {
        let reporting = world.spawn(move |operations, _| async move {
            let pass = operations
                .executors
                .authenticate(SHARED_TOKEN, ORIGIN)
                .await?;
            operations.executors.report(&pass, results).await
        });
        world.serve(reporting).unwrap();
    }
}

impl Drop for DatabaseBackend {
    /// The store's connections can only be dropped within a runtime.
    fn drop(&mut self) {
        let _within_runtime = self.runtime.enter();
        self.process = None;
    }
}

/// The parts of a world's server, and the ways to wait for them.
pub trait Server {
    fn store(&self) -> &Store;

    fn operations(&self) -> Operations;

    /// Waits for work that needs nothing of the engine.
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T;

    /// Prepares an operation whose caller is an administrator. One of the methods below then runs it.
    fn spawn<F: Future<Output: Send> + Send + 'static>(
        &self,
        operation: impl FnOnce(Operations, Caller) -> F + Send + 'static,
    ) -> JoinHandle<F::Output>;

    /// Answers the operation's requests to the engine until the operation returns.
    fn serve<T>(&mut self, operation: JoinHandle<T>) -> T;

    /// Drops the operation's requests to the engine, as when the job's holder in a cluster has just died.
    /// From then on, time may only jump until the server is killed.
    fn serve_without_engine<T>(&mut self, operation: JoinHandle<T>) -> T;

    /// Kills the server after the operation has committed and before the engine has learnt of it.
    fn crash_during<T>(&mut self, operation: JoinHandle<T>);
}

impl Server for World {
    fn store(&self) -> &Store {
        &self.backend.process().store
    }

    fn operations(&self) -> Operations {
        self.backend.process().operations.clone()
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.backend.runtime.block_on(work)
    }

    fn spawn<F: Future<Output: Send> + Send + 'static>(
        &self,
        operation: impl FnOnce(Operations, Caller) -> F + Send + 'static,
    ) -> JoinHandle<F::Output> {
        let operations = self.operations();
        self.backend.runtime.spawn(async move {
            let caller = operations
                .auth
                .accept_token(API_TOKEN, ORIGIN)
                .await
                .unwrap();
            operation(operations, caller).await
        })
    }

    fn serve<T>(&mut self, mut operation: JoinHandle<T>) -> T {
        loop {
            let request = match self.backend.next_event(&mut operation) {
                Event::Request(request) => request,
                Event::Ended(result) => return result,
            };
            if let Some(acknowledgement) = request(self.engine()) {
                self.commit();
                (acknowledgement.send)();
            }
        }
    }

    fn serve_without_engine<T>(&mut self, mut operation: JoinHandle<T>) -> T {
        loop {
            if let Event::Ended(result) = self.backend.next_event(&mut operation) {
                return result;
            }
        }
    }

    fn crash_during<T>(&mut self, operation: JoinHandle<T>) {
        self.serve_without_engine(operation);
        self.kill_server();
    }
}
