//! The requests that set up and remove a second factor (TOTP).

use serde::{Deserialize, Serialize};

/// A random seed for an authenticator app. The server does not keep it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SecondFactorSeed {
    /// The seed in Base32, for typing into the app.
    pub seed: String,
    /// The same as an `otpauth:` URI.
    pub uri: String,
    /// That URI as a QR code, in SVG.
    pub qr_code: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SecondFactorDraft {
    #[cfg_attr(feature = "openapi", schema(format = Password))]
    pub password: String,
    /// From 16 to 64 bytes, in Base32.
    pub seed: String,
    /// The six digits that the app shows now, which prove that it has the seed.
    pub code: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SecondFactorRemoval {
    #[cfg_attr(feature = "openapi", schema(format = Password))]
    pub password: String,
}

impl SecondFactorDraft {
    /// Drops the spaces and hyphens by which apps group a code or a seed, and narrows full-width
    /// characters.
    pub fn ungrouped(typed: &str) -> String {
        let mut plain = crate::text::normalize(typed).to_ascii_uppercase();
        plain.retain(|c| !c.is_whitespace() && !matches!(c, '-' | '='));
        plain
    }
}
