//! Who is asking, and what they may do. Whatever is not granted is denied.

use std::collections::BTreeMap;
use std::net::IpAddr;

use onbeat_model::{
    AuditEvent, Door, GroupId, OperationError, Right, Role, Scope, Subject, UserId,
};
use onbeat_records::{AccountRecord, GrantRecord, GroupRecord, GroupScope, TokenRecord};

/// Someone who has proved who they are. A caller is made anew for each request, so a change of
/// rights applies at once.
#[derive(Clone, Debug)]
pub struct Caller {
    name: String,
    pub(crate) door: Door,
    pub(crate) origin: IpAddr,
    /// The user, if they have signed in. A token has none, so that only an
    /// administrator's token can make further tokens.
    pub(crate) signed_in_as: Option<UserId>,
    /// The user whose rights the caller has in full: by a sign-in, or by a token that is not
    /// narrowed.
    pub(crate) acts_as: Option<UserId>,
    is_admin: bool,
    /// A grant that holds in every group, and takes the place of `grants`.
    grant_everywhere: Option<GrantRecord>,
    grants: BTreeMap<GroupId, GrantRecord>,
}

const FULL_GRANT: GrantRecord = GrantRecord {
    role: Role::Editor,
    scripts: true,
};

impl Caller {
    /// A caller with no rights at all, who only gives an audit entry its actor.
    pub(crate) fn without_rights(name: &str, door: Door, origin: IpAddr) -> Self {
        Self {
            name: name.to_owned(),
            door,
            origin,
            signed_in_as: None,
            acts_as: None,
            is_admin: false,
            grant_everywhere: None,
            grants: BTreeMap::new(),
        }
    }

    pub(crate) fn administrator(name: &str, door: Door, origin: IpAddr) -> Self {
        Self {
            is_admin: true,
            grant_everywhere: Some(FULL_GRANT),
            ..Self::without_rights(name, door, origin)
        }
    }

    pub(crate) fn signed_in(account: &AccountRecord, origin: IpAddr) -> Self {
        Self {
            name: account.name.clone(),
            door: Door::Console,
            origin,
            signed_in_as: Some(account.id),
            acts_as: Some(account.id),
            is_admin: account.admin,
            grant_everywhere: account.admin.then_some(FULL_GRANT),
            grants: account.grants.clone(),
        }
    }

    /// A personal token has its owner's present rights, narrowed to the token's scope and groups.
    pub(crate) fn with_token(account: &AccountRecord, token: &TokenRecord, origin: IpAddr) -> Self {
        let owner = Self::signed_in(account, origin);
        let narrow = |grant: GrantRecord| match token.scope {
            Scope::Viewer => GrantRecord {
                role: Role::Viewer,
                scripts: false,
            },
            Scope::Operator => GrantRecord {
                role: grant.role.min(Role::Operator),
                scripts: false,
            },
            Scope::Editor => GrantRecord {
                role: grant.role,
                scripts: false,
            },
            Scope::Full => grant,
        };
        let groups = token
            .groups
            .clone()
            .unwrap_or_else(|| owner.grants.keys().copied().collect());
        let has_full_rights = token.scope == Scope::Full && token.groups.is_none();
        Self {
            name: format!("{} ({})", account.name, token.name),
            door: Door::Rest,
            origin,
            signed_in_as: None,
            acts_as: has_full_rights.then_some(account.id),
            is_admin: account.admin && has_full_rights,
            grant_everywhere: owner
                .grant_everywhere
                .filter(|_| token.groups.is_none())
                .map(narrow),
            grants: groups
                .into_iter()
                .filter_map(|group| Some((group, narrow(owner.grant(group)?))))
                .collect(),
        }
    }

    /// Every executor of a group holds its token, so the token gives no right to scripts: one
    /// executor must not decide what code the others run.
    pub(crate) fn with_group_token(group: &GroupRecord, role: Role, origin: IpAddr) -> Self {
        let name = format!("{}{}", group.name, AuditEvent::GROUP_TOKEN_SUFFIX);
        let grant = GrantRecord {
            role,
            scripts: false,
        };
        Self {
            grants: [(group.id, grant)].into(),
            ..Self::without_rights(&name, Door::XxlJobApi, origin)
        }
    }

    /// Gives the same caller, whose audit entries name another door.
    pub fn through(self, door: Door) -> Self {
        Self { door, ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.is_admin
    }

    pub(crate) fn grant(&self, group: GroupId) -> Option<GrantRecord> {
        self.grant_everywhere
            .or_else(|| self.grants.get(&group).copied())
    }

    pub(crate) fn may(&self, right: Right, group: GroupId) -> bool {
        self.grant(group).is_some_and(|grant| gives(grant, right))
    }

    /// A caller who may not even see the group is told that the `subject` does not exist.
    pub(crate) fn require(
        &self,
        right: Right,
        group: GroupId,
        subject: Subject,
    ) -> Result<(), OperationError> {
        if !self.may(Right::View, group) {
            return Err(OperationError::NotFound(subject));
        }
        forbidden_unless(self.may(right, group))
    }

    /// Requires the right to edit in at least one group. It guards work that is costly before any
    /// group is known.
    pub fn require_editor(&self) -> Result<(), OperationError> {
        let mut grants = self.grant_everywhere.iter().chain(self.grants.values());
        forbidden_unless(grants.any(|grant| gives(*grant, Right::Edit)))
    }

    pub fn require_admin(&self) -> Result<(), OperationError> {
        forbidden_unless(self.is_admin)
    }

    /// The groups to which lists and counts are narrowed.
    pub(crate) fn visible_groups(&self) -> GroupScope {
        self.groups_with(Right::View)
    }

    pub(crate) fn groups_with(&self, right: Right) -> GroupScope {
        if self
            .grant_everywhere
            .is_some_and(|grant| gives(grant, right))
        {
            return GroupScope(None);
        }
        let groups = self.grants.keys().copied();
        GroupScope(Some(
            groups.filter(|group| self.may(right, *group)).collect(),
        ))
    }
}

fn gives(grant: GrantRecord, right: Right) -> bool {
    right.is_given_by(grant.role, grant.scripts)
}

fn forbidden_unless(is_allowed: bool) -> Result<(), OperationError> {
    is_allowed.then_some(()).ok_or(OperationError::Forbidden)
}
