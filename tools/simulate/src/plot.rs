//! Draws load, replicas and actions as an SVG.

// Seconds and counts are small enough for an f64 to hold exactly.
#![allow(clippy::cast_precision_loss)]

use plotters::{coord::Shift, prelude::*};

use crate::run::{Run, Step};

const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
const FONT: (&str, u32) = ("sans-serif", 15);

type DrawResult = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Plots up to two runs of one trace, each under its label.
pub fn plot(runs: &[(String, Run)]) -> Result<String, DrawingAreaErrorKind<std::io::Error>> {
    let mut svg = String::new();
    if let Some((label, first)) = runs.first() {
        let canvas = SVGBackend::with_string(&mut svg, (1000, 620)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let axis = Axis::over(first.seconds);
        let (upper, lower) = canvas.split_vertically(290);
        draw_load(&upper, label, first, axis)?;
        draw_replicas(&lower, runs, axis)?;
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

    /// Returns the corners of a line that stays at each value until the next value.
    fn step_line(self, start: f64, steps: &[Step], value: impl Fn(&Step) -> Option<f64>) -> Vec<(f64, f64)> {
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

fn draw_load(area: &DrawingArea<SVGBackend<'_>, Shift>, label: &str, run: &Run, axis: Axis) -> DrawResult {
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
    let periods = run.steps.chunk_by(|a, b| a.overloaded == b.overloaded).collect::<Vec<_>>();
    let shade = RED.mix(0.15).filled();
    let overloads = periods.iter().enumerate().filter(|(_, period)| period[0].overloaded).map(|(index, period)| {
        let end = periods.get(index + 1).map_or(axis.end, |next| axis.at(next[0].seconds));
        Rectangle::new([(axis.at(period[0].seconds), 0.0), (end, top)], shade)
    });
    let label = format!("overloaded under {label}");
    chart
        .draw_series(overloads)?
        .label(label)
        .legend(move |(x, y)| Rectangle::new([(x, y - 6), (x + 20, y + 6)], shade));
    let corners = axis.step_line(values().next().unwrap_or_default(), &run.steps, |step| step.cpu_millicores);
    chart.draw_series([PathElement::new(corners, BLACK.stroke_width(2))])?;
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE.mix(0.8))
        .label_font(FONT)
        .draw()
}

fn draw_replicas(area: &DrawingArea<SVGBackend<'_>, Shift>, runs: &[(String, Run)], axis: Axis) -> DrawResult {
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
    // The first line is wider, so that it stays visible where the second line covers it.
    for (((label, run), colour), width) in runs.iter().zip(COLOURS).zip([4, 2]) {
        let start = run.actions.first().map_or(run.peak_replicas, |action| action.from);
        let corners = axis.step_line(start.into(), &run.steps, |step| Some(step.replicas.into()));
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
