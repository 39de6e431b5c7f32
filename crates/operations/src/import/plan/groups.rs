//! Plans a group for each of XXL-JOB's executor groups.

use std::collections::{BTreeMap, HashMap, HashSet};

use onbeat_model::naming::{self, one_line};
use onbeat_model::xxl::{GroupRow, Table};
use onbeat_model::{
    Address, FieldError, Group, GroupSpec, InputError, ListedAddress, limits, list_entries,
    name_key,
};

use super::source::Source;
use crate::import::notes::Notes;

pub(crate) struct PlannedGroup {
    pub xxl_id: i64,
    pub spec: GroupSpec,
    /// This is `None` if the group has no token to take over.
    pub token: Option<String>,
}

#[derive(Default)]
pub(super) struct PlannedGroups {
    pub all: Vec<PlannedGroup>,
    /// The positions in `all`, by XXL-JOB's ids. Groups that were merged share a position.
    pub positions: BTreeMap<i64, usize>,
    /// The same for the placeholders of groups that XXL-JOB no longer has.
    placeholders: HashMap<i64, usize>,
    /// The keys of all app names, and of the names that were made up.
    names: HashSet<String>,
}

pub(super) fn plan(source: &Source, notes: &mut Notes) -> Result<PlannedGroups, FieldError> {
    let mut rows = Vec::from_iter(&source.import.groups);
    // If several groups have one app name, the name stays with the group whose executors register
    // under it.
    rows.sort_by_key(|row| (row.is_manual, row.id));
    let mut groups = PlannedGroups::default();
    groups
        .names
        .extend(rows.iter().map(|row| name_key(&row.app_name)));
    let mut by_app_name = HashMap::<_, Vec<usize>>::new();
    for row in rows {
        if groups.positions.contains_key(&row.id) {
            notes.leave_out(Table::Group, row.id, "Another row has the same id.");
            continue;
        }
        let mut group = plan_group(source, row, notes)?;
        let namesakes = by_app_name.entry(name_key(&row.app_name)).or_default();
        let has_same_executors = |position: &usize| {
            let other = &groups.all[*position];
            other.spec.addresses == group.spec.addresses && other.token == group.token
        };
        if let Some(duplicate) = namesakes.iter().copied().find(has_same_executors) {
            let detail = format!(
                "It has the executors of group {}, and is merged into that.",
                groups.all[duplicate].xxl_id
            );
            notes.differs(Table::Group, row.id, detail);
            groups.positions.insert(row.id, duplicate);
            continue;
        }
        let name = &group.spec.name;
        let is_allowed = !name.is_empty() && !name.contains('/') && name_key(name) != Group::LOCAL;
        if !is_allowed || *name != row.app_name.trim() || !namesakes.is_empty() {
            group.spec.name = groups.make_up_name(name, row.id);
            let detail = format!(
                "Its app name is taken or not allowed, so it is named {:?}. \
                 Executors that register themselves must use that.",
                group.spec.name
            );
            notes.differs(Table::Group, row.id, detail);
        }
        namesakes.push(groups.all.len());
        groups.positions.insert(row.id, groups.all.len());
        groups.all.push(group);
    }
    Ok(groups)
}

fn plan_group(
    source: &Source,
    row: &GroupRow,
    notes: &mut Notes,
) -> Result<PlannedGroup, FieldError> {
    let token = source.import.token_of(row).unwrap_or_default();
    if let Some(character) = token.chars().find(|c| c.is_control()) {
        return Err(InputError::BadCharacter { character }.at("token"));
    }
    if token.chars().count() > limits::EXECUTOR_TOKEN {
        let max = limits::EXECUTOR_TOKEN;
        return Err(InputError::TooLong { max }.at("token"));
    }
    let spec = GroupSpec {
        name: one_line(&row.app_name, limits::SEGMENT),
        title: one_line(&row.title, limits::GROUP_TITLE),
        addresses: if row.is_manual {
            listed_addresses(row, notes)
        } else {
            Vec::new()
        },
        // Planning a job that has code sets this.
        scripts: false,
        tokenless: token.is_empty(),
        max_concurrent: None,
        copy_logs: false,
    };
    Ok(PlannedGroup {
        xxl_id: row.id,
        spec,
        token: (!token.is_empty()).then(|| token.to_owned()),
    })
}

fn listed_addresses(row: &GroupRow, notes: &mut Notes) -> Vec<ListedAddress> {
    let mut note = |detail: &str| notes.differs(Table::Group, row.id, detail);
    let mut listed = Vec::<ListedAddress>::new();
    let mut entries = list_entries(&row.addresses);
    for entry in entries.by_ref().take(limits::ADDRESSES) {
        let address = match Address::parse(entry) {
            Ok(address) => address,
            Err(error) => {
                // The note does not repeat the text, because that may hold a password.
                note(&format!("One of its addresses is dropped: {error}"));
                continue;
            }
        };
        if listed
            .iter()
            .any(|other| other.address.is_same_executor(&address))
        {
            note(&format!("It lists {address} twice, which now counts once."));
        } else {
            listed.push(ListedAddress {
                address,
                token: None,
            });
        }
    }
    if entries.next().is_some() {
        let kept = limits::ADDRESSES;
        note(&format!("Only its first {kept} addresses are kept."));
    }
    if listed.is_empty() {
        note("It lists no usable address, so its executors now register themselves.");
    }
    listed
}

impl PlannedGroups {
    /// Gives the position of the group that takes the jobs of a group which XXL-JOB no longer has.
    /// The first call adds it.
    pub fn placeholder_for(&mut self, xxl_id: i64) -> usize {
        if let Some(position) = self.placeholders.get(&xxl_id) {
            return *position;
        }
        let spec = GroupSpec {
            name: self.make_up_name("deleted", xxl_id),
            title: String::new(),
            addresses: Vec::new(),
            scripts: false,
            tokenless: false,
            max_concurrent: None,
            copy_logs: false,
        };
        let position = self.all.len();
        self.placeholders.insert(xxl_id, position);
        self.all.push(PlannedGroup {
            xxl_id,
            spec,
            token: None,
        });
        position
    }

    fn make_up_name(&mut self, from: &str, xxl_id: i64) -> String {
        let stem = one_line(&from.replace('/', "-"), 36);
        let stem = if stem.is_empty() { "group" } else { &stem };
        let is_taken = |name: &str| self.names.contains(&name_key(name));
        let name = naming::free(&format!("{stem}-{xxl_id}"), &mut 2, is_taken);
        self.names.insert(name_key(&name));
        name
    }
}
