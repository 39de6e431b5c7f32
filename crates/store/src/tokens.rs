//! Personal API tokens, of which only fingerprints are stored.

use std::collections::HashMap;

use onbeat_model::{TokenId, UserId};
use onbeat_records::{AccountRecord, TokenRecord, fingerprint};
use sea_orm::ActiveValue::{NotSet, Set};
use sea_orm::{ColumnTrait, EntityTrait, JoinType, QueryFilter, QueryOrder, QuerySelect};

use crate::accounts;
use crate::connection::Db;
use crate::error::Result;
use crate::reading::{decode_all, decode_one};
use crate::sql::padded;
use crate::stored::{Decoded, decode, encode, millis, parse_word, to_time};
use crate::tables::{account, api_token};

/// Lists a user's tokens, the oldest first.
pub async fn of(db: &impl Db, owner: UserId) -> Result<Vec<TokenRecord>> {
    let query = api_token::Entity::find().filter(api_token::Column::AccountId.eq(owner.0));
    let rows = query.order_by_asc(api_token::Column::Id).all(db).await?;
    decode_all(db, &rows, from_row)
}

/// Finds tokens by their values, each with its owner. It fails if one of them cannot be read.
pub async fn with_owners(
    db: &impl Db,
    values: Vec<String>,
) -> Result<HashMap<String, (TokenRecord, AccountRecord)>> {
    let mut values: HashMap<_, _> = values
        .into_iter()
        .map(|value| (fingerprint(&value), value))
        .collect();
    let owner = api_token::Entity::belongs_to(account::Entity)
        .from(api_token::Column::AccountId)
        .to(account::Column::Id);
    let rows = api_token::Entity::find()
        .filter(api_token::Column::TokenHash.is_in(padded(values.keys())))
        .join(JoinType::InnerJoin, owner.into())
        .select_also(account::Entity)
        .all(db)
        .await?;
    let mut found = HashMap::new();
    for (token, owner) in rows {
        let value = values.remove(&token.token_hash);
        let token = decode_one(db, Some(token), from_row)?;
        let owner = decode_one(db, owner, accounts::from_row)?;
        found.extend(value.zip(token.zip(owner)));
    }
    Ok(found)
}

/// Inserts a token, and sets its id.
pub async fn insert(db: &impl Db, record: &mut TokenRecord, value: &str) -> Result<()> {
    let row = api_token::ActiveModel {
        id: NotSet,
        account_id: Set(record.owner.0),
        name: Set(record.name.clone()),
        token_hash: Set(fingerprint(value)),
        scope: Set(record.scope.to_string()),
        limited_to: Set(encode(&record.groups)),
        created_at: Set(millis(record.created_at)),
        expires_at: Set(millis(record.expires_at)),
    };
    record.id = TokenId(
        api_token::Entity::insert(row)
            .exec(db)
            .await?
            .last_insert_id,
    );
    Ok(())
}

pub async fn delete(db: &impl Db, id: TokenId) -> Result<()> {
    api_token::Entity::delete_by_id(id.0).exec(db).await?;
    Ok(())
}

fn from_row(row: &api_token::Model) -> Decoded<TokenRecord> {
    Ok(TokenRecord {
        id: TokenId(row.id),
        owner: UserId(row.account_id),
        name: row.name.clone(),
        scope: parse_word("scope", &row.scope)?,
        groups: decode("limited_to", &row.limited_to)?,
        created_at: to_time(row.created_at)?,
        expires_at: to_time(row.expires_at)?,
    })
}
