//! The secrets that come with an order.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Only an executor that [announces the ability](super::Hello::secrets) is sent any.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// The value of each of the job's secrets, by its name.
    pub values: BTreeMap<String, String>,
    /// The texts to replace by `***` in all that is said of the attempt. None is empty, or has a line break.
    pub masks: Vec<String>,
}

impl Secrets {
    /// Whether the job has no secret.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}
