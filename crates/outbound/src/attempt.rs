//! The attempt for which a call is made.

use onbeat_protocol::link::Masker;

/// What a call takes from its attempt.
#[derive(Clone, Debug, Default)]
pub struct CallAttempt<'a> {
    /// The key goes out as `Idempotency-Key`, unless it is empty or the call sets that header.
    pub idempotency_key: &'a str,
    /// This goes out as `traceparent`, unless the call sets that header.
    pub traceparent: Option<&'a str>,
    /// The masks of the attempt's secrets. None of them is in the outcome, and a call with one in its URL or body
    /// follows no redirect to another origin.
    pub masker: Masker,
    /// Whether the reply gives a fan-out its items. The call then fails if an item holds a secret.
    pub lists_items: bool,
}
