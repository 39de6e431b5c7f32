//! The channels to which alarms are sent.

use onbeat_model::name_key;
use onbeat_records::ChannelRecord;
use sea_orm::{EntityTrait, QueryOrder};

use crate::bulk;
use crate::connection::Db;
use crate::error::Result;
use crate::reading::{decode_all, decode_one};
use crate::stored::{Decoded, decode, encode};
use crate::tables::channel;

/// Lists the channels by name.
pub async fn all(db: &impl Db) -> Result<Vec<ChannelRecord>> {
    let rows = channel::Entity::find()
        .order_by_asc(channel::Column::NameKey)
        .all(db)
        .await?;
    decode_all(db, &rows, |row| from_row(db, row))
}

pub async fn get(db: &impl Db, name: &str) -> Result<Option<ChannelRecord>> {
    let row = channel::Entity::find_by_id(name_key(name)).one(db).await?;
    decode_one(db, row, |row| from_row(db, row))
}

pub async fn save(db: &impl Db, record: &ChannelRecord) -> Result<()> {
    let row = channel::Model {
        name_key: name_key(&record.spec.name),
        settings: db.cipher().seal(&encode(record)),
    };
    bulk::upsert::<channel::Entity>(db, vec![row], &[channel::Column::Settings]).await
}

pub async fn delete(db: &impl Db, name: &str) -> Result<()> {
    channel::Entity::delete_by_id(name_key(name))
        .exec(db)
        .await?;
    Ok(())
}

fn from_row(db: &impl Db, row: &channel::Model) -> Decoded<ChannelRecord> {
    decode("settings", &db.cipher().open("settings", &row.settings)?)
}
