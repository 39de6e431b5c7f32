//! A group's secrets. No reply holds a value.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::text::{normalize, trim};
use crate::{InputError, Time, input, limits};

/// A shorter value would be masked wherever it occurs by chance.
const MIN_VALUE_LENGTH: usize = 4;
const MAX_VALUE_LENGTH: usize = 16_384;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct GroupSecret {
    pub name: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub updated_at: Time,
    pub updated_by: String,
    /// The names of the first 20 jobs that name the secret.
    pub jobs: Vec<String>,
}

impl GroupSecret {
    /// Accepts a name that a script's variable can have, and that is none of Onbeat's own.
    pub fn validate_name(given: &str) -> Result<String, InputError> {
        let name = input::name(&normalize(given), limits::SEGMENT)?;
        let upper = name.to_ascii_uppercase();
        let is_variable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !name.starts_with(|c: char| c.is_ascii_digit());
        if !is_variable || upper.starts_with("ONBEAT_") || upper == "TRACEPARENT" {
            return Err(InputError::BadSecretName);
        }
        Ok(name)
    }
}

/// The type is not `Debug`, so that no value can slip into a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"value": "correct horse battery"}))))]
pub struct SecretDraft {
    /// Write-only. It is kept exactly as given, and may have several lines.
    #[cfg_attr(feature = "openapi", schema(format = Password, min_length = 4, max_length = 16384))]
    #[serde(deserialize_with = "text_without_quoting")]
    pub value: String,
}

/// Serde's own error would repeat a number that was meant as the value.
fn text_without_quoting<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map_err(|_| D::Error::custom("expected a text, in quotes"))
}

impl SecretDraft {
    pub fn validate(&self) -> Result<String, InputError> {
        let value = input::text(&self.value, MAX_VALUE_LENGTH)?;
        if trim(&value).chars().count() < MIN_VALUE_LENGTH {
            return Err(InputError::TooShort {
                min: MIN_VALUE_LENGTH,
            });
        }
        // No variable can hold this character.
        if value.contains('\0') {
            return Err(InputError::BadCharacter { character: '\0' });
        }
        Ok(value)
    }
}
