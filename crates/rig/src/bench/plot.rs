//! The bursts' lateness, as bars in the terminal and as a picture. Both scales are logarithmic.

use std::ops::Range;
use std::path::Path;

use plotters::prelude::*;

use crate::peers::Peer;
use crate::rates::{Outcome, Transport, Trial};

/// A bar grows by this many characters for ten times the lateness.
const BAR_PER_DECADE: f64 = 12.0;
const LINES: [(Transport, RGBColor); 6] = [
    (Transport::Peer(Peer::Quartz), RGBColor(147, 51, 234)),
    (Transport::Peer(Peer::ElasticJob), RGBColor(13, 148, 136)),
    (Transport::Peer(Peer::XxlJob), RGBColor(190, 18, 60)),
    (Transport::Peer(Peer::RatchJob), RGBColor(140, 140, 140)),
    (Transport::Xxl, RGBColor(217, 119, 6)),
    (Transport::Link, RGBColor(37, 99, 235)),
];

/// A load, with its p99 lateness in milliseconds.
type Point = (Trial, f64);

pub fn draw(outcomes: &[Outcome], picture: Option<&Path>) -> anyhow::Result<()> {
    let point = |outcome: &Outcome| {
        Some((
            outcome.trial,
            outcome.punctuality?.p99.as_secs_f64() * 1000.0,
        ))
    };
    let plain = outcomes
        .iter()
        .filter(|outcome| outcome.trial.variant.is_none());
    let points: Vec<Point> = plain.filter_map(point).collect();

    println!("\np99 lateness, on a logarithmic scale");
    for (trial, p99) in &points {
        let bar = "█".repeat((p99.max(1.0).log10() * BAR_PER_DECADE) as usize + 1);
        println!("{:>42} {bar} {p99:.1} ms", trial.to_string());
    }
    picture.map_or(Ok(()), |picture| draw_picture(&points, picture))
}

fn draw_picture(points: &[Point], picture: &Path) -> anyhow::Result<()> {
    let area = SVGBackend::new(picture, (900, 420)).into_drawing_area();
    let font = ("sans-serif", 17);
    area.fill(&WHITE)?;
    let (left, legend) = area.split_horizontally(670);
    let mut ticks = Vec::from_iter(points.iter().map(|(trial, _)| trial.jobs as f64));
    ticks.dedup();
    let jobs = span(ticks.iter().copied());
    let lateness = span(points.iter().map(|(_, p99)| *p99));
    let mut chart = ChartBuilder::on(&left);
    chart.margin(24).x_label_area_size(48).y_label_area_size(72);
    let mut chart = chart.build_cartesian_2d(
        jobs.log_scale().with_key_points(ticks),
        lateness.log_scale(),
    )?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .label_style(font)
        .x_label_formatter(&|jobs| format!("{jobs:.0}"))
        .y_label_formatter(&|millis| format!("{millis}"))
        .x_desc("Jobs due in the same instant")
        .y_desc("p99 lateness at the handler, in ms")
        .draw()?;
    let mut y = 40;
    for (transport, colour) in LINES {
        let own = points
            .iter()
            .filter(|(trial, _)| trial.transport == transport);
        let line = Vec::from_iter(own.map(|(trial, p99)| (trial.jobs as f64, *p99)));
        if line.is_empty() {
            continue;
        }
        chart.draw_series(LineSeries::new(line, colour.filled().stroke_width(2)).point_size(3))?;
        legend.draw(&PathElement::new([(0, y), (20, y)], colour.stroke_width(2)))?;
        legend.draw(&Text::new(transport.name(), (28, y - 6), font))?;
        y += 28;
    }
    Ok(area.present()?)
}

/// Gives a range that holds the values, with some room at both ends.
fn span(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let lowest = values.clone().reduce(f64::min).unwrap_or(1.0).max(0.01);
    let highest = values.fold(lowest, f64::max);
    lowest / 1.3..highest * 1.3
}
