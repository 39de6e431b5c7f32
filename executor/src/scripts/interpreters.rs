//! The script languages, and how a script is passed to each one's interpreter.

use std::path::PathBuf;
use std::{fs, io};

use encoding_rs::{Encoding, UTF_8};
use onbeat_protocol::link::{Diagnosis, Task};
use tempfile::TempDir;

use super::environment::Environment;
use super::private_folder;
use super::supervisor::{Leftovers, Supervision, supervise};
use crate::handler::{Failure, Handler, WorkKind};
use crate::run::Run;

struct Language {
    name: &'static str,
    /// The first program that is on `PATH` is used.
    programs: &'static [&'static str],
    options: &'static [&'static str],
    output: Output,
    file: &'static str,
    /// This text is written before the source.
    preamble: &'static str,
}

/// How an interpreter encodes what a script prints.
enum Output {
    /// The script and the programs that it calls decide.
    Unchanged,
    /// The interpreter writes UTF-8, whatever the locale.
    Utf8,
    /// Python is told the encoding.
    Python,
}

const DEFAULTS: Language = Language {
    name: "",
    programs: &[],
    options: &[],
    output: Output::Unchanged,
    file: "",
    preamble: "",
};
/// By default Python buffers what it prints to a pipe.
const PYTHON: Language = Language {
    options: &["-u"],
    output: Output::Python,
    file: "script.py",
    ..DEFAULTS
};
/// Only XXL-JOB's admin asks for this language, so it is never announced.
const PYTHON_2: &str = "python2";

static LANGUAGES: [Language; 6] = [
    Language {
        name: "shell",
        programs: &["bash", "sh"],
        file: "script.sh",
        ..DEFAULTS
    },
    Language {
        name: "python",
        // On Windows, `python3` is often a stub that opens the app store.
        programs: if cfg!(windows) {
            &["py", "python"]
        } else {
            &["python3", "python"]
        },
        ..PYTHON
    },
    Language {
        name: PYTHON_2,
        programs: &["python2", "python"],
        ..PYTHON
    },
    Language {
        name: "node",
        programs: &["node", "nodejs"],
        output: Output::Utf8,
        file: "script.js",
        ..DEFAULTS
    },
    Language {
        name: "php",
        programs: &["php"],
        file: "script.php",
        ..DEFAULTS
    },
    Language {
        name: "powershell",
        programs: &["pwsh", "powershell"],
        options: &[
            "-NoProfile",
            "-NonInteractive",
            "-ExecutionPolicy",
            "Bypass",
            "-File",
        ],
        file: "script.ps1",
        // Without a byte-order mark, Windows PowerShell reads the file in the system's code page.
        preamble: "\u{feff}",
        ..DEFAULTS
    },
];

/// The languages whose interpreter was on `PATH` at the start.
pub(crate) struct Interpreters(Vec<(&'static str, Handler)>);

impl Interpreters {
    pub fn find(environment: Environment, output_encoding: &'static Encoding) -> Self {
        let found = LANGUAGES.iter().filter_map(|language| {
            let program = language
                .programs
                .iter()
                .find_map(|program| which::which(program).ok())?;
            let environment = environment.clone();
            let call =
                move |run| language.run(program.clone(), environment.clone(), output_encoding, run);
            Some((
                language.name,
                Handler::from_async(WorkKind::Processes, call),
            ))
        });
        Self(found.collect())
    }

    pub fn languages(&self) -> Vec<String> {
        self.0
            .iter()
            .filter(|(name, _)| *name != PYTHON_2)
            .map(|(name, _)| (*name).to_owned())
            .collect()
    }

    pub fn handler(&self, language: &str) -> Option<Handler> {
        self.0
            .iter()
            .find(|(name, _)| *name == language)
            .map(|(_, handler)| handler.clone())
    }
}

impl Language {
    async fn run(
        &self,
        program: PathBuf,
        environment: Environment,
        mut output_encoding: &'static Encoding,
        run: Run,
    ) -> Result<(), Failure> {
        let Task::Script(script) = &run.attempt.task else {
            return Err("The task is not a script".into());
        };
        let folder =
            self.write_script(&script.source)
                .map_err(|error| Diagnosis::CannotWriteScript {
                    reason: error.to_string(),
                })?;
        let (index, total) = run.shard();
        let mut command = environment.command(program, &run);
        match self.output {
            Output::Unchanged => {}
            Output::Utf8 => output_encoding = UTF_8,
            Output::Python => {
                command.env("PYTHONIOENCODING", python_io_encoding(output_encoding));
            }
        }
        command
            .args(self.options)
            .arg(folder.path().join(self.file));
        command.args([run.params(), &index.to_string(), &total.to_string()]);
        let supervision = Supervision {
            output_encoding,
            leftovers: if script.is_from_crontab() {
                Leftovers::Keep
            } else {
                Leftovers::Stop
            },
            temp_dir: Some(folder.path()),
        };
        supervise(command, supervision, &run).await
    }

    /// Writes the script into a new folder that only this user can enter.
    fn write_script(&self, source: &str) -> io::Result<TempDir> {
        let folder = private_folder::create()?;
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        fs::write(
            folder.path().join(self.file),
            [self.preamble, &source].concat(),
        )?;
        Ok(folder)
    }
}

fn python_io_encoding(encoding: &'static Encoding) -> String {
    if encoding == UTF_8 {
        return "utf-8".to_owned();
    }
    // Printing a character that the encoding lacks must not fail the script.
    format!(
        "{}:backslashreplace",
        encoding.name().replace("windows-", "cp")
    )
}
