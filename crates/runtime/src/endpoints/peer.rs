//! Serves a connection to another server, whichever of the two dialled.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use onbeat_engine::Engine;
use onbeat_model::ServerId;
use onbeat_operations::secret;
use onbeat_protocol::link::write_frame;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use crate::cluster::Cluster;
use crate::commands::CommandHandler;
use crate::engine_handle::EngineHandle;
use crate::engine_sync::EngineSync;
use crate::link_directory::LinkDirectory;
use crate::peer::{Message, Notice, Peer, Request, Response};

const PING_INTERVAL: Duration = Duration::from_millis(250);
/// This is shorter than a lease, so that nothing still waits for a frozen server when it is taken over.
const SILENCE_TIMEOUT: Duration = Duration::from_millis(1250);

/// Proof that a server has brought this server's key.
pub struct PeerPass(pub(crate) ServerId);

#[derive(Clone)]
pub struct PeerEndpoint {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) engine: EngineHandle,
    pub(crate) sync: Arc<EngineSync>,
    pub(crate) links: LinkDirectory,
    pub(crate) commands: Arc<CommandHandler>,
}

impl PeerEndpoint {
    /// Checks the key that a dialling server brought. Only who can read the database knows it, and it lasts as long
    /// as this server's lease.
    pub fn accept(&self, key: &str, id: ServerId) -> Option<PeerPass> {
        let view = self.cluster.view.borrow();
        let member = view.member.as_ref().filter(|_| self.cluster.is_shared());
        secret::matches(member.map(|member| member.key.as_str()), key).then_some(PeerPass(id))
    }

    /// Returns when the connection is over. Each item is the text of one frame.
    pub async fn serve(
        &self,
        PeerPass(id): PeerPass,
        sink: impl Sink<String>,
        frames: impl Stream<Item = String>,
    ) {
        let (peer, outgoing) = Peer::new();
        let _registration = Registration::new(self, id, peer.clone());
        tokio::select! {
            _ = self.read(&peer, frames) => {}
            _ = write(sink, outgoing) => {}
            () = peer.closed() => {}
        }
    }

    async fn read(&self, peer: &Arc<Peer>, frames: impl Stream<Item = String>) -> Option<()> {
        let mut frames = pin!(frames);
        loop {
            let deadline = Instant::now() + SILENCE_TIMEOUT;
            let frame = timeout_at(deadline, frames.next()).await.ok()??;
            // After a freeze a frame is ready at once, with requests that their sender has given up on.
            if Instant::now() >= deadline {
                return None;
            }
            for message in read_frame(&frame)? {
                self.take_message(peer, message);
            }
        }
    }

    fn take_message(&self, peer: &Arc<Peer>, message: Message) {
        match message {
            Message::Notice(notice) => self.take_notice(peer, notice),
            Message::Request(number, request) => {
                tokio::spawn(self.clone().respond(peer.clone(), number, request));
            }
            Message::Response(number, response) => peer.take_response(number, response),
        }
    }

    fn take_notice(&self, peer: &Arc<Peer>, notice: Notice) {
        match notice {
            Notice::LinkOpened(announcement) => self.links.opened_at(peer, *announcement),
            Notice::LinkDraining(link) => self.links.draining(&link),
            Notice::LinkClosed(link, end) => self.links.closed(&link, end),
            Notice::LinksMoving => self.engine.send(Engine::links_are_moving),
            Notice::LinksAnnounced => {
                peer.set_links_announced();
                self.cluster.wake_balancer.notify_one();
                // An executor may have registered while the two servers were not connected.
                let sync = self.sync.clone();
                tokio::spawn(async move {
                    let reload =
                        |sync: Arc<EngineSync>| async move { sync.reload_executors(None).await };
                    _ = sync.for_request(reload).await;
                });
            }
            Notice::Update(group, attempt, update) => {
                self.engine
                    .send(move |engine| engine.update(group, attempt, update));
            }
            Notice::MembershipChanged => self.cluster.wake_balancer.notify_one(),
            Notice::InboxChanged => self.cluster.wake_inbox.notify_one(),
        }
    }

    async fn respond(self, peer: Arc<Peer>, number: u64, request: Request) {
        let response = match request {
            Request::Command(partitions, command) => {
                Response::Command(self.commands.handle(partitions, command).await)
            }
            Request::Relay(link, call) => Response::Answers(self.links.relay(&link, call).await),
        };
        peer.respond(number, response);
    }
}

/// Leaves out the messages that cannot be read, so that they hold up no others. A request among them gets no
/// response, and its sender gives up on it. Gives `None` if the frame is not a list at all.
fn read_frame(frame: &str) -> Option<Vec<Message>> {
    if let Ok(messages) = serde_json::from_str(frame) {
        return Some(messages);
    }
    // A message may hold a token, so its text is not logged.
    tracing::warn!(
        "another server has sent a message that this release cannot read; it is ignored"
    );
    let messages: Vec<&RawValue> = serde_json::from_str(frame).ok()?;
    Some(
        messages
            .iter()
            .filter_map(|message| serde_json::from_str(message.get()).ok())
            .collect(),
    )
}

async fn write(
    sink: impl Sink<String>,
    mut messages: mpsc::UnboundedReceiver<Message>,
) -> Option<()> {
    let mut sink = pin!(sink);
    loop {
        // When there is no message in time, the frame is empty, and serves as a ping.
        let first = timeout(PING_INTERVAL, messages.recv()).await.ok().flatten();
        let frame = write_frame(
            first
                .into_iter()
                .chain(std::iter::from_fn(|| messages.try_recv().ok())),
        );
        sink.send(frame).await.ok()?;
    }
}

/// Keeps a peer in the cluster's view and in the link directory for as long as it is served, however that ends.
struct Registration<'a> {
    endpoint: &'a PeerEndpoint,
    peer: Arc<Peer>,
}

impl<'a> Registration<'a> {
    fn new(endpoint: &'a PeerEndpoint, id: ServerId, peer: Arc<Peer>) -> Self {
        endpoint.cluster.view.send_modify(|view| {
            if let Some(earlier) = view.peers.insert(id, peer.clone()) {
                earlier.close();
            }
        });
        endpoint.links.add_peer(&peer);
        Self { endpoint, peer }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let Self { endpoint, peer } = self;
        peer.close();
        endpoint.links.remove_peer(peer);
        endpoint
            .cluster
            .view
            .send_modify(|view| view.peers.retain(|_, other| !Arc::ptr_eq(other, peer)));
        endpoint.cluster.wake_balancer.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_cannot_be_read_holds_up_no_other_in_its_frame() {
        let frame = r#"[{"Notice": "LinksMoving"}, {"Notice": "FromTheFuture"}, {"Notice": "InboxChanged"}]"#;
        let messages = read_frame(frame).unwrap();
        assert!(matches!(
            messages[..],
            [
                Message::Notice(Notice::LinksMoving),
                Message::Notice(Notice::InboxChanged)
            ]
        ));
    }
}
