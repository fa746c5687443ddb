//! Draws the pictures of the docs.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

const COLOURS: [RGBColor; 3] = [
    RGBColor(120, 120, 120),
    RGBColor(230, 140, 0),
    RGBColor(0, 90, 200),
];

/// Each line is a name, and seconds with the percentage of steady throughput.
pub fn draw(
    path: &Path,
    title: &str,
    seconds: f64,
    lines: &[(&str, Vec<(f64, f64)>)],
) -> Result<()> {
    let canvas = SVGBackend::new(path, (720, 340)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title, ("sans-serif", 18))
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d(0.0..seconds, 0.0..120.0)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 14))
        .x_label_formatter(&|x| format!("{x:.0}"))
        .y_label_formatter(&|y| format!("{y:.0}"))
        .x_desc("Seconds since the server was started")
        .y_desc("% of steady throughput")
        .draw()?;
    for ((name, points), colour) in lines.iter().zip(COLOURS) {
        let style = colour.stroke_width(3);
        let shown = points
            .iter()
            .copied()
            .filter(|(second, _)| *second <= seconds);
        let line = chart.draw_series(LineSeries::new(shown, style))?;
        line.label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::LowerRight)
        .label_font(("sans-serif", 15))
        .background_style(WHITE)
        .draw()?;
    Ok(canvas.present()?)
}

/// Each case is a name, with pgthaw's figure and pgBackRest's.
pub fn bars(path: &Path, title: &str, cases: &[(&str, [f64; 2])]) -> Result<()> {
    const LEFT: i32 = 210;
    const WIDTH: f64 = 370.0;
    let canvas = SVGBackend::new(path, (720, 50 + 48 * cases.len() as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    canvas.draw(&Text::new(title, (LEFT, 12), ("sans-serif", 20)))?;
    let longest = cases.iter().flat_map(|case| case.1).fold(0.0, f64::max);
    for ((name, figures), top) in cases.iter().zip((46..).step_by(48)) {
        canvas.draw(&Text::new(*name, (10, top + 12), ("sans-serif", 17)))?;
        for ((tool, colour, top), figure) in [
            ("pgthaw", COLOURS[2], top),
            ("pgBackRest", COLOURS[0], top + 19),
        ]
        .into_iter()
        .zip(figures)
        {
            let right = LEFT + (WIDTH * figure / longest) as i32;
            canvas.draw(&Rectangle::new(
                [(LEFT, top), (right, top + 17)],
                colour.filled(),
            ))?;
            canvas.draw(&Text::new(
                format!("{figure:.1} {tool}"),
                (right + 6, top + 3),
                ("sans-serif", 16),
            ))?;
        }
    }
    Ok(canvas.present()?)
}
