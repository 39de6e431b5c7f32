//! Reads a person's name and groups from claims, wherever a provider puts them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The claims that the standard does not define.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl openidconnect::AdditionalClaims for OtherClaims {}

/// The claims of the ID token and those of the userinfo endpoint. Those that were added first count.
#[derive(Default)]
pub struct Claims(Vec<Value>);

impl Claims {
    pub fn add(&mut self, claims: &impl Serialize) {
        self.0.extend(serde_json::to_value(claims).ok());
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path)?
            .as_str()
            .filter(|text| !text.trim().is_empty())
    }

    /// Reads a list of names, a single name, or an object whose keys are the names.
    pub fn names(&self, path: &str) -> Option<Vec<String>> {
        match self.get(path)? {
            Value::Array(names) => Some(
                names
                    .iter()
                    .filter_map(Value::as_str)
                    .map(str::to_owned)
                    .collect(),
            ),
            Value::String(name) => Some(vec![name.clone()]),
            Value::Object(names) => Some(names.keys().cloned().collect()),
            _ => None,
        }
    }

    /// Whether the claim has been replaced by a link, as Entra ID does for more than 200 groups.
    pub fn is_distributed(&self, claim: &str) -> bool {
        self.get("_claim_names")
            .is_some_and(|names| names.get(claim).is_some())
    }

    fn get(&self, path: &str) -> Option<&Value> {
        self.0.iter().find_map(|claims| find(claims, path))
    }
}

/// A dot leads into an object, but may also be part of a key, as in `https://example.com/groups`.
fn find<'a>(claims: &'a Value, path: &str) -> Option<&'a Value> {
    let nested = || {
        path.match_indices('.').find_map(|(dot, _)| {
            let (key, rest) = path.split_at_checked(dot)?;
            find(claims.get(key)?, rest.strip_prefix('.')?)
        })
    };
    claims.get(path).or_else(nested)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn groups_are_found_in_the_shapes_that_providers_use() {
        let mut claims = Claims::default();
        claims.add(&json!({
            "groups": ["ops"],
            "role": "ops",
            "https://example.com/groups": ["ops"],
            "realm_access": {"roles": ["ops"]},
            "resource_access": {"jobs.example.com": {"roles": ["ops"]}},
        }));
        claims.add(&json!({"groups": ["other"], "roles": {"ops": {}}}));
        for path in [
            "groups",
            "role",
            "roles",
            "https://example.com/groups",
            "realm_access.roles",
            "resource_access.jobs.example.com.roles",
        ] {
            assert_eq!(claims.names(path).unwrap(), ["ops"], "{path}");
        }
        assert_eq!(claims.names("realm_access.groups"), None);
    }
}
