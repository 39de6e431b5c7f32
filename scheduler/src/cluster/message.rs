//! What servers say to each other. Servers of two releases meet in a rolling upgrade, so a released form may only
//! gain optional fields.

use onbeat_model::{AttemptId, GroupId};
use serde::{Deserialize, Serialize};

use super::command::{Command, Outcome};
use crate::engine::Answer;
use crate::link::{Announcement, Errand, LinkId};
use crate::partition::Partitions;

/// A frame is a JSON array of these. An empty one shows that its sender is alive.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Note(Note),
    Request(u64, Request),
    Response(u64, Response),
}

/// It gets no answer, and is acted on in its order.
#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    LinkOpened(Box<Announcement>),
    LinkDraining(LinkId),
    LinkClosed(LinkId),
    /// The links that close next are being sent to another server.
    LinksMoving,
    /// The sender has announced all the links that it had.
    Introduced,
    Progress {
        group: GroupId,
        attempt: AttemptId,
        percent: u8,
    },
    /// The servers or the partitions have changed.
    Reshuffled,
    /// There are letters, or a seat has come free.
    Posted,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Command(Partitions, Command),
    Relay(LinkId, Errand),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Outcome(Outcome),
    Answers(Vec<Answer>),
}
