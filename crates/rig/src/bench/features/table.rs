//! Reads `table.txt`, which describes its own format.

use anyhow::{Context, bail};

pub struct Feature {
    pub name: &'static str,
    pub before: Vec<Call>,
    /// These are timed.
    pub calls: Vec<Call>,
    pub after: Vec<Call>,
}

pub struct Call {
    pub interface: Interface,
    pub request: &'static str,
    /// The reply must contain this.
    pub expected: &'static str,
}

#[derive(Clone, Copy)]
pub enum Interface {
    Rest,
    CommandLine,
    XxlJob,
    Console,
}

pub fn features() -> anyhow::Result<Vec<Feature>> {
    let mut features = Vec::new();
    for line in include_str!("table.txt").lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some(step) = line.strip_prefix("  ") else {
            features.push(Feature {
                name: line,
                before: Vec::new(),
                calls: Vec::new(),
                after: Vec::new(),
            });
            continue;
        };
        let feature = features.last_mut().context("a step has no feature")?;
        let (step, expected) = step.split_once(" => ").unwrap_or((step, ""));
        let (keyword, request) = step.split_once(' ').context("a step has no request")?;
        let (list, interface) = match keyword {
            "before" => (&mut feature.before, Interface::Rest),
            "after" => (&mut feature.after, Interface::Rest),
            "rest" => (&mut feature.calls, Interface::Rest),
            "onbeat" => (&mut feature.calls, Interface::CommandLine),
            "xxl-job" => (&mut feature.calls, Interface::XxlJob),
            "page" => (&mut feature.calls, Interface::Console),
            _ => bail!("the step {step:?} has an unknown keyword"),
        };
        list.push(Call {
            interface,
            request,
            expected,
        });
    }
    Ok(features)
}

impl Interface {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rest => "REST",
            Self::CommandLine => "command line",
            Self::XxlJob => "XXL-JOB's API",
            Self::Console => "console",
        }
    }
}
