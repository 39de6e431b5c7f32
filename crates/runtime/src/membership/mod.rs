//! This server's membership of the cluster: joining, the tasks that run while it holds a lease, and joining again.
//!
//! Each membership has an engine of its own, and nothing is carried into the next. A server that was frozen or cut
//! off starts from the database again, like a new one.

pub(crate) mod balancer;
mod dialer;
mod first_time;
mod heartbeat;
mod inbox;
mod monitor;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use onbeat_engine::Engine;
use onbeat_model::{ServerId, ServerState, Time, ZoneRules};
use onbeat_operations::secret;
use onbeat_records::{Clock, Contact, HEARTBEAT_INTERVAL, LEASE_DURATION, ServerRecord};
use onbeat_store::{self as store, Store, StoreError, edits, servers};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::balancer::Balancer;
use self::dialer::Dialers;
use self::heartbeat::Heartbeat;
use self::inbox::InboxPoller;
use self::monitor::Monitor;
use crate::cluster::{Cluster, Identity, Member, View};
use crate::driver::{Dispatcher, Driver, End};
use crate::endpoints::PeerEndpoint;
use crate::engine_handle::{EngineHandle, Requests};
use crate::engine_sync::EngineSync;
use crate::link_directory::LinkDirectory;
use crate::peer::Notice;
use crate::task::result_or_panic;

/// How long a server that leaves waits for its last notice to reach the others.
const LAST_NOTICE_DELAY: Duration = Duration::from_millis(100);

/// One stretch of membership, from joining until the lease is lost or the server stops.
pub(crate) struct Membership {
    pub id: ServerId,
    pub engine: Engine,
}

/// Joins the cluster, starts the tasks of each membership, and joins again after a lost lease.
pub(crate) struct Supervisor {
    pub store: Store,
    pub clock: Clock,
    pub cluster: Arc<Cluster>,
    pub engine: EngineHandle,
    pub sync: Arc<EngineSync>,
    pub links: LinkDirectory,
    pub dispatcher: Arc<Dispatcher>,
    pub peers: PeerEndpoint,
    /// The threads that serve requests.
    pub workers: Handle,
}

impl Supervisor {
    /// Enters a server that has just started into the cluster.
    pub async fn join_first(&self) -> store::Result<Membership> {
        first_time::settle(&self.store, &self.cluster).await?;
        if self.cluster.is_shared() {
            self.end_predecessors_lease().await?;
        }
        self.join(rand::random()).await
    }

    /// Ends the lease of a process that crashed on this machine and at this address, so that nobody has to wait it
    /// out. This process could not listen there if that one still served.
    async fn end_predecessors_lease(&self) -> store::Result<()> {
        let Identity { name, url, .. } = &self.cluster.identity;
        let db = self.store.lease_pool();
        for ServerRecord {
            id, state, contact, ..
        } in servers::all(db).await?
        {
            if state != ServerState::Leaving && contact.name == *name && contact.url == *url {
                servers::delete(db, id).await?;
            }
        }
        Ok(())
    }

    /// Enters the server into the cluster, with an engine that holds no partition yet.
    pub async fn join(&self, seed: u64) -> store::Result<Membership> {
        let is_shared = self.cluster.is_shared();
        if let Some(clock) = &self.cluster.database_clock {
            heartbeat::align_clock(&self.store, clock).await?;
        }
        let snapshot = self.sync.start_over().await?;
        let engine = Engine::new(snapshot, is_shared, self.clock.now(), seed);

        // Under the edit lock ids commit in their order, so all servers agree on which is the oldest.
        let db = self.store.write_with_edit_lock().await?;
        let asked = Instant::now();
        let now = self.clock.now();
        let contact = Contact {
            name: self.cluster.identity.name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            zone_rules: ZoneRules::current().version().to_owned(),
            url: self.cluster.identity.url.clone(),
            key: secret::generate(32),
            secret_key_id: self.store.cipher().current_key_id().map(str::to_owned),
            joined_at: now,
        };
        if !is_shared {
            servers::delete_all(&db).await?;
        }
        warn_of_other_zone_rules(&contact, &servers::all(&db).await?);
        let database_clock = self.cluster.database_clock.as_ref();
        let expires_at = database_clock.map_or(Time::MAX_UTC, |clock| clock.now() + LEASE_DURATION);
        let id = servers::insert(&db, &contact, expires_at).await?;
        store::commit(db).await?;
        if is_shared {
            self.cluster.lease.renewed(asked);
        } else {
            self.cluster.lease.grant_for_good();
        }
        self.cluster.view.send_replace(View::new(Some(Member {
            id,
            key: contact.key,
        })));
        Ok(Membership { id, engine })
    }

