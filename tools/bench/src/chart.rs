//! Each ratio against its target, as an SVG file.

use crate::report::Row;

const LABEL_WIDTH: f64 = 380.0;
/// Of a bar that just meets its target.
const TARGET_WIDTH: f64 = 160.0;
const LONGEST: f64 = 2.0;
const ROW_HEIGHT: usize = 24;

pub fn svg(rows: &[Row]) -> String {
    let judged: Vec<_> = rows.iter().filter_map(|row| Some((&row.work, row.ratio?, row.target?))).collect();
    let bar = |(index, (work, ratio, target)): (usize, &(&String, f64, f64))| {
        let (top, width) = ((index + 1) * ROW_HEIGHT + 6, (ratio / target).min(LONGEST) * TARGET_WIDTH);
        let colour = if ratio >= target { "#2a7f62" } else { "#c9822b" };
        format!(
            r#"<g transform="translate({LABEL_WIDTH} {top})"><text x="-8" y="13" text-anchor="end">{work}</text><rect width="{width:.0}" height="17" fill="{colour}"/><text x="{:.0}" y="13">{ratio:.2} of {target}</text></g>"#,
            width.max(TARGET_WIDTH) + 6.0
        )
    };
    let bars: Vec<_> = judged.iter().enumerate().map(bar).collect();
    let (height, line) = ((judged.len() + 2) * ROW_HEIGHT, LABEL_WIDTH + TARGET_WIDTH);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" font-family="sans-serif" font-size="12" fill="#222">
<title>Each measured ratio against its target</title><rect width="100%" height="100%" fill="#fff"/>
{}
<path d="M{line} 22V{}" stroke="#222"/><text x="{line}" y="16" text-anchor="middle">target</text></svg>
"##,
        bars.join("\n"),
        height - 12
    )
}
