//! The items of a fan-out, and how far a run has got with them.

use crate::job::params;
use crate::{InputError, input, validate_key};
use onbeat_protocol::link;
use serde::{Deserialize, Serialize};

use super::{Attempt, Reason};
use crate::keyword::keyword;
use crate::page::page_size;
use crate::{Diagnosis, FieldError, Time};

keyword! {
    /// An item's state is that of its last attempt. The order is that of a list.
    pub enum ItemState {
        /// The last attempt failed, timed out or was lost.
        Failed,
        /// The item is under way, or waits for a retry.
        Running,
        #[strum(to_string = "pending", serialize = "queued")]
        Pending,
        /// The run was stopped before the item could end.
        Cancelled,
        Succeeded,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Item {
    pub key: String,
    pub params: String,
    pub state: ItemState,
    /// The message of the attempt that ended the item, or its `reason` in English.
    pub message: String,
    /// `message` as a `code` with values, if its words are Onbeat's and not the handler's.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub diagnosis: Option<Box<Diagnosis>>,
    pub reason: Option<Reason>,
    pub attempts: Vec<Attempt>,
}

/// How far a run has got with its items. A rerun of failed items counts only those.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FanOutProgress {
    pub total: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub cancelled: u32,
    /// The items that are pending or running.
    pub open: u32,
    /// The first task has not ended, so `total` may still grow.
    pub listing: bool,
    /// The items that had succeeded in the runs which this one repeats.
    pub succeeded_earlier: u32,
    /// When the first item was sent.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub began_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct ItemFilter {
    /// If absent, all items are listed, the failed ones first.
    pub state: Option<ItemState>,
    /// Finds the one item that has this key.
    pub key: Option<String>,
    /// Up to 1,000; 100 if absent.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<i64>,
}

impl ItemFilter {
    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }
}

/// Validates the item at `index` in a list. Its parameters are data, so no placeholder in them is checked.
pub fn validate_item(index: usize, item: link::Item) -> Result<link::Item, FieldError> {
    let at = |field| move |error: InputError| error.at(format!("items[{index}].{field}"));
    Ok(link::Item {
        key: validate_key(&item.key).map_err(at("key"))?,
        params: input::text(&item.params, params::MAX_LENGTH).map_err(at("params"))?,
    })
}
