//! Users' accounts.

use onbeat_model::{UserId, name_key};
use onbeat_records::{AccountRecord, SecondFactorRecord, fingerprint};
use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder,
};

use crate::connection::{Db, Strict};
use crate::error::Result;
use crate::reading::{decode_all, decode_one, skip_unreadable_at};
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

pub async fn by_subject(
    db: &impl Db,
    issuer: &str,
    subject: &str,
) -> Result<Option<AccountRecord>> {
    let row = account::Entity::find()
        .filter(account::Column::DirectoryKey.eq(directory_key(issuer, subject)))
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

/// Reading an account opens nothing, since `reset-password` may have no key.
pub fn open_refresh_token(db: &impl Db, account: &AccountRecord) -> Result<Option<String>> {
    open(
        db,
        account.id,
        "refresh_token",
        account.sealed_refresh_token.as_deref(),
    )
}

pub fn open_second_factor_seed(db: &impl Db, account: &AccountRecord) -> Result<Option<String>> {
    let sealed = account
        .second_factor
        .as_ref()
        .map(|factor| factor.sealed_seed.as_str());
    open(db, account.id, "totp_seed", sealed)
}

fn open(db: &impl Db, id: UserId, column: &str, sealed: Option<&str>) -> Result<Option<String>> {
    let Some(sealed) = sealed else {
        return Ok(None);
    };
    let opened = db.cipher().open(column, sealed).map(String::from);
    skip_unreadable_at(&Strict(db), account::Column::Id, id.0, opened)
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
        directory_key: _,
        directory,
        refresh_token,
        totp_seed,
        totp_tries,
    } = row.clone();
    let second_factor = match totp_seed {
        Some(sealed_seed) => Some(SecondFactorRecord {
            sealed_seed,
            tries: decode("totp_tries", &totp_tries.unwrap_or_default())?,
        }),
        None => None,
    };
    Ok(AccountRecord {
        id: UserId(id),
        name,
        password_hash,
        epoch,
        enabled,
        admin,
        grants: decode("grants", &grants)?,
        revision,
        directory: directory
            .map(|json| decode("directory", &json))
            .transpose()?,
        sealed_refresh_token: refresh_token,
        second_factor,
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
        directory,
        sealed_refresh_token,
        second_factor,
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
        directory_key: directory
            .as_ref()
            .map(|entry| directory_key(&entry.issuer, &entry.subject)),
        directory: directory.as_ref().map(encode),
        refresh_token: sealed_refresh_token,
        totp_tries: second_factor.as_ref().map(|factor| encode(&factor.tries)),
        totp_seed: second_factor.map(|factor| factor.sealed_seed),
    }
}

/// An issuer is a URL, so no line break is part of it.
fn directory_key(issuer: &str, subject: &str) -> String {
    fingerprint(&format!("{issuer}\n{subject}"))
}
