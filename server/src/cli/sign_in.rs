//! `onbeat sign-in`, which looks after the rules of company sign-in.

use anyhow::ensure;
use onbeat_model::{
    Grant, Language, Role, RolePreview, RolePreviewRequest, SignInRule, SignInRules,
};
use reqwest::Method;

use super::client::Connection;
use super::output;

const RULES: &str = "/sign-in/rules";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the rules.
    Rules(List),
    /// Adds or replaces the rule for one of the directory's groups.
    Set(Set),
    /// Removes the rule for one of the directory's groups.
    Remove(Remove),
    /// Shows what a person, or a member of some groups, would get.
    Preview(Preview),
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Set {
    /// A value of the OpenID provider's groups claim, or an LDAP group's whole DN
    directory_group: String,
    /// A role in a group: viewer, operator, editor or editor+scripts. It may be repeated
    #[arg(long = "grant", value_name = "GROUP=ROLE", value_parser = parse_grant, required_unless_present = "admin")]
    grants: Vec<Grant>,
    /// Makes the members administrators
    #[arg(long)]
    admin: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Remove {
    directory_group: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Preview {
    /// A user name. With OpenID Connect, the person must have signed in before
    #[arg(required_unless_present = "directory_groups")]
    person: Option<String>,
    /// One of the directory's groups. It may be repeated
    #[arg(long = "member-of", value_name = "DIRECTORY_GROUP")]
    directory_groups: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Rules(List { connection }) => {
                let rules = connection.open()?.get(RULES, &()).await?;
                print_rules(&connection, &rules)
            }
            Self::Set(Set {
                directory_group,
                grants,
                admin,
                connection,
            }) => {
                let rule = SignInRule {
                    directory_group: directory_group.clone(),
                    admin,
                    grants,
                };
                change(&connection, &directory_group, Some(rule)).await
            }
            Self::Remove(Remove {
                directory_group,
                connection,
            }) => change(&connection, &directory_group, None).await,
            Self::Preview(preview) => preview.run().await,
        }
    }
}

impl Preview {
    async fn run(self) -> anyhow::Result<()> {
        let request = RolePreviewRequest {
            person: self.person.unwrap_or_default(),
            directory_groups: self.directory_groups,
        };
        let preview: RolePreview = self
            .connection
            .open()?
            .post("/sign-in/preview", &request)
            .await?;
        if self.connection.json {
            return output::json(&preview);
        }
        let refusal = preview
            .refusal
            .map(|failure| ("Refused", failure.describe(Language::English)));
        let facts = [
            ("Member of", preview.directory_groups.join("; ")),
            ("With a rule", preview.matched.join("; ")),
            ("Gets", roles(preview.admin, &preview.grants)),
        ];
        output::print(output::labelled(facts.into_iter().chain(refusal)))
    }
}

async fn change(
    connection: &Connection,
    directory_group: &str,
    rule: Option<SignInRule>,
) -> anyhow::Result<()> {
    let client = connection.open()?;
    let before: SignInRules = client.get(RULES, &()).await?;
    ensure!(
        rule.is_some() || before.find(directory_group).is_some(),
        "There is no rule for {directory_group:?}. `onbeat sign-in rules` lists them."
    );
    let draft = before.changed(directory_group, rule);
    let after = client
        .send_once(Method::PUT, RULES, &draft, "onbeat sign-in rules")
        .await?;
    print_rules(connection, &after)
}

fn print_rules(connection: &Connection, rules: &SignInRules) -> anyhow::Result<()> {
    if connection.json {
        return output::json(&rules.rules);
    }
    if rules.rules.is_empty() {
        output::notice("There is no rule, so nobody from the directory can sign in.");
        return Ok(());
    }
    let row = |rule: &SignInRule| {
        [
            rule.directory_group.clone(),
            roles(rule.admin, &rule.grants),
        ]
    };
    output::table(["DIRECTORY GROUP", "GETS"], rules.rules.iter().map(row))
}

fn roles(admin: bool, grants: &[Grant]) -> String {
    let word = |Grant {
                    group,
                    role,
                    scripts,
                }: &Grant| {
        let scripts = if *scripts { "+scripts" } else { "" };
        format!("{group}={role}{scripts}")
    };
    match grants {
        _ if admin => "administrator".to_owned(),
        [] => "nothing".to_owned(),
        _ => Vec::from_iter(grants.iter().map(word)).join(", "),
    }
}

fn parse_grant(text: &str) -> Result<Grant, &'static str> {
    const ADVICE: &str =
        "Write GROUP=ROLE, with the role viewer, operator, editor or editor+scripts.";
    let (group, role) = text.rsplit_once('=').ok_or(ADVICE)?;
    let role = role.trim();
    let scripts = role.eq_ignore_ascii_case("editor+scripts");
    let role = if scripts {
        Role::Editor
    } else {
        role.parse().map_err(|_| ADVICE)?
    };
    Ok(Grant {
        group: group.trim().to_owned(),
        role,
        scripts,
    })
}
