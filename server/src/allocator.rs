//! Runs are made on one thread and stored from another, which cost glibc's allocator a fifth of the server's time.

use mimalloc::sys::mi_option_purge_delay;
use mimalloc::{MiMalloc, option_get, option_set};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Meanwhile, memory that is freed goes back to the system at once. That is too slow for what recurs every second.
pub async fn frugally<T>(work: impl Future<Output = T>) -> T {
    let usual = option_get(mi_option_purge_delay);
    option_set(mi_option_purge_delay, 0);
    let outcome = work.await;
    option_set(mi_option_purge_delay, usual);
    outcome
}
