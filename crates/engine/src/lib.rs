//! Onbeat's scheduling engine: a state machine with no I/O and no clock of its own.
//!
//! The engine holds the jobs and open runs of its server's partitions. A driver gives it the time
//! and events, and takes from it a batch to commit and calls to make. The response to every event
//! is the same: the engine *advances* the job, which means that it looks at where the job stands,
//! does what is due, and notes when to look again.
//!
//! Start reading at `Engine::advance`. A module uses only modules from the rows below its own:
//!
//! | Module | Job |
//! |---|---|
//! | `engine` | [`Engine`] and all of its methods |
//! | `stages` | The stages that take a run from its schedule to its end |
//! | `alarms` | Opens and ends the alarms of jobs and groups |
//! | `runs`, `tasks` | Creates, stops and ends runs and attempts, and keeps each run's task |
//! | `executors`, `permits` | Executors' liveness and capacity, and groups' concurrency caps |
//! | `step` | The state that lasts for one pass over one job |
//! | `state` | The state that lasts as long as the engine |
//! | `call`, `decide` | Calls to executors, and decisions as pure functions |
//! | `order` | The content of a request to run an attempt |

mod alarms;
mod call;
mod decide;
mod engine;
mod executors;
mod order;
mod permits;
mod runs;
mod stages;
mod state;
mod step;
mod tasks;

pub use call::{Answer, Call, CallKind, Delivery, Finding, LinkEnd, Presence};
pub use engine::{Engine, Reported, StoredTimers};
pub use executors::log_copies::LogCopy;
pub use order::Order;
pub use state::{Limits, PermitRequest, ReadMark, WorkRead};
