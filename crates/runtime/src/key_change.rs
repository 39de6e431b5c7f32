//! Moves a running cluster to this server's secret key, once the last server with another has gone.

use std::time::Duration;

use onbeat_store::{KeyChange, Store};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Returns once the installation uses this server's key, which is usually so from the start.
pub(crate) async fn run(store: Store) {
    let mut has_said_why = false;
    while store.cipher().current_key_id().is_some() {
        match store.change_key().await {
            Ok(KeyChange::Done) => return,
            Ok(KeyChange::AwaitsOtherServers) if !has_said_why => {
                has_said_why = true;
                tracing::warn!(
                    "ONBEAT_SECRET_KEY is not in use yet; it will be once every server has been started with it"
                );
            }
            Ok(KeyChange::AwaitsOtherServers) => {}
            Err(error) => tracing::debug!(%error, "the change of keys is tried again"),
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}
