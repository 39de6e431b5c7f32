//! The open links of the whole cluster, and the route to each.
//!
//! The engine and the other servers are told of each change under the lock, so they hear of changes in order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use onbeat_engine::{Answer, Call, Engine, LinkEnd};
use onbeat_model::{Address, Group, GroupId, OperationError};
use onbeat_records::Clock;

use crate::engine_handle::EngineHandle;
use crate::lease::Lease;
use crate::link::{Announcement, Connection, LinkId, LinkOutput, RelayedCall};
use crate::peer::{Notice, Peer};

#[derive(Clone)]
pub(crate) struct LinkDirectory {
    engine: EngineHandle,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each list has the newest link last. An executor keeps one link, but a server may be slow to notice that it has lost it.
    open: HashMap<(GroupId, Address), Vec<Link>>,
    peers: Vec<Arc<Peer>>,
}

struct Link {
    announcement: Announcement,
    route: Route,
}

#[derive(Clone)]
enum Route {
    Here(Arc<Connection>),
    Through(Arc<Peer>),
}

impl LinkDirectory {
    pub fn new(engine: EngineHandle) -> Self {
        Self {
            engine,
            state: Arc::default(),
        }
    }

    /// Opens a link that ends here. The future says whether the engine admits it.
    pub fn open(
        &self,
        mut announcement: Announcement,
    ) -> (
        Arc<Connection>,
        LinkOutput,
        impl Future<Output = Result<Result<(), OperationError>, OperationError>> + use<>,
    ) {
        let mut state = self.state();
        announcement.number = announcement.number.max(
            state
                .newest(&announcement.id())
                .map_or(0, |link| link.announcement.number + 1),
        );
        let offer = announcement.target.offer.as_ref();
        let capacity = offer.map_or(1, |offer| offer.capacity);
        let queues = offer.is_some_and(|offer| offer.queues);
        let (connection, output) = Connection::new(announcement.id(), capacity, queues);
        connection.send(onbeat_protocol::link::FromServer::Welcome);
        if announcement.is_draining {
            connection.refuse_runs();
        }
        state.notify_peers(|| Notice::LinkOpened(Box::new(announcement.clone())));
        state.add(announcement.clone(), Route::Here(connection.clone()));
        (
            connection,
            output,
            self.engine.commit(|engine| opened(engine, announcement)),
        )
    }

    /// Adds a link that ends at another server.
    pub fn opened_at(&self, peer: &Arc<Peer>, announcement: Announcement) {
        let mut state = self.state();
        let is_newest = state.add(announcement.clone(), Route::Through(peer.clone()));
        if is_newest {
            self.engine.send(|engine| _ = opened(engine, announcement));
        }
    }

    pub fn draining(&self, id: &LinkId) {
        let mut state = self.state();
        let Some(link) = state.find(id) else { return };
        link.announcement.is_draining = true;
        if let Route::Here(connection) = &link.route {
            connection.refuse_runs();
            state.notify_peers(|| Notice::LinkDraining(id.clone()));
        }
        let LinkId {
            group,
            address,
            number,
        } = id.clone();
        self.engine
            .send(move |engine| engine.link_draining(group, &address, number));
    }

    pub fn closed(&self, id: &LinkId, end: LinkEnd) {
        self.remove(&mut self.state(), id, end, |_| true);
    }

    /// Tells a server of the links that end here, now and from now on.
    pub fn add_peer(&self, peer: &Arc<Peer>) {
        let mut state = self.state();
        for link in state
            .open
            .values()
            .flatten()
            .filter(|link| matches!(link.route, Route::Here(_)))
        {
            peer.notify(Notice::LinkOpened(Box::new(link.announcement.clone())));
        }
        peer.notify(Notice::LinksAnnounced);
        state.peers.push(peer.clone());
    }

    pub fn remove_peer(&self, peer: &Arc<Peer>) {
        let mut state = self.state();
        state.peers.retain(|other| !Arc::ptr_eq(other, peer));
        let ends_there =
            |link: &Link| matches!(&link.route, Route::Through(other) if Arc::ptr_eq(other, peer));
        let ids: Vec<_> = state
            .open
            .values()
            .flatten()
            .filter(|link| ends_there(link))
            .map(|link| link.announcement.id())
            .collect();
        self.engine.send(Engine::links_are_moving);
        ids.iter()
            .for_each(|id| self.remove(&mut state, id, LinkEnd::Dropped, ends_there));
    }

    /// Tells the engine of the links again, because it is new or has only now heard of the groups.
    pub fn announce_again(&self, is_wanted: impl Fn(GroupId) -> bool) {
        let state = self.state();
        for link in state
            .open
            .iter()
            .filter(|((group, _), _)| is_wanted(*group))
            .filter_map(|(_, links)| links.last())
        {
            let announcement = link.announcement.clone();
            self.engine.send(|engine| _ = opened(engine, announcement));
        }
    }