    /// Returns after `shutdown`.
    pub async fn run(
        self,
        mut membership: Membership,
        requests: Requests,
        engine_thread: Handle,
        shutdown: CancellationToken,
    ) {
        let requests = Arc::new(Mutex::new(requests));
        loop {
            let Membership { id, engine } = membership;
            let driver = self.driver(engine);
            let mut tasks = self.start_tasks(id);
            let queue = requests.clone();
            let stop = shutdown.clone();
            tasks.spawn_on(
                async move { driver.run(&mut *queue.lock().await, &stop).await },
                &engine_thread,
            );
            let ended = tasks.join_next().await;
            let end = ended.map_or(End::LeaseLost, result_or_panic);
            tasks.shutdown().await;
            if shutdown.is_cancelled() {
                return self.resign(id).await;
            }

            self.cluster.lease.end();
            let former_view = self.cluster.view.send_replace(View::new(None));
            for peer in former_view.peers.values() {
                peer.close();
            }
            tokio::select! {
                joined = self.rejoin(id, end) => membership = joined,
                // Dropping the requests that come meanwhile tells their callers at once that the server cannot help.
                () = async { while requests.lock().await.recv().await.is_some() {} } => return,
                () = shutdown.cancelled() => return,
            }
        }
    }

    pub fn balancer(&self, id: ServerId) -> Balancer {
        let dialers = Dialers::new(self.cluster.clone(), self.peers.clone());
        Balancer {
            id,
            store: self.store.clone(),
            cluster: self.cluster.clone(),
            engine: self.engine.clone(),
            sync: self.sync.clone(),
            links: self.links.clone(),
            dialers,
            adopted_epochs: [0; onbeat_records::partition::COUNT],
            grace_until: Instant::now(),
        }
    }

    fn driver(&self, engine: Engine) -> Driver {
        Driver::new(
            engine,
            self.engine.clone(),
            self.store.clone(),
            self.clock.clone(),
            self.cluster.clone(),
            self.dispatcher.clone(),
            self.workers.clone(),
        )
    }

    /// Starts the tasks that run beside the driver. The end of any is the end of the membership.
    fn start_tasks(&self, id: ServerId) -> JoinSet<End> {
        self.links.announce_again(|_| true);
        let mut tasks = JoinSet::new();
        let lease_lost = |()| End::LeaseLost;
        tasks.spawn(self.balancer(id).run().map(lease_lost));
        let monitor = Monitor {
            store: self.store.clone(),
            clock: self.clock.clone(),
            cluster: self.cluster.clone(),
            engine: self.engine.clone(),
        };
        // The monitor reads on the requests' connections, which belong to their threads.
        tasks.spawn_on(monitor.run().map(lease_lost), &self.workers);
        let cluster = self.cluster.clone();
        tasks.spawn(async move {
            cluster.leap_accepted.notified().await;
            End::EngineOutdated
        });
        if self.cluster.is_shared() {
            let heartbeat = Heartbeat {
                id,
                store: self.store.clone(),
                cluster: self.cluster.clone(),
                links: self.links.clone(),
            };
            tasks.spawn(heartbeat.run().map(lease_lost));
            tasks.spawn(
                heartbeat::watch_lease(
                    self.cluster.clone(),
                    self.engine.clone(),
                    self.links.clone(),
                )
                .map(lease_lost),
            );
            let inbox = InboxPoller {
                store: self.store.clone(),
                cluster: self.cluster.clone(),
                engine: self.engine.clone(),
                sync: self.sync.clone(),
            };
            tasks.spawn(inbox.run().map(lease_lost));
        }
        tasks
    }

    /// It never returns if a newer release has upgraded the database.
    async fn rejoin(&self, former: ServerId, end: End) -> Membership {
        // A server that only replaces its engine is back at once, so it keeps its links.
        if end == End::LeaseLost {
            self.links.send_away().await;
        }
        let mut is_reported = end != End::LeaseLost;
        loop {
            let joined = async {
                edits::check_format(self.store.lease_pool()).await?;
                if !is_reported {
                    is_reported = true;
                    tracing::warn!(
                        "this server was out of touch for too long, and others have taken over; it joins again"
                    );
                    self.store.meters().lost_leases.inc();
                }
                // The former record is still there if a batch was refused only because its own release had gone through.
                servers::delete(self.store.lease_pool(), former).await?;
                self.join(rand::random()).await
            };
            match joined.await {
                Ok(membership) => return membership,
                Err(error @ (StoreError::Superseded { .. } | StoreError::Key(_))) => {
                    tracing::error!(
                        "{error}; this server does no more work, and is to be replaced"
                    );
                    self.cluster
                        .view
                        .send_modify(|view| view.is_superseded = true);
                    return std::future::pending().await;
                }
                Err(error) => tracing::debug!(%error, "the server cannot join yet"),
            }
            sleep(HEARTBEAT_INTERVAL).await;
        }
    }

    /// Frees whatever the server still holds, so that nobody has to wait for its lease to run out.
    async fn resign(&self, id: ServerId) {
        self.cluster.lease.end();
        if self.cluster.is_shared() {
            _ = timeout(LEASE_DURATION, servers::delete(self.store.lease_pool(), id)).await;
            self.cluster.notify_all(&Notice::MembershipChanged);
            sleep(LAST_NOTICE_DELAY).await;
        }
    }
}

/// Rules are fixed while a server runs, so a difference can only begin when one joins.
fn warn_of_other_zone_rules(own: &Contact, others: &[ServerRecord]) {
    for other in others {
        if other.contact.zone_rules != own.zone_rules && other.expires_at > own.joined_at {
            tracing::warn!(
                server = other.contact.url,
                theirs = other.contact.zone_rules,
                ours = own.zone_rules,
                "another server has other zone rules, so a job's times may depend on which server holds it"
            );
        }
    }
}
