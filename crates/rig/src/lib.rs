//! Real databases, clusters and faults for Onbeat's tests. The crate knows the server only as a program.
//!
//! Everything that this crate starts listens on loopback, apart from XXL-JOB's executor, and ends with its owner.

mod api;
mod checker;
mod clock;
mod database;
mod executors;
mod faults;
pub mod fixture;
pub mod hostile;
mod kind;
mod linked_executor;
mod load;
mod process;
mod proxy;
mod round;
mod scratch;
mod site;
mod storage;
mod submitted;
mod testbed;
pub mod timing;

pub use api::Api;
pub use checker::{Breach, Tally, Verdict, check};
pub use clock::{FakedClock, PostgresClock, faketime_library};
pub use database::{DatabaseServer, Disk, open_folder};
pub use executors::{Executors, Start};
pub use kind::Kind;
pub use load::Load;
pub use process::{Process, eventually, free_port};
pub use proxy::{Flow, HeldCommit, Proxy};
pub use round::{Report, Round};
pub use scratch::{Scratch, connect, execute};
pub use site::{Data, Node, Site};
pub use storage::Storage;
pub use testbed::{Programs, Testbed};
