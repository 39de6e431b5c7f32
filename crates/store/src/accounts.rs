//! Users' accounts.

use onbeat_model::{UserId, name_key};
use onbeat_records::AccountRecord;
use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder,
};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::{decode_all, decode_one};
use crate::stored::{Decoded, decode, encode};
use crate::tables::{account, api_token};

/// Lists the accounts by name.
pub async fn all(db: &impl Db) -> Result<Vec<AccountRecord>> {
    let rows = account::Entity::find()
        .order_by_asc(account::Column::NameKey)
        .all(db)
        .await?;
    decode_all(db, &rows, from_row)
}

/// Whether there is any account, readable or not.
pub async fn any(db: &impl Db) -> Result<bool> {
    Ok(account::Entity::find().one(db).await?.is_some())
}

pub async fn get(db: &impl Db, id: UserId) -> Result<Option<AccountRecord>> {
    let row = account::Entity::find_by_id(id.0).one(db).await?;
    decode_one(db, row, from_row)
}

pub async fn by_name(db: &impl Db, name: &str) -> Result<Option<AccountRecord>> {
    let row = account::Entity::find()
        .filter(account::Column::NameKey.eq(name_key(name)))
        .one(db)
        .await?;
    decode_one(db, row, from_row)
}

/// Inserts an account, and sets its id.
pub async fn insert(db: &impl Db, record: &mut AccountRecord) -> Result<()> {
    let row = account::ActiveModel {
        id: ActiveValue::NotSet,
        ..to_row(record).into_active_model()
    };
    record.id = UserId(account::Entity::insert(row).exec(db).await?.last_insert_id);
    Ok(())
}

pub async fn update(db: &impl Db, record: &AccountRecord) -> Result<()> {
    let row = to_row(record).into_active_model().reset_all();
    account::Entity::update_many()
        .set(row)
        .filter(account::Column::Id.eq(record.id.0))
        .exec(db)
        .await?;
    Ok(())
}

pub async fn delete(db: &impl Db, id: UserId) -> Result<()> {
    api_token::Entity::delete_many()
        .filter(api_token::Column::AccountId.eq(id.0))
        .exec(db)
        .await?;
    account::Entity::delete_by_id(id.0).exec(db).await?;
    Ok(())
}

pub(crate) fn from_row(row: &account::Model) -> Decoded<AccountRecord> {
    let account::Model {
        id,
        name,
        password_hash,
        epoch,
        enabled,
        admin,
        grants,
        revision,
        name_key: _,
    } = row.clone();
    Ok(AccountRecord {
        id: UserId(id),
        name,
        password_hash,
        epoch,
        enabled,
        admin,
        grants: decode("grants", &grants)?,
        revision,
    })
}

fn to_row(record: &AccountRecord) -> account::Model {
    let AccountRecord {
        id,
        name,
        password_hash,
        epoch,
        enabled,
        admin,
        grants,
        revision,
    } = record.clone();
    account::Model {
        id: id.0,
        name_key: name_key(&name),
        name,
        password_hash,
        epoch,
        enabled,
        admin,
        grants: encode(&grants),
        revision,
    }
}
