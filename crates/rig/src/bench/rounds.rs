//! Repeats a measurement, and gives the median of each of its figures.

use std::fmt;
use std::time::Duration;

use anyhow::Context;

use crate::options::Options;

pub const TABLE_HEAD: &str = "| Work | Result |\n|---|---|";

/// A line of a report. Its figures are kept apart from its words, so that rounds can be compared.
pub struct Line(pub Vec<Piece>);

#[derive(Clone, PartialEq, PartialOrd)]
pub enum Piece {
    Words(String),
    Time(Duration),
    Number(f64),
}

/// Makes a [`Line`] of words, durations and numbers.
macro_rules! line_of {
    ($($piece:expr),+ $(,)?) => {
        $crate::rounds::Line(vec![$($piece.into()),+])
    };
}
pub(crate) use line_of;

/// Gives what each round has measured.
pub async fn repeat<T>(
    options: &Options,
    mut round: impl AsyncFnMut() -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let mut rounds = Vec::new();
    for _ in 0..options.rounds.get() {
        rounds.push(Box::pin(round()).await?);
    }
    Ok(rounds)
}

/// Every round must give the same lines in the same order, but for their figures.
pub async fn print_medians(
    options: &Options,
    round: impl AsyncFnMut() -> anyhow::Result<Vec<Line>>,
) -> anyhow::Result<()> {
    let rounds = repeat(options, round).await?;
    for (row, line) in rounds[0].iter().enumerate() {
        let piece = |column: usize| median(&rounds, |lines| lines[row].0[column].clone());
        println!("{}", Line((0..line.0.len()).map(piece).collect()));
    }
    Ok(())
}

/// Measures and prints one row under [`TABLE_HEAD`], if the options select it.
pub async fn print_row(
    options: &Options,
    name: &str,
    mut round: impl AsyncFnMut() -> anyhow::Result<Line>,
) -> anyhow::Result<()> {
    if !options
        .matching
        .split(',')
        .all(|piece| name.contains(piece))
    {
        return Ok(());
    }
    let row = async || {
        let mut row = line_of![format!("| {name} | ")];
        row.append(round().await?);
        row.append(line_of![" |"]);
        Ok(vec![row])
    };
    print_medians(options, row)
        .await
        .with_context(|| name.to_owned())
}

/// Of an even number of samples, this takes the higher of the middle two. There must be at least one.
pub fn median<S, T: PartialOrd>(samples: &[S], figure: impl Fn(&S) -> T) -> T {
    let mut figures = Vec::from_iter(samples.iter().map(figure));
    figures.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    figures.swap_remove(samples.len() / 2)
}

impl Line {
    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }
}

impl From<&str> for Piece {
    fn from(words: &str) -> Self {
        Self::Words(words.to_owned())
    }
}

impl From<String> for Piece {
    fn from(words: String) -> Self {
        Self::Words(words)
    }
}

impl From<Duration> for Piece {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl From<f64> for Piece {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| piece.fmt(f))
    }
}

impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(words) => f.write_str(words),
            Self::Time(time) if time.as_secs() > 0 => write!(f, "{time:.2?}"),
            Self::Time(time) => write!(f, "{time:.1?}"),
            Self::Number(number) if *number < 10.0 => write!(f, "{number:.2}"),
            Self::Number(number) => write!(f, "{number:.0}"),
        }
    }
}
