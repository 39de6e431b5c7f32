//! The servers of a cluster, and their leases.
//!
//! A lease ends when its row is deleted. Renewing and deleting are single statements on that row,
//! so the database decides between them, and no server can freeze while it has the row locked.

use std::time::Duration;

use onbeat_model::{ServerId, ServerState, Time};
use onbeat_records::{Contact, Health, ServerRecord};
use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{
    ActiveValue, ColumnTrait, ConnectionTrait, DbBackend, DbErr, EntityTrait, IntoActiveModel,
    PaginatorTrait, QueryFilter, QueryOrder,
};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::skip_unreadable;
use crate::stored::{decode, encode, millis, parse_word, to_time};
use crate::tables::member::{ActiveModel, Column, Entity, Model};

/// The members that have this release's format, the oldest first.
pub async fn all(db: &impl Db) -> Result<Vec<ServerRecord>> {
    let rows = Entity::find()
        .filter(Column::Barred.eq(false))
        .order_by_asc(Column::Id)
        .all(db)
        .await?;
    rows.iter().map(|row| from_row(db, row)).collect()
}

/// A member that was left out would be taken for gone, and would lose its partitions while it still
/// works on them. So each column that cannot be read gets a stand-in.
fn from_row(db: &impl Db, row: &Model) -> Result<ServerRecord> {
    let state = skip_unreadable(db, row, parse_word("state", &row.state))?;
    let expires_at = skip_unreadable(db, row, to_time(row.expires_at))?;
    let contact = skip_unreadable(
        db,
        row,
        db.cipher()
            .open("contact", &row.contact)
            .and_then(|json| decode("contact", &json)),
    )?;
    let health = skip_unreadable(db, row, decode("health", &row.health))?;
    Ok(ServerRecord {
        id: ServerId(row.id),
        state: state.unwrap_or(ServerState::Joining),
        // This only makes the balancer call `delete_if_expired`, in which the database decides.
        expires_at: expires_at.unwrap_or(Time::UNIX_EPOCH),
        contact: contact.unwrap_or_else(|| Contact {
            name: format!("server {}", row.id),
            version: String::new(),
            zone_rules: String::new(),
            url: String::new(),
            key: String::new(),
            secret_key_id: None,
            joined_at: Time::UNIX_EPOCH,
        }),
        health: health.unwrap_or_default(),
    })
}

pub async fn insert(db: &impl Db, contact: &Contact, expires_at: Time) -> Result<ServerId> {
    let row = Model {
        id: 0,
        state: ServerState::Joining.to_string(),
        expires_at: millis(expires_at),
        contact: db.cipher().seal(&encode(contact)),
        health: encode(&Health::default()),
        barred: false,
    };
    let row = ActiveModel {
        id: ActiveValue::NotSet,
        ..row.into_active_model()
    };
    Ok(ServerId(Entity::insert(row).exec(db).await?.last_insert_id))
}

/// Says whether the lease was renewed. It is not if it has been ended, or an upgrade has barred the
/// server.
pub async fn renew(db: &impl Db, id: ServerId, lease: Duration, health: &Health) -> Result<bool> {
    let renewal = Entity::update_many()
        .col_expr(
            Column::ExpiresAt,
            clock(db, 1000).add(lease.as_millis() as i64),
        )
        .col_expr(Column::Health, Expr::value(encode(health)));
    Ok(renewal
        .filter(Column::Id.eq(id.0))
        .filter(Column::Barred.eq(false))
        .exec(db)
        .await?
        .rows_affected
        == 1)
}

pub async fn set_state(db: &impl Db, id: ServerId, state: ServerState) -> Result<()> {
    let change = Entity::update_many().col_expr(Column::State, Expr::value(state.as_str()));
    change.filter(Column::Id.eq(id.0)).exec(db).await?;
    Ok(())
}

/// Ends a lease if it has run out on the database's clock, and says whether it has.
pub async fn delete_if_expired(db: &impl Db, id: ServerId) -> Result<bool> {
    let expired =
        Entity::delete_by_id(id.0).filter(Expr::col(Column::ExpiresAt).lte(clock(db, 1000)));
    Ok(expired.exec(db).await?.rows_affected == 1)
}

/// Ends a lease that was renewed before the database's clock was set back, and says whether it has.
/// Such a lease would last for longer than twice `lease` from now.
pub async fn delete_if_misdated(db: &impl Db, id: ServerId, lease: Duration) -> Result<bool> {
    let latest = clock(db, 1000).add(2 * lease.as_millis() as i64);
    let misdated = Entity::delete_by_id(id.0).filter(Expr::col(Column::ExpiresAt).gt(latest));
    Ok(misdated.exec(db).await?.rows_affected == 1)
}

/// Ends the leases of barred servers that have run out, and says how many barred servers still have
/// one.
pub(crate) async fn remove_expired_barred(db: &impl ConnectionTrait) -> Result<u64> {
    let barred = Column::Barred.eq(true);
    Entity::delete_many()
        .filter(barred.clone())
        .filter(Expr::col(Column::ExpiresAt).lte(clock(db, 1000)))
        .exec(db)
        .await?;
    Ok(Entity::find().filter(barred).count(db).await?)
}

pub async fn delete(db: &impl Db, id: ServerId) -> Result<()> {
    Entity::delete_by_id(id.0).exec(db).await?;
    Ok(())
}

pub async fn delete_all(db: &impl Db) -> Result<()> {
    Entity::delete_many().exec(db).await?;
    Ok(())
}

/// The time on the database's clock.
pub async fn now(db: &impl Db) -> Result<Time> {
    let row = db
        .query_one(Query::select().expr(clock(db, 1_000_000)))
        .await?;
    let micros = row.map(|row| row.try_get_by_index(0)).transpose()?;
    micros
        .and_then(Time::from_timestamp_micros)
        .ok_or_else(|| DbErr::Custom("the database did not tell the time".to_owned()).into())
}

/// Unix time, in parts of a second. It depends neither on a time zone nor on when the transaction
/// began.
fn clock(db: &impl ConnectionTrait, parts: u32) -> Expr {
    Expr::cust(match db.get_database_backend() {
        DbBackend::MySql => {
            format!(
                "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV {}",
                1_000_000 / parts
            )
        }
        _ => format!("CAST(EXTRACT(EPOCH FROM clock_timestamp()) * {parts} AS bigint)"),
    })
}
