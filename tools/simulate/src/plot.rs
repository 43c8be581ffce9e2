//! Draws load, replicas and actions as an SVG.

// Seconds and counts are far within what an f64 holds exactly.
#![allow(clippy::cast_precision_loss)]

use plotters::{coord::Shift, prelude::*};

use crate::run::{Run, Step};

const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
const FONT: (&str, u32) = ("sans-serif", 15);

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Plots up to two runs of one trace, each under its label.
pub fn plot(runs: &[(String, Run)]) -> Result<String, DrawingAreaErrorKind<std::io::Error>> {
    let mut svg = String::new();
    if let Some(first) = runs.first() {
        let canvas = SVGBackend::with_string(&mut svg, (1000, 620)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let axis = Axis::over(first.1.seconds);
        let (upper, lower) = canvas.split_vertically(290);
        load(&upper, first, axis)?;
        replicas(&lower, runs, axis)?;
        canvas.present()?;
    }
    Ok(svg)
}

#[derive(Clone, Copy)]
struct Axis {
    name: &'static str,
    unit: f64,
    end: f64,
}

impl Axis {
    fn over(seconds: i64) -> Self {
        let (name, unit) = match seconds {
            ..=10_800 => ("minutes", 60.0),
            10_801..=259_200 => ("hours", 3600.0),
            _ => ("days", 86_400.0),
        };
        Self { name, unit, end: seconds.max(1) as f64 / unit }
    }

    fn at(self, seconds: i64) -> f64 {
        seconds as f64 / self.unit
    }

    /// The corners of a line that holds each value until the next.
    fn stairs(self, start: f64, steps: &[Step], value: impl Fn(&Step) -> Option<f64>) -> Vec<(f64, f64)> {
        let mut corners = vec![(0.0, start)];
        let mut level = start;
        for (step, next) in steps.iter().filter_map(|step| Some((step, value(step)?))) {
            if next.total_cmp(&level).is_ne() {
                corners.extend([(self.at(step.seconds), level), (self.at(step.seconds), next)]);
                level = next;
            }
        }
        corners.push((self.end, level));
        corners
    }
}

fn load(area: &DrawingArea<SVGBackend<'_>, Shift>, (label, run): &(String, Run), axis: Axis) -> Drawn {
    let values = || run.steps.iter().filter_map(|step| step.cpu_millicores);
    let top = values().fold(1.0, f64::max) * 1.25;
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(24)
        .y_label_area_size(70)
        .build_cartesian_2d(0.0..axis.end, 0.0..top)?;
    let whole = |value: &f64| format!("{value:.0}");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .y_labels(6)
        .y_label_formatter(&whole)
        .y_desc("fleet CPU, millicores")
        .label_style(FONT)
        .draw()?;
    let spells = run.steps.chunk_by(|a, b| a.overloaded == b.overloaded).collect::<Vec<_>>();
    let shade = RED.mix(0.15).filled();
    let overloads = spells.iter().enumerate().filter(|(_, spell)| spell[0].overloaded).map(|(index, spell)| {
        let end = spells.get(index + 1).map_or(axis.end, |next| axis.at(next[0].seconds));
        Rectangle::new([(axis.at(spell[0].seconds), 0.0), (end, top)], shade)
    });
    let label = format!("overloaded under {label}");
    chart
        .draw_series(overloads)?
        .label(label)
        .legend(move |(x, y)| Rectangle::new([(x, y - 6), (x + 20, y + 6)], shade));
    let corners = axis.stairs(values().next().unwrap_or_default(), &run.steps, |step| step.cpu_millicores);
    chart.draw_series([PathElement::new(corners, BLACK.stroke_width(2))])?;
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE.mix(0.8))
        .label_font(FONT)
        .draw()
}

fn replicas(area: &DrawingArea<SVGBackend<'_>, Shift>, runs: &[(String, Run)], axis: Axis) -> Drawn {
    let top = f64::from(runs.iter().map(|(_, run)| run.peak_replicas).max().unwrap_or_default()) * 1.25 + 1.0;
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(48)
        .y_label_area_size(70)
        .build_cartesian_2d(0.0..axis.end, 0.0..top)?;
    let whole = |value: &f64| if value.fract() == 0.0 { format!("{value:.0}") } else { String::new() };
    let description = "replicas; a dot is an action";
    chart
        .configure_mesh()
        .max_light_lines(0)
        .y_labels(8)
        .y_label_formatter(&whole)
        .x_desc(axis.name)
        .y_desc(description)
        .label_style(FONT)
        .draw()?;
    // The first line is wider, so that it shows where the second lies on it.
    for (((label, run), colour), width) in runs.iter().zip(COLOURS).zip([4, 2]) {
        let start = run.actions.first().map_or(run.peak_replicas, |action| action.from);
        let corners = axis.stairs(start.into(), &run.steps, |step| Some(step.replicas.into()));
        let line = colour.stroke_width(width);
        chart
            .draw_series([PathElement::new(corners, line)])?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
        chart.draw_series(
            run.actions
                .iter()
                .map(|action| Circle::new((axis.at(action.seconds), action.to.into()), width + 2, colour.filled())),
        )?;
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE.mix(0.8))
        .label_font(FONT)
        .draw()
}
