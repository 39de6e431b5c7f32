//! Goes through a fan-out's items in pages, by descending key.

use onbeat_model::RunId;
use onbeat_records::WorkOwner;
use sea_orm::{ColumnTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};

use crate::connection::Db;
use crate::error::Result;
use crate::tables::work::{Column, Entity};
use crate::work;

/// A cursor names a page by the key above it, so every page must have the same size.
pub(super) const ITEMS_PER_PAGE: u64 = 500;

pub(super) struct ItemPage {
    pub items: Select<Entity>,
    /// The page's lowest key, if there may be a page below it.
    pub next_below: Option<String>,
}

/// Finds the bounds of the page below a key. No key is empty, so that stands for the first page.
pub(super) async fn below(db: &impl Db, run: RunId, key: &str) -> Result<ItemPage> {
    let key = Some(key).filter(|key| !key.is_empty());
    let rest = work::of_owner(WorkOwner::Items(run))
        .apply_if(key, |items, key| items.filter(Column::WorkKey.lt(key)))
        .order_by_desc(Column::WorkKey);
    let lowest: Option<String> = rest
        .clone()
        .select_only()
        .column(Column::WorkKey)
        .offset(ITEMS_PER_PAGE - 1)
        .into_tuple()
        .one(db)
        .await?;
    Ok(ItemPage {
        items: rest.apply_if(lowest.clone(), |items, key| {
            items.filter(Column::WorkKey.gte(key))
        }),
        next_below: lowest,
    })
}
