//! The flags that give variables their values.
//!
//! The command line names each variable of the environment that is read, so that a file can never read the environment.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use crate::cli::yaml::{self, Content, Variables};
use crate::cli::{input, output};

const EXPECTED_FORM: &str = "Each line has the form NAME=VALUE, or each the form NAME: VALUE.";

#[derive(clap::Args)]
pub struct VariableFlags {
    /// Sets a variable, which a file uses as `!var NAME` or within `!fill "…${var.NAME}…"`
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// Reads variables from lines of NAME=VALUE, or from a YAML map. A later file wins, and --var-env and --var win over all
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// Takes a variable from the environment, which is otherwise never read
    #[arg(long, value_name = "NAME")]
    var_env: Vec<String>,
}

/// A variable as a file gives it.
struct Assignment {
    line: usize,
    name: String,
    value: String,
}

/// A line's number, and what is wrong there.
type LineError = (usize, String);

impl VariableFlags {
    pub fn files(&self) -> &[PathBuf] {
        &self.var_file
    }

    pub fn read(&self) -> anyhow::Result<Variables> {
        let mut variables = Variables::default();
        for path in &self.var_file {
            read_file(path, &mut variables)?;
        }
        for name in &self.var_env {
            // The error does not name the variable, in case its value was given.
            let value = env::var(name.trim()).ok().context(
                "A variable that --var-env names is not set. Give its name, without a $.",
            )?;
            let set = variables.set(name, &value);
            set.map_err(|error| anyhow!("--var-env: {error}"))?;
        }
        for argument in &self.var {
            let (name, value) = argument
                .split_once('=')
                .context("Write --var as in ZONE=Asia/Shanghai.")?;
            let set = variables.set(name, value);
            set.map_err(|error| anyhow!("--var: {error}"))?;
        }
        Ok(variables)
    }

    /// A mistyped name would otherwise leave a file's value in force without a word. A file's own variables are not
    /// reported, since one such file may serve many applies.
    pub fn report_unused(&self, variables: &Variables) {
        let given = self.var.iter().filter_map(|given| given.split('=').next());
        for name in given.chain(self.var_env.iter().map(String::as_str)) {
            if !variables.is_used(name) {
                output::notice(format_args!("No file uses the variable {}.", name.trim()));
            }
        }
    }
}

fn read_file(path: &Path, variables: &mut Variables) -> anyhow::Result<()> {
    let text = input::read(path)?.replace("\r\n", "\n").replace('\r', "\n");
    let has_equals_signs = content_lines(&text).next().is_some_and(|(_, line)| {
        line.find(['=', ':'])
            .is_some_and(|at| line[at..].starts_with('='))
    });
    let assignments = if has_equals_signs {
        content_lines(&text).map(parse_line).collect()
    } else {
        parse_map(&text)
    };
    let set = |Assignment { line, name, value }| {
        let set = variables.set(&name, &value);
        set.map_err(|message| (line, message))
    };
    assignments
        .and_then(|assignments| assignments.into_iter().try_for_each(set))
        .map_err(|(line, message)| anyhow!("{}:{line}: {message}", input::display_name(path)))
}

/// Gives the lines that are neither blank nor comments, with their numbers.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(text.lines().map(str::trim));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// Reads a line as in a `.env` file, but expands and unescapes nothing.
fn parse_line((line, text): (usize, &str)) -> Result<Assignment, LineError> {
    let text = text.strip_prefix("export ").unwrap_or(text);
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| (line, EXPECTED_FORM.to_owned()))?;
    let value = without_quotes_and_comment(value).ok_or_else(|| {
        let message = "A value that begins with a quote must end with the next one, on its line.";
        (line, message.to_owned())
    })?;
    Ok(Assignment {
        line,
        name: name.to_owned(),
        value: value.to_owned(),
    })
}

fn without_quotes_and_comment(value: &str) -> Option<&str> {
    let mut characters = value.trim_start().chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else {
        let uncommented = value.split(" #").next()?.split("\t#").next()?;
        return Some(uncommented.trim());
    };
    let (quoted, rest) = characters.as_str().split_once(quote)?;
    let rest = rest.trim_start();
    (rest.is_empty() || rest.starts_with('#')).then_some(quoted)
}

fn parse_map(text: &str) -> Result<Vec<Assignment>, LineError> {
    let parsed = yaml::parse(text, 0, &Variables::default());
    if let Some(error) = parsed.errors.into_iter().next() {
        return Err((error.line, error.message));
    }
    let mut assignments = Vec::new();
    for document in &parsed.documents {
        let Content::Map(entries) = &document.content else {
            return Err((document.line, EXPECTED_FORM.to_owned()));
        };
        for (name, node) in entries.iter() {
            let Content::Text(value) = &node.content else {
                let message =
                    format!("{name}: A variable is one text. For an empty one, write \"\".");
                return Err((node.line, message));
            };
            assignments.push(Assignment {
                line: node.line,
                name: name.to_string(),
                value: value.to_string(),
            });
        }
    }
    Ok(assignments)
}
