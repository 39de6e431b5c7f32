//! Scripts and commands: work that runs as a tree of processes.

mod encoded_masks;
mod environment;
mod interpreters;
mod items_file;
#[cfg(target_os = "linux")]
mod linux;
pub(crate) mod output_encoding;
mod output_reader;
mod private_folder;
mod supervisor;
#[cfg(unix)]
mod survivors;
mod timeouts;
#[cfg(unix)]
#[path = "unix.rs"]
mod tree;
#[cfg(windows)]
#[path = "windows.rs"]
mod tree;

#[cfg(unix)]
mod watchdog;

pub(crate) use self::environment::Environment;
pub(crate) use self::interpreters::Interpreters;
#[cfg(feature = "standalone")]
pub(crate) use self::supervisor::{Leftovers, Supervision, supervise};
pub(crate) use self::timeouts::KILL_DELAY;
