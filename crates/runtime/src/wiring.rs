//! Puts the runtime's parts together, and gives each the handles that it uses. Nothing is started here.

use crate::commands::TimerReader;
use crate::spans::SpanQueue;
use std::sync::Arc;

use onbeat_operations::Operations;
use onbeat_records::Clock;
use onbeat_store::Store;
use tokio::runtime::Handle;

use crate::alarms::{Notifier, Transport};
use crate::cluster::Cluster;
use crate::commands::{CommandHandler, CommandRouter, KeyReader};
use crate::driver::Dispatcher;
use crate::endpoints::{LinkEndpoint, PeerEndpoint};
use crate::engine_handle::{EngineHandle, Requests};
use crate::engine_sync::EngineSync;
use crate::link_directory::LinkDirectory;
use crate::membership::Supervisor;
use crate::pruner::Pruner;
use crate::settings::Settings;
use crate::system::System;
use crate::xxl;

pub(crate) struct Parts {
    pub operations: Operations,
    pub link_endpoint: LinkEndpoint,
    pub peer_endpoint: PeerEndpoint,
    pub supervisor: Supervisor,
    pub notifier: Notifier,
    pub pruner: Pruner,
    /// What the other parts ask of the engine.
    pub requests: Requests,
}

pub(crate) fn wire(
    settings: &Settings,
    store: &Store,
    cluster: &Arc<Cluster>,
    clock: &Clock,
    xxl: &xxl::Client,
    scheduling: &Handle,
    spans: Option<SpanQueue>,
) -> Parts {
    let (engine, requests) = EngineHandle::new();
    let links = LinkDirectory::new(engine.clone());
    let sync = Arc::new(EngineSync::new(
        store.clone(),
        engine.clone(),
        links.clone(),
        scheduling.clone(),
    ));
    let handler = Arc::new(CommandHandler {
        store: store.clone(),
        engine: engine.clone(),
        sync: sync.clone(),
        cluster: cluster.clone(),
        keys: KeyReader::new(store.clone(), engine.clone()),
        timers: TimerReader::new(store.clone(), engine.clone()),
        locks: Default::default(),
    });
    let router = Arc::new(CommandRouter {
        cluster: cluster.clone(),
        engine: engine.clone(),
        handler: handler.clone(),
    });
    let transport = Arc::new(Transport::new(
        settings.alarms.clone(),
        settings.calls.clone(),
        clock.clone(),
    ));

    let system = System {
        store: store.clone(),
        engine: engine.clone(),
        cluster: cluster.clone(),
        links: links.clone(),
        router: router.clone(),
        xxl: xxl.clone(),
        transport: transport.clone(),
    };
    let operations = Operations::new(
        store.clone(),
        Arc::new(system),
        clock.clone(),
        &settings.tokens,
        &settings.sign_in,
    );

    let link_endpoint = LinkEndpoint {
        operations: operations.clone(),
        links: links.clone(),
        router,
        store: store.clone(),
        clock: clock.clone(),
        is_clustered: cluster.is_shared(),
    };
    let peer_endpoint = PeerEndpoint {
        cluster: cluster.clone(),
        engine: engine.clone(),
        sync: sync.clone(),
        links: links.clone(),
        commands: handler,
    };
    let supervisor = Supervisor {
        store: store.clone(),
        clock: clock.clone(),
        cluster: cluster.clone(),
        engine: engine.clone(),
        sync,
        links: links.clone(),
        dispatcher: Arc::new(Dispatcher::new(
            xxl.clone(),
            links,
            store.clone(),
            cluster.lease.clone(),
            clock.clone(),
            spans,
        )),
        peers: peer_endpoint.clone(),
        workers: Handle::current(),
    };
    let notifier = Notifier {
        store: store.clone(),
        clock: clock.clone(),
        cluster: cluster.clone(),
        engine,
        transport,
        jobs: operations.jobs.clone(),
        logs: operations.logs.clone(),
    };
    let pruner = Pruner {
        store: store.clone(),
        clock: clock.clone(),
        cluster: cluster.clone(),
        retention: settings.retention,
    };
    Parts {
        operations,
        link_endpoint,
        peer_endpoint,
        supervisor,
        notifier,
        pruner,
        requests,
    }
}
