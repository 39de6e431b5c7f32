//! An item that a first task emits.

use onbeat_protocol::link;
use serde::Serialize;

use crate::requests::RequestError;

/// One part of a fan-out's work, for [`Run::emit`](crate::Run::emit).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// Tells the item from the run's others: one line of up to 256 characters.
    pub key: String,
    /// The parameters of the item's task: up to 65,536 characters.
    pub params: String,
    /// Why a value could not be written as JSON.
    json_error: Option<String>,
}

impl Item {
    /// An item with these parameters.
    pub fn new(key: impl Into<String>, params: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            params: params.into(),
            json_error: None,
        }
    }

    /// An item whose parameters are this value as JSON, for [`Run::params_as`](crate::Run::params_as).
    ///
    /// If JSON cannot hold the value, emitting the item fails.
    pub fn json(key: impl Into<String>, params: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_string(params) {
            Ok(json) => Self::new(key, json),
            Err(error) => Self {
                json_error: Some(error.to_string()),
                ..Self::new(key, "")
            },
        }
    }

    pub(crate) fn into_request(self) -> Result<link::Item, RequestError> {
        match self.json_error {
            Some(reason) => Err(RequestError::not_json(&self.key, &reason)),
            None => Ok(link::Item {
                key: self.key,
                params: self.params,
            }),
        }
    }
}
