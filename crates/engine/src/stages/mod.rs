//! The stages that take a run from its schedule to its end.
//!
//! | Stage | Job |
//! |---|---|
//! | `planner` | Creates runs shortly before their time, moves the cursor, and applies misfire |
//! | `zone_change` | Moves a restored cursor that was worked out under other zone rules |
//! | `holds` | Keeps the runs of a held job waiting, and ends those that a restore has left in doubt |
//! | `admission` | Applies overlap to a run that is due, and lets it start when its turn comes |
//! | `backlog` | Finds room for timers and items, and keeps their windows filled |
//! | `timers` | Turns the timers that are due into runs |
//! | `fan_out` | Starts a run's items, counts their ends, and decides on `then` |
//! | `ahead` | Lets a run go to its executors before its time |
//! | `withdrawal` | Takes back an order that waits in an executor and must not start there |
//! | `assigner`, `router` | Divide a run into shards, and choose an executor for each attempt |
//! | `dispatcher` | Sends the attempts whose assignment is committed |
//! | `reaper` | Enforces timeouts and stops, settles doubt, and declares attempts lost |
//! | `results` | Applies the results that executors report |
//! | `idle_check` | Finds out whether a listening executor's "busy" can be believed |
//! | `completer` | Closes the runs whose attempts have all ended |
//! | `children` | Starts the jobs that wait for a run's end |
//! | `joins` | Keeps the ends that a child with several parents has seen, by chain or by period |

pub(crate) mod admission;
pub(crate) mod ahead;
mod assigner;
pub(crate) mod backlog;
pub(crate) mod children;
pub(crate) mod completer;
pub(crate) mod dispatcher;
pub(crate) mod fan_out;
pub(crate) mod holds;
pub(crate) mod idle_check;
pub(crate) mod joins;
mod occupancy;
pub(crate) mod planner;
pub(crate) mod reaper;
pub(crate) mod results;
pub(crate) mod router;
pub(crate) mod timers;
pub(crate) mod withdrawal;
pub(crate) mod zone_change;
