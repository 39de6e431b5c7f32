//! Opens PostgreSQL or MySQL.

use std::sync::Arc;

use onbeat_migration::{FORMAT, FORMER_TABLES};
use sea_orm::sea_query::{Expr, Query};
use sea_orm::sqlx::{self, ConnectOptions, Connection};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr};
use tokio::time::timeout;

use super::dialect::{Dialect, NamedValues};
use super::error::{OpenError, unconnected};
use super::pools::{FIRST_CONNECT_TIMEOUT, Purpose};
use super::schema::{Schema, schema};
use super::url::{DatabaseUrl, Kind};
use super::{mysql, pooler, postgres, upgrade};
use crate::bulk::TableLayout;
use crate::connection::Pool;
use crate::meters::Meters;
use crate::store::Store;
use crate::tables;

/// What to do with a database of an older format.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfOlder {
    Upgrade,
    Refuse,
}

pub(super) async fn open(url: &DatabaseUrl, if_older: IfOlder) -> Result<Store, OpenError> {
    let broken = |cause: DbErr| OpenError::broken(url, cause);
    let dialect = match url.kind {
        Kind::Postgres => postgres::DIALECT,
        Kind::MySql => mysql::DIALECT,
    };
    check_tls_files(url)?;
    try_to_connect(url)
        .await
        .map_err(unconnected)
        .map_err(broken)?;
    let url = &Box::pin(pooler::fit_url(url)).await?;
    let connect = |purpose| {
        (dialect.pool)(url, purpose)
            .map_err(unconnected)
            .map_err(broken)
    };

    let db = connect(Purpose::Migrating)?;
    let settings = NamedValues::read(&db, dialect.settings)
        .await
        .map_err(broken)?;
    if let Some(reason) = (dialect.why_unsuitable)(&settings) {
        return Err(unsuitable(url, reason));
    }
    let mut tables = tables::of_users();
    tables.extend(tables::of_the_cluster());
    bring_up_to_date(&db, url, &dialect, &tables, if_older).await?;
    for table in &tables {
        check_rights(&db, table).await.map_err(broken)?;
    }
    upgrade::wait_out_barred_servers(&db)
        .await
        .map_err(|cause| OpenError::broken(url, cause))?;
    db.close().await.map_err(broken)?;
    if let Some(warning) = (dialect.durability_warning)(&settings) {
        tracing::warn!("{warning}, so a power cut can lose acknowledged runs and fire them again");
    }

    let meters = Arc::<Meters>::default();
    let cipher = Arc::<crate::Cipher>::default();
    let pool = |purpose: Purpose, statements| {
        Ok(Pool::new(
            connect(purpose)?,
            purpose.reply_timeout(),
            statements,
            meters.set_aside.clone(),
            cipher.clone(),
        ))
    };
    Ok(Store {
        readers: pool(Purpose::Reading, &meters.reader_statements)?,
        writers: pool(Purpose::Writing, &meters.writer_statements)?,
        engine: pool(Purpose::EngineWriting, &meters.writer_statements)?,
        engine_readers: pool(Purpose::EngineReading, &meters.reader_statements)?,
        edit_queue: Arc::default(),
        write_queue: Arc::default(),
        meters: meters.clone(),
        disk: None,
        staging: None,
        _lock: None,
    })
}

fn unsuitable(url: &DatabaseUrl, reason: String) -> OpenError {
    OpenError::Unsuitable {
        place: url.to_string(),
        reason,
    }
}

/// The drivers' own errors do not say which file they could not read.
fn check_tls_files(url: &DatabaseUrl) -> Result<(), OpenError> {
    for (name, file) in url.url.query_pairs() {
        let names_a_file = name.starts_with("ssl") && !name.ends_with("mode");
        if names_a_file && let Err(cause) = std::fs::File::open(&*file) {
            return Err(unsuitable(
                url,
                format!("the file of {name} cannot be read ({cause})."),
            ));
        }
    }
    Ok(())
}

/// Opens one connection by itself, because a pool would keep trying, and then name only its own timeout.
async fn try_to_connect(url: &DatabaseUrl) -> Result<(), sqlx::Error> {
    let connect = async {
        match url.kind {
            Kind::Postgres => postgres::options(url)?.connect().await?.close().await,
            Kind::MySql => mysql::options(url)?.connect().await?.close().await,
        }
    };
    timeout(FIRST_CONNECT_TIMEOUT, connect)
        .await
        .map_err(|elapsed| sqlx::Error::Io(elapsed.into()))?
}

async fn bring_up_to_date(
    db: &DatabaseConnection,
    url: &DatabaseUrl,
    dialect: &Dialect,
    tables: &[TableLayout],
    if_older: IfOlder,
) -> Result<(), OpenError> {
    let broken = |cause: DbErr| OpenError::broken(url, cause);
    let place = url.to_string();
    if schema(db).await == Ok(Schema::Current) {
        return Ok(());
    }
    // Another server may be migrating, so the format is read again under the lock.
    db.execute_unprepared(dialect.lock).await.map_err(broken)?;
    let present = NamedValues::read(db, dialect.tables)
        .await
        .map_err(broken)?;
    let foreign_table = match schema(db).await.unwrap_or(Schema::Empty) {
        Schema::Current => return Ok(()),
        Schema::Newer(format) => return Err(OpenError::Newer { place, format }),
        Schema::Older(format) if if_older == IfOlder::Refuse => {
            return Err(OpenError::Older { place, format });
        }
        Schema::Older(format) => {
            tracing::info!(
                "the database is upgraded from format {format} to {FORMAT}; servers of older releases stop working now"
            );
            None
        }
        Schema::Foreign => Some("seaql_migrations"),
        Schema::Empty => tables
            .iter()
            .map(|layout| layout.table)
            .chain(FORMER_TABLES)
            .find(|table| present.has(table)),
    };
    if let Some(table) = foreign_table {
        let reason = format!(
            "another program has a table named {table} there. Give Onbeat a database of its own."
        );
        return Err(unsuitable(url, reason));
    }
    upgrade::migrate(db, dialect).await.map_err(broken)
}

/// Inserts, updates and deletes no rows. A missing right would otherwise show only with the first run that needs it.
async fn check_rights(db: &DatabaseConnection, layout: &TableLayout) -> Result<(), DbErr> {
    let table = layout.table;
    let never = || Expr::cust("1 = 0");
    let Some(column) = layout.names().last() else {
        return Ok(());
    };
    let nothing = Query::select()
        .columns(layout.names())
        .from(table)
        .and_where(never())
        .take();
    let mut insert = Query::insert()
        .into_table(table)
        .columns(layout.names())
        .take();
    insert
        .select_from(nothing)
        .map_err(|error| DbErr::Custom(error.to_string()))?;
    db.execute(&insert).await?;
    db.execute(
        Query::update()
            .table(table)
            .value(column.clone(), Expr::col(column))
            .and_where(never()),
    )
    .await?;
    db.execute(Query::delete().from_table(table).and_where(never()))
        .await?;
    Ok(())
}