    /// Closes the links that end here, so that their executors dial another server.
    pub async fn send_away(&self) {
        let connections = {
            let mut state = self.state();
            let connections = state.executors_connections();
            if connections.is_empty() {
                return;
            }
            self.engine.send(Engine::links_are_moving);
            state.notify_peers(|| Notice::LinksMoving);
            connections.iter().for_each(|connection| {
                self.remove(&mut state, &connection.id, LinkEnd::Dropped, |_| true)
            });
            connections
        };
        futures_util::future::join_all(connections.iter().map(|connection| connection.retire()))
            .await;
    }

    /// How many executors' links end here.
    pub fn count(&self) -> usize {
        self.state().executors_connections().len()
    }

    /// The route is chosen before the lease is checked. So a server that freezes in between can later use only a link
    /// on which the next holder has barred the order, or one that the executor has left.
    pub async fn perform(&self, calls: &[Call], lease: &Lease, clock: &Clock) -> Vec<Answer> {
        let call = &calls[0];
        let newest = |links: &Vec<Link>| {
            links
                .last()
                .map(|link| (link.route.clone(), link.announcement.id()))
        };
        let route = self
            .state()
            .open
            .get(&(call.group, call.target.address.clone()))
            .and_then(newest);
        lease.held().await;
        let relayed = RelayedCall::of(calls, clock);
        match route {
            Some((Route::Here(connection), _)) => connection.perform(relayed).await,
            Some((Route::Through(peer), link)) => peer.relay(link, relayed).await,
            None => relayed.answers_if_unsent(),
        }
    }

    /// Makes another server's call on a link that ends here.
    pub async fn relay(&self, id: &LinkId, relayed: RelayedCall) -> Vec<Answer> {
        let route = self.state().find(id).map(|link| link.route.clone());
        match route {
            Some(Route::Here(connection)) => connection.perform(relayed).await,
            _ => relayed.answers_if_unsent(),
        }
    }

    fn remove(
        &self,
        state: &mut State,
        id: &LinkId,
        end: LinkEnd,
        is_match: impl Fn(&Link) -> bool,
    ) {
        let key = (id.group, id.address.clone());
        let Some(links) = state.open.get_mut(&key) else {
            return;
        };
        let Some(position) = links
            .iter()
            .position(|link| link.announcement.number == id.number && is_match(link))
        else {
            return;
        };
        let removed = links.remove(position);
        match links.last().map(|link| link.announcement.clone()) {
            Some(_) if position < links.len() => {}
            Some(announcement) => self.engine.send(|engine| _ = opened(engine, announcement)),
            None => {
                state.open.remove(&key);
                let number = id.number;
                self.engine
                    .send(move |engine| engine.link_closed(key.0, &key.1, number, end));
            }
        }
        if matches!(removed.route, Route::Here(_)) {
            state.notify_peers(|| Notice::LinkClosed(id.clone(), end));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Adds a link, and says whether it is the executor's newest. Older links that end here are closed.
    fn add(&mut self, announcement: Announcement, route: Route) -> bool {
        let links = self
            .open
            .entry((
                announcement.admission.group,
                announcement.target.address.clone(),
            ))
            .or_default();
        let position =
            links.partition_point(|link| link.announcement.number <= announcement.number);
        for older in &links[..position] {
            if let Route::Here(connection) = &older.route {
                connection.close();
            }
        }
        links.insert(
            position,
            Link {
                announcement,
                route,
            },
        );
        position + 1 == links.len()
    }

    fn newest(&self, id: &LinkId) -> Option<&Link> {
        self.open.get(&(id.group, id.address.clone()))?.last()
    }

    fn find(&mut self, id: &LinkId) -> Option<&mut Link> {
        self.open
            .get_mut(&(id.group, id.address.clone()))?
            .iter_mut()
            .rfind(|link| link.announcement.number == id.number)
    }

    /// The connections that end here, without that of the server's own executor.
    fn executors_connections(&self) -> Vec<Arc<Connection>> {
        let here = |link: &Link| match &link.route {
            Route::Here(connection) if link.announcement.target.group_name != Group::LOCAL => {
                Some(connection.clone())
            }
            _ => None,
        };
        self.open.values().flatten().filter_map(here).collect()
    }

    fn notify_peers(&self, notice: impl Fn() -> Notice) {
        self.peers.iter().for_each(|peer| peer.notify(notice()));
    }
}

fn opened(engine: &mut Engine, announcement: Announcement) -> Result<(), OperationError> {
    engine.link_opened(
        announcement.admission,
        announcement.target,
        announcement.number,
        announcement.is_draining,
    )
}
