//! The messages between servers.
//!
//! Only servers of one format meet, but they may be of two releases. So within a format, a message may gain only
//! optional fields.

use onbeat_engine::{Answer, LinkEnd};
use onbeat_model::{AttemptId, GroupId, OperationError};
use onbeat_records::Effects;
use onbeat_records::{Command, Partitions, Update};
use onbeat_store::StoreError;
use serde::{Deserialize, Serialize};

use crate::link::{Announcement, LinkId, RelayedCall};

/// A frame is a JSON array of messages. An empty frame shows that its sender is alive.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    Notice(Notice),
    /// A request and its response carry the same number.
    Request(u64, Request),
    Response(u64, Response),
}

/// Notices get no response, and are acted on in the order in which they were sent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Notice {
    LinkOpened(Box<Announcement>),
    LinkDraining(LinkId),
    LinkClosed(LinkId, LinkEnd),
    /// The links that close next are being sent to another server.
    LinksMoving,
    /// The sender has announced all the links that it had when the connection opened.
    LinksAnnounced,
    Update(GroupId, AttemptId, Update),
    /// The servers, or the owners of the partitions, have changed.
    MembershipChanged,
    /// There are partition messages to read, or a group permit has been released.
    InboxChanged,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Command(Partitions, Command),
    Relay(LinkId, RelayedCall),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Command(CommandResult),
    Answers(Vec<Answer>),
}

pub(crate) type CommandResult = Result<Effects, CommandError>;

#[derive(Serialize, Deserialize)]
pub(crate) enum CommandError {
    /// Nothing was done, because the server does not hold the partitions.
    NotOwner,
    Operation(OperationError),
}

impl From<OperationError> for CommandError {
    fn from(error: OperationError) -> Self {
        Self::Operation(error)
    }
}

impl From<StoreError> for CommandError {
    fn from(error: StoreError) -> Self {
        Self::Operation(error.into())
    }
}
