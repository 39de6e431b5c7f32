//! A request to a management endpoint, once its caller is known and its fields are read.

use std::collections::HashMap;
use std::net::IpAddr;

use axum::extract::{FromRequest, Request};
use axum::http::HeaderMap;
use onbeat_model::{Door, GroupId, OperationError, Time, Zone};
use onbeat_operations::{Caller, Operations};
use onbeat_protocol::xxl::{APP_NAME_HEADER, TOKEN_HEADER};
use serde_json::Value;

use super::fields::Fields;
use super::generation::Generation;
use super::mount::{CONTEXT_PATH, Mount};
use super::reply::{self, Reply, XxlError};
use super::session;
use crate::proxies::client_of;
use crate::rest::traceparent_in;

pub struct Call {
    pub operations: Operations,
    pub caller: Caller,
    pub fields: Fields,
    pub zone: Zone,
    pub generation: Generation,
    /// Whether the request came to the token API, and not with a sign-in.
    pub has_token: bool,
    pub traceparent: Option<String>,
    has_context_path: bool,
}

impl FromRequest<Mount> for Call {
    type Rejection = XxlError;

    async fn from_request(request: Request, mount: &Mount) -> Result<Self, XxlError> {
        let from = client_of(request.extensions())?;
        let has_token = request.uri().path().starts_with("/api/");
        let traceparent = traceparent_in(request.headers());
        let (generation, caller, fields) = if has_token {
            let caller = accept_token(&mount.operations, request.headers(), from).await?;
            (Generation::Newer, caller, Fields::of_json(request).await?)
        } else {
            let (generation, caller) =
                session::resume(mount, request.uri(), request.headers(), from).await?;
            (generation, caller, Fields::of_form(request).await?)
        };
        let zone = mount.zone.current(&mount.operations).await?;
        Ok(Self {
            operations: mount.operations.clone(),
            caller: caller.through(Door::XxlJobApi),
            fields,
            zone,
            generation,
            has_token,
            traceparent,
            has_context_path: mount.root.ends_with(CONTEXT_PATH),
        })
    }
}

impl Call {
    pub fn reply(&self, payload: impl Into<Value>) -> Reply {
        Ok(reply::success(self.generation, payload.into()))
    }

    pub fn done(&self) -> Reply {
        self.reply(Value::Null)
    }

    /// XXL-JOB 3.4.1 changed the form of dates, and it dropped the context path too, so the path
    /// tells which form a script expects.
    pub fn date(&self, at: Time) -> String {
        if self.generation == Generation::Newer && !self.has_context_path {
            self.clock_time(at)
        } else {
            at.format("%Y-%m-%dT%H:%M:%S%.3f+00:00").to_string()
        }
    }

    pub fn clock_time(&self, at: Time) -> String {
        at.with_timezone(&self.zone)
            .format("%Y-%m-%d %H:%M:%S")
            .to_string()
    }

    /// Gives the name of the group whose id is in `jobGroup`. Zero or less stands for no group in
    /// particular.
    pub async fn group(&self) -> Result<Option<String>, XxlError> {
        let id = self.fields.number::<GroupId>("jobGroup")?;
        let Some(id) = id.filter(|id| id.0 > 0) else {
            return Ok(None);
        };
        let group = self.operations.groups.get(&self.caller, id).await?;
        Ok(Some(group.name))
    }

    /// Gives the groups' ids by their names, which is how jobs and runs refer to groups.
    pub async fn group_ids(&self) -> Result<HashMap<String, GroupId>, OperationError> {
        let groups = self.operations.groups.list(&self.caller).await?;
        Ok(groups
            .into_iter()
            .map(|group| (group.name, group.id))
            .collect())
    }
}

async fn accept_token(
    operations: &Operations,
    headers: &HeaderMap,
    from: IpAddr,
) -> Result<Caller, XxlError> {
    let header = |name: &str| {
        headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .unwrap_or_default()
    };
    let token = header(TOKEN_HEADER);
    let group = header(APP_NAME_HEADER);
    let caller = match operations
        .executors
        .accept_group_token(token.trim(), &group, from)
        .await
    {
        Err(OperationError::Unauthenticated) => {
            operations.auth.accept_token(token.trim(), from).await
        }
        caller => caller,
    };
    caller.map_err(|error| match error {
        OperationError::Unauthenticated => XxlError::new(
            "XXL-JOB-ACCESS-TOKEN must hold a token for Onbeat's REST, or one that is the own token of the group in \
             XXL-JOB-APPNAME and of no other. ONBEAT_EXECUTOR_TOKEN, a token that groups share, as after an import, \
             and a well-known one manage no jobs. An administrator can give the group a new token.",
        ),
        error => error.into(),
    })
}
